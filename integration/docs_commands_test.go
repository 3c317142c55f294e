package integration

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

// readersPolicy is the policy that a page takes its reader to have, until it shows one.
const readersPolicy = `version: 1
grace: 50ms
rules:
  - {key: 'profile:<id>', ttl: 10m}
  - {key: 'inbox:<id>', type: list, ttl: 7d}
`

// readersSuite stands in for the test suites that the examples of run start.
const readersSuite = `#!/bin/sh
test "$(redis-cli -u "${REDIS_URL:?}" SET profile:1 ann EX 60)" = OK
`

// mayFindFault lists the commands that exit with 1 on the keys that the reader has.
var mayFindFault = []string{"scan", "sweep"}

var address = regexp.MustCompile(`[a-z+]+://[^\s/]*|[\w.-]*:\d{4,5}\b`)

// reader follows one page from top to bottom, in a folder and before a Redis of its own.
type reader struct {
	t      *testing.T
	dir    string
	listen string
	env    []string
	// addresses maps those that the docs use to the reader's own.
	addresses map[string]string
	stopServe func()
}

func newReader(t *testing.T) *reader {
	server, programs := redistest.Start(t), t.TempDir()
	server.Do("SET", "profile:2", "bob")
	r := &reader{t: t, dir: t.TempDir(), listen: harness.FreeAddr(t), stopServe: func() {}}
	r.addresses = map[string]string{
		"redis://127.0.0.1:6379": server.URL(), "redis://localhost:6379": server.URL(),
		"127.0.0.1:6380": r.listen, "127.0.0.1:9380": harness.FreeAddr(t),
	}
	// The variables take the place of the default addresses, which are not the test's to use.
	r.env = append(harness.Environ(), "KEYBOUND_UPSTREAM="+server.URL(), "KEYBOUND_LISTEN="+r.listen,
		"PATH="+programs+string(filepath.ListSeparator)+os.Getenv("PATH"))
	must(t, os.Symlink(harness.Binary(t), filepath.Join(programs, "keybound")))
	suite := harness.WriteFile(t, "suite", readersSuite)
	must(t, os.Chmod(suite, 0o700))
	for _, name := range []string{"go", "npm"} {
		must(t, os.Symlink(suite, filepath.Join(programs, name)))
	}
	must(t, os.CopyFS(filepath.Join(r.dir, "configs"), os.DirFS(harness.Path("configs"))))
	r.savePolicy(readersPolicy)
	return r
}

func (r *reader) savePolicy(text string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, "policy.yaml"), []byte(text), 0o600))
}

func (r *reader) enter(line string) {
	line = address.ReplaceAllStringFunc(line, func(documented string) string {
		if r.addresses[documented] == "" {
			r.t.Fatalf("%s: the test has no server for %s", line, documented)
		}
		return r.addresses[documented]
	})
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", "exec "+line)
	cmd.Dir, cmd.Env = r.dir, r.env
	switch name := strings.Fields(line)[1]; {
	case name == "serve":
		r.serve(cmd)
	case name == "demo" && strings.Contains(line, "--serve"):
		r.t.Fatalf("%s: the test cannot move its default admin port", line)
	default:
		got := harness.Finish(r.t, cmd)
		if got.Code != 0 && (got.Code != 1 || !slices.Contains(mayFindFault, name)) {
			r.t.Errorf("%s: %+v", line, got)
		}
	}
}

// serve restarts the proxy, as if in another terminal, and sends it some traffic.
func (r *reader) serve(cmd *exec.Cmd) {
	r.stopServe()
	var log bytes.Buffer
	cmd.Stderr = &log
	must(r.t, redistest.Spawn(cmd))
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	r.stopServe = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if err := <-ended; err != nil {
			r.t.Errorf("%s: %v\n%s", cmd, err, &log)
		}
	}
	redistest.Eventually(r.t, func() error {
		if len(ended) > 0 {
			r.t.Fatalf("%s ended\n%s", cmd, &log)
		}
		return exec.Command("redis-cli", "-u", "redis://"+r.listen, "PING").Run()
	})
	client := redistest.Dial(r.t, r.listen)
	for _, line := range []string{"SET profile:7 ann EX 600", "LPUSH inbox:7 hello"} {
		if reply := client.Do(strings.Fields(line)...); reply[0] == '-' {
			r.t.Errorf("%s: %s", line, reply)
		}
	}
}

// commands lists the block's lines that start keybound.
func (b docBlock) commands() []string {
	if b.language != "sh" {
		return nil
	}
	return captures(regexp.MustCompile(`(?m)^(keybound .*)`), strings.ReplaceAll(b.text, "\\\n", ""))
}

func TestEachCommandInTheDocsRuns(t *testing.T) {
	t.Parallel()
	pages := slices.DeleteFunc(readPages(t), func(page docPage) bool {
		return !slices.ContainsFunc(page.blocks, func(b docBlock) bool { return len(b.commands()) > 0 })
	})
	if len(pages) == 0 {
		t.Fatal("no page has a command")
	}
	for _, page := range pages {
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			for _, block := range page.blocks {
				if block.isPolicy() {
					r.savePolicy(block.text)
				}
				for _, line := range block.commands() {
					r.enter(line)
				}
			}
			r.stopServe()
		})
	}
}
