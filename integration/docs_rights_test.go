package integration

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

const everyRepair = `version: 1
grace: 50ms
rules:
  - {key: 'late:<id>', type: list, ttl: 1h, cap: 2, overflow: trim, newest: head, repair: deferred}
  - {key: 'long:<id>', ttl: 1h, max_ttl: 1h, clamp: true, on_value: [{contains: anonymous, ttl: 1m}]}
  - {key: 'hash:<id>', type: hash, ttl: 1h, max_value_bytes: 100}
  - {key: 'top:<id>', type: zset, ttl: 1h, cap: 1, overflow: trim}
  - {key: 'log:<id>', type: stream, ttl: none, reason: pruned, retention: {keep_newest: 1}}
  - {key: 'seen:<id>', type: zset, ttl: none, reason: pruned, retention: {max_age: 1d, score: unix_s, keep_while: 'online:<member>'}}
`

// documentedRights returns the ACL commands that the docs give, in their order.
func documentedRights(t *testing.T) (commands [][]string) {
	for _, block := range readPage(t, "docs/security.md").blocks {
		if block.language == "redis" {
			commands = append(commands, strings.Fields(block.text))
		}
	}
	if len(commands) != 2 {
		t.Fatalf("the docs give %d ACL commands", len(commands))
	}
	return commands
}

func TestTheRightsInTheDocsAreEnough(t *testing.T) {
	t.Parallel()
	for _, binary := range redistest.Binaries() {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			server := redistest.StartBinary(t, binary)
			raw, rights := server.Raw(), documentedRights(t)
			do := func(words ...string) {
				if reply := raw.Do(words...); reply[0] == '-' {
					t.Fatalf("%v: %s", words, reply)
				}
			}
			for _, line := range []string{
				"SELECT 1", "LPUSH late:1 a b c", "SET long:1 anonymous EX 99999", "HSET hash:1 f v", "ZADD top:1 1 a 2 b",
				"XADD log:1 1-1 f v", "XADD log:1 1-2 f v", "XADD log:1 1-3 f v", "XGROUP CREATE log:1 readers 1-2",
				"ZADD seen:1 1500000000 gone 1500000000 here", "SET online:here 1 EX 3600",
			} {
				do(strings.Fields(line)...)
			}
			url, policy := "redis://keybound:PASSWORD@"+server.Addr, harness.WriteFile(t, "policy.yaml", everyRepair)
			run := func(code int, args ...string) {
				t.Helper()
				if got := harness.Run(t, append(args, "--upstream", url)...); got.Code != code {
					t.Errorf("%v: %+v", args, got)
				}
			}

			do(rights[0]...)
			run(0, "learn")
			run(1, "scan", "--policy", policy)
			run(1, "sweep", "--policy", policy)

			do(rights[1]...)
			p := harness.Serve(t, harness.Options{Upstream: url, PolicyFile: policy, Mode: "repair", Flags: []string{"--sweep-every", "1h"}})
			redistest.Eventually(t, func() error {
				if _, metrics := p.Get("/metrics"); !strings.Contains(metrics, `keybound_sweeps_total{result="success"} 1`) {
					return errors.New("no sweep has succeeded")
				}
				return nil
			})
			if left := raw.Do("ZCARD", "seen:1") + raw.Do("XLEN", "log:1") + raw.Do("LLEN", "late:1"); left != ":1\r\n:1\r\n:2\r\n" {
				t.Errorf("the sweep left %q", left)
			}
			must(t, p.Client().LPush(t.Context(), "late:2", 1, 2, 3).Err())
			server.Await("2", "llen", "late:2")
			if ttl := server.Client().TTL(t.Context(), "late:2").Val(); ttl < time.Minute {
				t.Errorf("the late repair left a TTL of %v", ttl)
			}

			refused, err := server.Client().ACLLog(t.Context(), 100).Result()
			must(t, err)
			for _, entry := range refused {
				if optional := entry.Object == "client|no-touch" || entry.Object == "config|get"; !optional {
					t.Errorf("Redis refused %s", entry.Object)
				}
			}
		})
	}
}
