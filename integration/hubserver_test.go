package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/hubserver"
	"github.com/keybound/keybound/internal/redistest"
)

// hubRun is what hub-server's traffic was told, and what it left in Redis.
type hubRun struct {
	*hubserver.Transcript
	keys hubserver.Keys
	// took is how much a TTL may have run down by the time it was read.
	took time.Duration
}

func playHubServer(t *testing.T, addr string, server *redistest.Server) hubRun {
	t.Helper()
	client := redis.NewClient(hubserver.Options(addr))
	defer client.Close()
	began := time.Now()
	transcript, err := hubserver.Traffic{Users: 60, Workers: 60}.Play(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := hubserver.ReadKeys(t.Context(), server.Client())
	if err != nil {
		t.Fatal(err)
	}
	return hubRun{Transcript: transcript, keys: keys, took: time.Since(began) + time.Second}
}

func TestHubServer(t *testing.T) {
	for _, binary := range redistest.Binaries() {
		for _, way := range []string{"audit", "repair", "enforce", "enforce --driver=goroutines"} {
			t.Run(way+" before "+binary, func(t *testing.T) {
				t.Parallel()
				words := strings.Fields(way)
				mode, flags := words[0], words[1:]
				plain, server := redistest.StartBinary(t, binary), redistest.StartBinary(t, binary)
				proxy := harness.Serve(t, harness.Options{
					Upstream: server.URL(), PolicyFile: harness.Path("configs/hub-server.yaml"), Mode: mode, Flags: flags,
				})
				want, got := playHubServer(t, plain.Addr, plain), playHubServer(t, proxy.Addr, server)
				if mode != "audit" {
					want = boundedByHand(want)
					checkHubServerBounded(t, got)
				}
				if err := got.Diff(want.Transcript); err != nil {
					t.Error(err)
				}
				compareHubServerKeys(t, got, want)
				checkHubServerFindings(t, proxy, mode)
			})
		}
	}
}

// boundedByHand applies to a plain Redis's run the only changes that the policy may make.
func boundedByHand(run hubRun) hubRun {
	for i, exchange := range run.Exchanges {
		if exchange.Command != "RPUSH" {
			continue
		}
		// A push answers the length before trimming.
		cut := strings.LastIndexByte(exchange.Text, ' ') + 1
		length, _ := strconv.Atoi(exchange.Text[cut:])
		run.Exchanges[i].Text = exchange.Text[:cut] + strconv.Itoa(min(length, hubserver.QueueCap+1))
	}
	for name, key := range run.keys {
		switch {
		case key.Type == "list":
			key.Content = key.Content[max(0, len(key.Content)-hubserver.QueueCap):]
		case name == "migration:legacy-seq-sync:v1":
			key.TTL = 30 * 24 * time.Hour
		case strings.Contains(key.Content[0], `"status":"acked"`):
			key.TTL = time.Hour
		}
		run.keys[name] = key
	}
	return run
}

func checkHubServerBounded(t *testing.T, run hubRun) {
	t.Helper()
	if tally := run.keys.Tally(); tally.NoTTL != 0 || tally.LongestList != hubserver.QueueCap || tally.AckedLife != time.Hour {
		t.Errorf("the keys come to %+v", tally)
	}
	for name, life := range run.Revocations {
		if ttl := run.keys[name].TTL; ttl > life || ttl < life-run.took {
			t.Errorf("%s has %s left of its %s", name, ttl, life)
		}
	}
}

func compareHubServerKeys(t *testing.T, got, want hubRun) {
	t.Helper()
	if len(got.keys) != len(want.keys) {
		t.Errorf("%d keys, want %d", len(got.keys), len(want.keys))
	}
	for name, w := range want.keys {
		g := got.keys[name]
		if g.Type != w.Type || !slices.Equal(g.Content, w.Content) {
			t.Fatalf("%s holds the %s %.300s, want the %s %.300s", name, g.Type, fmt.Sprint(g.Content), w.Type, fmt.Sprint(w.Content))
		}
		if (g.TTL < 0) != (w.TTL < 0) || (g.TTL-w.TTL).Abs() > max(got.took, want.took) {
			t.Fatalf("%s has a TTL of %s, want %s", name, g.TTL, w.TTL)
		}
	}
}

func checkHubServerFindings(t *testing.T, proxy *harness.Proxy, mode string) {
	t.Helper()
	repaired := "repaired"
	if mode == "audit" {
		repaired = "reported"
	}
	want := []string{
		"P1 missing-ttl migration:legacy-seq-sync:v1 SETNX " + repaired,
		"P1 over-cap pending_tasks:<userID>:device:<deviceID>:target:<targetID> RPUSH " + repaired,
		"P1 over-cap pending_tasks:<userID>:device:<deviceID>:target_order RPUSH " + repaired,
		"P1 wrong-end-trim pending_tasks:<userID> LTRIM reported",
		"P2 dead-invalidation session:meta:<sessionID> DEL reported",
		"P2 dead-invalidation user:friends:<userID> DEL reported",
		"P2 dead-invalidation user:profile:<userID> DEL reported",
		"P2 ttl-too-long relay:cmd:<id> SET " + repaired,
	}
	var got []string
	for _, f := range findingsAfterGrace(t, proxy, "kicked:last") {
		got = append(got, strings.Join([]string{f.Severity, f.Kind, f.Rule, f.Command, f.Action}, " "))
		if f.Client != hubserver.ClientName || f.Count == 0 || f.Fix == "" {
			t.Errorf("a finding lacks its client, count or fix: %+v", f)
		}
		if f.Kind == "wrong-end-trim" && !strings.Contains(f.Fix, "0 255") {
			t.Errorf("the fix for the wrong end is %q", f.Fix)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the findings are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// findingsAfterGrace writes key with no TTL, and waits for that finding: by then
// all earlier writes have had their grace, so a finding that is absent will stay so.
func findingsAfterGrace(t *testing.T, proxy *harness.Proxy, key string) (findings []harness.Finding) {
	t.Helper()
	const name = "last-writer"
	last := redistest.Dial(t, proxy.Addr)
	last.Do("CLIENT", "SETNAME", name)
	last.Do("SET", key, "1")
	redistest.Eventually(t, func() error {
		var report struct{ Pending int }
		_, body := proxy.Get("/report")
		if err := json.Unmarshal([]byte(body), &report); err != nil {
			return err
		}
		all := proxy.Findings()
		findings = slices.DeleteFunc(slices.Clone(all), func(f harness.Finding) bool { return f.Client == name })
		if report.Pending > 0 || len(findings) == len(all) {
			return errors.New("the last write has not been judged")
		}
		return nil
	})
	return findings
}

func TestServeSaysOnceWhyItCannotStart(t *testing.T) {
	server, nobody := redistest.Start(t), harness.FreeAddr(t)
	misspelt := harness.WriteFile(t, "policy.yaml", "version: 1\nrules:\n  - key: a:<id>\n    ttl: 5m\n    slidng: true\n")
	for _, test := range []struct {
		name         string
		flags, wants []string
	}{
		{"a bad policy names the place and a remedy", []string{"--policy", misspelt}, []string{misspelt + ":5:5", "sliding"}},
		{"a missing policy names the file", []string{"--policy", "absent.yaml"}, []string{"absent.yaml", "no such file"}},
		{"a port in use names the address", []string{"--listen", server.Addr}, []string{server.Addr, "in use"}},
		{"an admin port in use names the address", []string{"--admin", server.Addr}, []string{server.Addr, "in use"}},
		{"an unreachable Redis names the address but not the password", []string{"--upstream", "redis://:hunter2@" + nobody}, []string{nobody, "refused"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			cmd := harness.Command(t, append([]string{"serve"}, test.flags...)...)
			cmd.Env = append(cmd.Env, "KEYBOUND_LISTEN="+harness.FreeAddr(t), "KEYBOUND_UPSTREAM="+server.URL())
			result := harness.Finish(t, cmd)
			message := strings.TrimSpace(result.Stdout + result.Stderr)
			if result.Code != 2 || strings.Contains(message, "\n") || strings.Contains(message, "hunter2") {
				t.Errorf("want exit code 2 and one line, got %d and\n%s", result.Code, message)
			}
			for _, want := range test.wants {
				if !strings.Contains(message, want) {
					t.Errorf("no %q in %q", want, message)
				}
			}
		})
	}
}
