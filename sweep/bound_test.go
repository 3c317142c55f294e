package sweep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/sweep"
)

func TestBackfillSpreadsUpwardWithinTheBounds(t *testing.T) {
	s := start(t)
	s.lua(`for i = 1, 200 do r('SET', 'free:' .. i, 1) r('SET', 'tight:' .. i, 1) end r('SET', 'free:own', 1, 'EX', 500)`)
	started := time.Now()
	report := s.sweep(rules(t, `{key: "free:<id>", ttl: 1000s}`, `{key: "tight:<id>", ttl: 1000s, jitter: 50%, max_ttl: 1010s}`),
		"backfill free:<id> 200 0", "backfill tight:<id> 200 0")
	seconds := map[time.Duration]bool{}
	for i := 1; i <= 200; i++ {
		s.wantTTL(fmt.Sprint("free:", i), 999.99-time.Since(started).Seconds(), 1100)
		s.wantTTL(fmt.Sprint("tight:", i), 999.99-time.Since(started).Seconds(), 1010)
		seconds[s.TTL(t.Context(), fmt.Sprint("free:", i)).Val()] = true
	}
	if s.wantTTL("free:own", 400, 500); len(seconds) < 50 || !report.Clean() {
		t.Errorf("200 keys fall due in %d different seconds; findings %v", len(seconds), findingsOf(report))
	}
}

func TestATTLIsLoweredOnlyWhereTheRuleSaysSo(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`
			r('SET', 'clamp:long', 1, 'EX', 9000) r('SET', 'clamp:short', 1, 'EX', 100) r('SET', 'clamp:none', 1) r('SET', 'max', 1, 'EX', 9000)
			r('SET', 'cmd:acked', '{"acked"}', 'EX', 9000) r('SET', 'cmd:sent', 'sent', 'EX', 9000) r('SET', 'cmd:bare', 'acked')
			r('SET', 'kept:acked', 'acked') r('SET', 'kept:sent', 'sent') r('SET', 'both', 'acked')`)
		report := s.sweep(rules(s.T,
			`{key: "clamp:<id>", ttl: none, reason: r, max_ttl: 1000s, clamp: true}`,
			`{key: max, ttl: 1m, max_ttl: 1000s}`,
			`{key: "cmd:<id>", ttl: 1d, on_value: [{contains: acked, ttl: 1000s}]}`,
			`{key: "kept:<id>", ttl: none, reason: r, on_value: [{contains: acked, ttl: 1000s}]}`,
			`{key: both, ttl: none, reason: r, max_ttl: 1000s, clamp: true, on_value: [{contains: acked, ttl: 1h}]}`,
		), "clamp both 1 0", "clamp clamp:<id> 1 0", "clamp cmd:<id> 1 0", "backfill cmd:<id> 1 0", "clamp kept:<id> 1 0")
		for _, key := range []string{"clamp:long", "cmd:acked", "cmd:bare", "kept:acked", "both"} {
			s.wantTTL(key, 900, 1000)
		}
		s.wantTTL("clamp:short", 1, 100)
		s.wantTTL("max", 8000, 9000)
		s.wantTTL("cmd:sent", 8000, 9000)
		s.want("TTL clamp:none", "-1")
		s.want("TTL kept:sent", "-1")
		wantLines(s.T, "findings", findingsOf(report), "P2 ttl-too-long max 1 reported", "P2 ttl-too-long both 1 repaired", "P2 ttl-too-long clamp:<id> 1 repaired",
			"P2 ttl-too-long cmd:<id> 1 repaired", "P1 missing-ttl cmd:<id> 1 repaired", "P2 ttl-too-long kept:<id> 1 repaired")
	})
}

func TestATrimKeepsTheNewest(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`for i = 1, 1500 do
			r('LPUSH', 'head', i) r('RPUSH', 'tail', i) r('ZADD', 'zset', i, i) r('XADD', 'stream', i, 'f', 'v')
		end`)
		s.sweep(rules(s.T,
			`{key: head, type: list, ttl: 1h, cap: 2, overflow: trim, newest: head}`,
			`{key: tail, type: list, ttl: none, reason: r, cap: 2, overflow: trim, newest: tail}`,
			`{key: zset, type: zset, ttl: none, reason: r, cap: 2, overflow: trim}`,
			`{key: stream, type: stream, ttl: none, reason: r, cap: 1, overflow: trim}`,
		), "backfill head 1 0", "trim head 1 1498", "trim tail 1 1498", "trim zset 1 1498", "trim stream 1 1499")
		s.want("LRANGE head 0 -1", "[1500 1499]")
		s.want("LRANGE tail 0 -1", "[1499 1500]")
		s.want("ZRANGE zset 0 -1", "[1499 1500]")
		s.want("XRANGE stream - +", "[[1500-0 [f v]]]")
	})
}

func TestASweepLeavesAlone(t *testing.T) {
	s := start(t)
	s.lua(`r('RPUSH', 'k', 1, 2, 3)`)
	const trim = "type: list, cap: 1, overflow: trim, newest: tail"
	for _, c := range []struct{ name, rule, note string }{
		{"an unmatched key", `{key: other, ttl: 1h}`, ""},
		{"a key in another database", `{key: k, db: 1, ttl: 1h}`, ""},
		{"a key of the wrong type", `{key: k, ttl: 1h, type: zset, cap: 1, overflow: trim, retention: {keep_newest: 1}}`, "wrong type"},
		{"a rule with ttl: required", `{key: k, ttl: required, ` + trim + `, retention: {keep_newest: 1}}`, "ttl is required"},
		{"a rule in audit mode", `{key: k, ttl: 1h, mode: audit, ` + trim + `, retention: {keep_newest: 1}}`, "mode is audit"},
		{"what a rule ignores", `{key: k, ttl: 1h, ` + trim + `, ignore: [missing-ttl, over-cap], reason: r}`, ""},
		{"a list whose newest end is unknown", `{key: k, ttl: none, reason: r, type: list, cap: 1, overflow: trim}`, "add newest: head"},
		{"a cap that rejects", `{key: k, ttl: none, reason: r, type: list, cap: 1, overflow: reject}`, ""},
		{"a denied key", `{key: k, deny: true}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if report := at(t, s.server).sweep(rules(t, c.rule)); c.note != "" {
				wantNote(t, report.Spared, c.note, 1, 0)
			}
		})
	}
}

func TestAKeyRewrittenJustBeforeItsChangeIsLeftAlone(t *testing.T) {
	for _, c := range []struct{ name, rule, fill, rewrite string }{
		{"it got a TTL", `{key: k, ttl: 1h}`, `r('SET', 'k', 1)`, `r('SET', 'k', 2, 'EX', 90000)`},
		{"it was deleted", `{key: k, ttl: 1h}`, `r('SET', 'k', 1)`, `r('DEL', 'k')`},
		{"it has another type", `{key: k, type: string, ttl: 1h}`, `r('SET', 'k', 1)`, `r('DEL', 'k') r('SADD', 'k', 1)`},
		{"it was made persistent", `{key: k, ttl: none, reason: r, max_ttl: 1h, clamp: true}`, `r('SET', 'k', 1, 'EX', 90000)`, `r('PERSIST', 'k')`},
		{"it got a short TTL", `{key: k, ttl: 1h, max_ttl: 1h, clamp: true}`, `r('SET', 'k', 1, 'EX', 90000)`, `r('EXPIRE', 'k', 600)`},
		{"its value lost the text", `{key: k, ttl: 1d, on_value: [{contains: acked, ttl: 1h}]}`, `r('SET', 'k', 'acked', 'EX', 80000)`, `r('SET', 'k', 'sent', 'EX', 80000)`},
		{"its value lost the text, and has no TTL", `{key: k, ttl: 1d, on_value: [{contains: acked, ttl: 1h}]}`, `r('SET', 'k', 'acked')`, `r('SET', 'k', 'sent')`},
		{"it was drained", `{key: k, type: list, ttl: none, reason: r, cap: 2, overflow: trim, newest: tail}`, `r('RPUSH', 'k', 1, 2, 3, 4)`, `r('LPOP', 'k', 2)`},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t)
			s.lua(c.fill)
			s.before("evalsha", c.rewrite+` local at = r('PEXPIRETIME', 'k') r('SELECT', 1) r('SET', 'expiry', at)`)
			report := s.run(rules(t, c.rule), sweep.Apply)
			expiry := s.answer("PEXPIRETIME k")
			s.lua(`r('SELECT', 1) assert(r('GET', 'expiry') == '` + expiry + `', 'the expiry changed')`)
			wantLines(t, "changes and findings", append(changesOf(report), findingsOf(report)...))
			wantNote(t, report.Spared, "changed it meanwhile", 1, 0)
		})
	}
}

func TestASweepWaitsForTheWritersOwnExpiry(t *testing.T) {
	s := start(t)
	s.lua(`r('INCR', 'k')`)
	report := s.runWith(parse(t, "rules: [{key: k, ttl: 1d, grace: 1s}]"), sweep.Options{Mode: sweep.Apply, Progress: func(_, _ int64) {
		time.AfterFunc(50*time.Millisecond, func() { s.want("EXPIRE k 60 NX", "1") })
	}})
	wantLines(t, "changes and findings", append(changesOf(report), findingsOf(report)...))
	s.wantTTL("k", 1, 60)
}

func TestAChangeThatRedisDeniesIsReported(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`r('SET', 'key:1', 1)`)
		for _, rights := range []string{"~* +@all -pexpire", "~* +@all -@scripting", "%R~* +@all"} {
			s.as(rights)
			report := s.run(rules(s.T, anyKey), sweep.Apply)
			wantLines(s.T, rights, append(changesOf(report), findingsOf(report)...), "P1 missing-ttl key:<id> 1 reported")
			wantNote(s.T, report.Unchecked, "NOPERM", 1, 0)
		}
	})
}

func TestAReplicaCanBeScannedButNotSwept(t *testing.T) {
	s := start(t)
	s.lua(`r('SET', 'key:1', 1) r('ZADD', 'rows', 1, 'a', 2, 'b')`)
	// Its primary never answers, so it keeps the keys that it has.
	primary, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer primary.Close()
	s.want("REPLICAOF "+strings.Replace(primary.Addr().String(), ":", " ", 1), "OK")
	p := rules(t, anyKey, `{key: rows, type: zset, ttl: none, reason: r, retention: {keep_newest: 1}}`)
	wantLines(t, "findings", findingsOf(s.run(p, sweep.Scan)), "P1 missing-ttl key:<id> 1 reported")
	wantLines(t, "changes", changesOf(s.run(p, sweep.DryRun)), "backfill key:<id> 1 0", "prune rows 1 1")
	for _, match := range []string{"key:*", "rows"} {
		if _, err := s.try(p, sweep.Options{Mode: sweep.Apply, Match: match}); err == nil || !strings.Contains(err.Error(), "replica") {
			t.Errorf("%s: %v", match, err)
		}
	}
}

func TestASweepWorksAtMaxmemory(t *testing.T) {
	s := start(t)
	s.lua(`r('SET', 'key:1', 1) r('ZADD', 'rows', 1, 'a', 2, 'b')`)
	s.want("CONFIG SET maxmemory 1", "OK")
	s.sweep(rules(t, anyKey, `{key: rows, type: zset, ttl: none, reason: r, retention: {keep_newest: 1}}`), "backfill key:<id> 1 0", "prune rows 1 1")
}

func TestAnInterruptedSweepTellsWhatItDidAndCanGoOn(t *testing.T) {
	for _, bound := range []string{"cap: 10, overflow: trim", "retention: {keep_newest: 10}"} {
		t.Run(bound, func(t *testing.T) {
			s := start(t)
			s.lua(`for i = 1, 5000 do r('ZADD', 'k', i, i) end`)
			p := rules(t, `{key: k, type: zset, ttl: none, reason: r, `+bound+`}`)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			steps := 0
			s.intercept(func(sent []byte) []byte {
				if steps += bytes.Count(sent, []byte("evalsha")); steps == 3 {
					interrupt()
				}
				return sent
			})
			report, err := sweep.Run(ctx, open(t, s.url), p, sweep.Options{Mode: sweep.Apply})
			left, _ := strconv.ParseInt(s.answer("ZCARD k"), 10, 64)
			if !errors.Is(err, context.Canceled) || report.Complete || left < 3000 || report.Changes[0].Elements != 5000-left {
				t.Fatalf("%v, %d left, %+v", err, left, report)
			}
			s.sweep(p, fmt.Sprint(report.Changes[0].Action, " k 1 ", left-10))
			s.want("ZRANGE k 0 0", "[4991]")
		})
	}
}
