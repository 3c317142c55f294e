package integration

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

// clientPolicy makes every write of the applications need a repair.
const clientPolicy = `version: 1
grace: 200ms
rules:
  - {key: "app:queue:<id>", type: list, ttl: 1h, sliding: true, cap: 100, overflow: trim}
  - {key: "app:<key...>", ttl: 1h}
  - {key: "forbidden:<id>", deny: true}
`

// clientName is what each application calls its connections.
const clientName = "storefront"

// application uses a client library's features, and returns a line for each
// answer. Its last two lines are those to a write of forbidden:1 and to a PING.
type application func(t *testing.T, addr string) []string

func TestRealClientsGetRedisAnswers(t *testing.T) {
	for name, run := range map[string]application{
		"go-redis RESP2":   goRedisApplication(2),
		"go-redis RESP3":   goRedisApplication(3),
		"rueidis":          rueidisApplication,
		"ioredis RESP2":    nodeApplication("ioredis.js", "2"),
		"ioredis RESP3":    nodeApplication("ioredis.js", "3"),
		"node-redis RESP2": nodeApplication("node-redis.js", "2"),
		"node-redis RESP3": nodeApplication("node-redis.js", "3"),
		"redis-py":         pythonApplication,
		"redis-cli --pipe": pipeApplication,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := run(t, redistest.Start(t).Addr)
			for _, mode := range []string{"audit", "enforce"} {
				t.Run(mode, func(t *testing.T) {
					server := redistest.Start(t)
					proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: clientPolicy, Mode: mode})
					compareAnswers(t, run(t, proxy.Addr), want, mode)
					checkApplicationKeys(t, server, mode)
					checkWriterIsNamed(t, proxy)
				})
			}
		})
	}
}

func compareAnswers(t *testing.T, got, want []string, mode string) {
	t.Helper()
	if len(got) != len(want) || len(want) < 3 {
		t.Fatalf("the answers are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	for i := range want {
		if mode == "enforce" && i == len(want)-2 {
			if !strings.Contains(got[i], "POLICY denied") {
				t.Errorf("a denied write got %q", got[i])
			}
		} else if got[i] != want[i] {
			t.Errorf("got %.300q, want %.300q", got[i], want[i])
		}
	}
}

func checkApplicationKeys(t *testing.T, server *redistest.Server, mode string) {
	t.Helper()
	raw, expiring := server.Raw(), 0
	keyspace := raw.Do("INFO", "keyspace")
	for line := range strings.Lines(keyspace) {
		var db, keys, expires int
		if n, _ := fmt.Sscanf(line, "db%d:keys=%d,expires=%d", &db, &keys, &expires); n == 3 {
			expiring += expires
			if mode == "enforce" && expires != keys {
				t.Errorf("keys were left without a TTL: %s", line)
			}
		}
	}
	if (expiring > 0) != (mode == "enforce") {
		t.Errorf("%s mode left %s", mode, keyspace)
	}
}

func checkWriterIsNamed(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	findings := findingsAfterGrace(t, proxy, "app:last")
	for _, kind := range []string{"missing-ttl", "denied"} {
		if !slices.ContainsFunc(findings, func(f harness.Finding) bool { return f.Kind == kind }) {
			t.Errorf("no %s among %+v", kind, findings)
		}
	}
	for _, f := range findings {
		if f.Client != clientName {
			t.Errorf("a finding does not name %s: %+v", clientName, f)
		}
	}
}

// answersOf runs a program in testdata, and returns the lines that it printed.
func answersOf(t *testing.T, input string, program string, args ...string) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = "testdata", strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

var installNodeClients = sync.OnceValue(func() error {
	if _, err := os.Stat("testdata/node/node_modules/.package-lock.json"); err == nil {
		return nil
	}
	install := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = "testdata/node"
	if out, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("these tests need Node.js 20 and npm: %w\n%s", err, out)
	}
	return nil
})

func nodeApplication(script, protocol string) application {
	return func(t *testing.T, addr string) []string {
		if err := installNodeClients(); err != nil {
			t.Fatal(err)
		}
		return answersOf(t, "", "node", "node/"+script, "redis://"+addr, clientName, protocol)
	}
}

// pythonApplication prefers the system's Python, which sees the system's redis-py.
func pythonApplication(t *testing.T, addr string) []string {
	python := cmp.Or(os.Getenv("KEYBOUND_TEST_PYTHON"), "/usr/bin/python3")
	return answersOf(t, "", python, "redis_py.py", "redis://"+addr, clientName)
}

// pipeApplication loads data in bulk, as RESP and as inline commands.
func pipeApplication(t *testing.T, addr string) []string {
	host, port, _ := net.SplitHostPort(addr)
	cli := func(input string, args ...string) []string {
		lines := answersOf(t, "CLIENT SETNAME "+clientName+"\r\n"+input, "redis-cli", append([]string{"-h", host, "-p", port}, args...)...)
		// redis-cli follows an error with an empty line.
		return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	}
	var bulk strings.Builder
	for i := range 5000 {
		bulk.WriteString(redistest.Encode("SET", fmt.Sprint("app:item:", i), strings.Repeat("v", i%100)))
		fmt.Fprintf(&bulk, "INCR app:count:%d\r\nHSET app:hash:%d \"a field\" ''\n", i%10, i%100)
	}
	return append(cli(bulk.String(), "--pipe"),
		cli("DBSIZE\nGET app:count:7\nSTRLEN app:item:4999\nHKEYS app:hash:1\nSET forbidden:1 v\nPING\n")...)
}
