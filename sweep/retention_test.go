package sweep_test

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/sweep"
)

// shipped is configs/retention.yaml, with hardly any grace.
func shipped(t *testing.T) *policy.Policy {
	t.Helper()
	text, err := os.ReadFile("../configs/retention.yaml")
	if err != nil {
		t.Fatal(err)
	}
	p, err := policy.Parse("retention.yaml", append(text, "\ngrace: 1ms\n"...))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func retaining(t *testing.T, typ, retention string) *policy.Policy {
	t.Helper()
	return rules(t, `{key: k, ttl: none, reason: r, type: `+typ+`, retention: {`+retention+`}}`)
}

func TestTheLedgerKeeps35Days(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`
			r('ZADD', 'wake_ledger:a', ago(36), '36d', ago(35, -60000), 'just-over', ago(35, 600000), 'just-under', ago(34), '34d', ago(0), 'now')
			for i = 1, 4000 do r('ZADD', 'wake_ledger:b', ago(i / 50 - 0.01), i) end`)
		window := fmt.Sprint("ZCOUNT wake_ledger:b ", time.Now().AddDate(0, 0, -30).UnixMilli(), " +inf")
		s.want(window, "1500")
		if report := s.sweep(shipped(s.T), "prune wake_ledger:<channel> 2 2252"); !report.Clean() {
			s.Errorf("%+v", report)
		}
		s.want("ZRANGE wake_ledger:a 0 -1", "[just-under 34d now]")
		s.want(window, "1500")
	})
}

func TestTheAuditLogKeepsExactlyItsNewest20000(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(`for i = 1, 21234 do
			r('XADD', 'message_audit:over', i, 'f', 'v')
			if i <= 20000 then r('XADD', 'message_audit:full', i, 'f', 'v') end
		end`)
		s.sweep(shipped(s.T), "prune message_audit:<channel> 1 1234")
		s.want("XLEN message_audit:full", "20000")
		s.want("XLEN message_audit:over", "20000")
		s.want("XRANGE message_audit:over - + COUNT 1", "[[1235-0 [f v]]]")
	})
}

const cursors = `
	r('ZADD', 'read_cursor:a', ago(31), 'online', ago(31), 'gone', ago(29), 'recent')
	r('SET', 'presence:a:online', 1) r('SET', 'presence:b:gone', 1)`

func TestAStaleCursorStaysWhileItsOwnerIsConnected(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(cursors + ` for i = 1, 600 do
			r('ZADD', 'read_cursor:big', ago(40, i), 'u\255:' .. i)
			if i <= 150 or i % 3 == 0 then r('SET', 'presence:big:u\255:' .. i, 1) end
		end`)
		report := s.sweep(shipped(s.T), "prune read_cursor:<channel> 2 301")
		s.want("ZRANGE read_cursor:a 0 -1", "[online recent]")
		s.want("ZCARD read_cursor:big", "300")
		wantNote(s.T, report.Spared, "keep_while key exists", 2, 301)
	})
}

func TestAMemberIsCheckedAgainInTheStepThatDropsIt(t *testing.T) {
	for name, change := range map[string]string{
		"it was refreshed":    `r('ZADD', 'read_cursor:a', ago(0), 'gone')`,
		"its owner connected": `r('SET', 'presence:a:gone', 1)`,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.lua(cursors)
			s.before("named", change)
			wantLines(t, "changes", changesOf(s.run(shipped(t), sweep.Apply)))
			s.want("ZCARD read_cursor:a", "3")
		})
	}
}

func TestAMissingPermissionSparesTheMemberAndIsReported(t *testing.T) {
	onEachServer(t, func(s *site) {
		s.lua(cursors + ` r('ZADD', 'read_cursor:c', ago(31), 'gone')`)
		s.as("~read_cursor:* ~presence:c:* +@all")
		report := s.sweep(shipped(s.T), "prune read_cursor:<channel> 1 1")
		wantNote(s.T, report.Unchecked, "EXISTS with NOPERM", 1, 2)
		for _, command := range []string{"-exists", "-time", "-zrem"} {
			s.as("~* +@all " + command)
			if report := s.run(shipped(s.T), sweep.Apply); len(report.Unchecked) == 0 || len(report.Changes) > 0 {
				s.Errorf("%s: %+v", command, report)
			}
		}
		s.want("ZCARD read_cursor:a", "3")
	})
}

func TestAScoreInTheWrongUnitIsLeftAloneAndReported(t *testing.T) {
	const seconds, millis = `r('ZADD', 'k', now / 1000, 'a', (now - 50 * day) / 1000, 'b')`, `r('ZADD', 'k', now, 'a', ago(50), 'b')`
	for _, c := range []struct{ name, retention, fill string }{
		{"seconds under unix_ms", "max_age: 35d, score: unix_ms", seconds},
		{"seconds under unix_ms with keep_while", `max_age: 35d, score: unix_ms, keep_while: "p:<member>"`, seconds},
		{"seconds under unix_ms with keep_newest", "keep_newest: 1, score: unix_ms", seconds},
		{"milliseconds under unix_s", "max_age: 35d, score: unix_s", millis},
		{"no times at all", "max_age: 35d, score: unix_s", `r('ZADD', 'k', '-inf', 'a', 0, 'b')`},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t)
			s.lua(c.fill)
			wantNote(t, s.sweep(retaining(t, "zset", c.retention)).Unchecked, "before 2001", 1, 2)
		})
	}
}

func TestRetentionPrunes(t *testing.T) {
	const stream = `for _, days in ipairs{50, 40, 20, 10, 1} do r('XADD', 'k', ago(days), 'd', days) end `
	const zset = `for _, days in ipairs{50, 40, 20, 10, 1} do r('ZADD', 'k', ago(days), days) end `
	const group = `r('XGROUP', 'CREATE', 'k', 'g', 0) local read = r('XREADGROUP', 'GROUP', 'g', 'c', 'COUNT', 3, 'STREAMS', 'k', '>')[1][2] `
	cases := []struct {
		name, typ, retention, fill string
		dropped                    int
		held                       bool
	}{
		{"a zset in seconds", "zset", "max_age: 35d, score: unix_s", `r('ZADD', 'k', ago(36) / 1000, 'old', ago(34) / 1000, 'new')`, 1, false},
		{"among scores that are no times", "zset", "max_age: 35d, score: unix_ms", zset + `r('ZADD', 'k', 0, 'zero', 'inf', 'pinned')`, 2, false},
		{"a zset by count", "zset", "keep_newest: 2", zset, 3, false},
		{"a zset by whichever bound is tighter", "zset", "max_age: 35d, score: unix_ms, keep_newest: 2", zset, 3, false},
		{"no member inside the consumer's window", "zset", "max_age: 45d, consumer_window: 30d, score: unix_ms, keep_newest: 1", zset, 2, false},
		{"a list by count", "list, newest: head", "keep_newest: 2", `for i = 1, 700 do r('LPUSH', 'k', i) end`, 698, false},
		{"a stream by age", "stream", "max_age: 35d", stream, 2, false},
		{"a stream to its end", "stream", "max_age: 1h", stream, 5, false},
		{"a stream behind an id that is no time", "stream", "max_age: 35d", `r('XADD', 'k', 1, 'f', 'v')` + stream, 2, false},
		{"no entry inside the consumer's window", "stream", "max_age: 45d, consumer_window: 30d, keep_newest: 1", stream, 2, false},
		{"no entry that a new group has yet to read", "stream", "keep_newest: 1", stream + `r('XGROUP', 'CREATE', 'k', 'g', 0)`, 0, true},
		{"no entry that is pending", "stream", "max_age: 1h", stream + group + `r('XACK', 'k', 'g', read[1][1], read[3][1])`, 1, true},
		{"no entry that is unread", "stream", "max_age: 1h", stream + group + `r('XACK', 'k', 'g', read[1][1], read[2][1], read[3][1])`, 3, true},
		{"no entry that a second group needs", "stream", "keep_newest: 1", stream + group + `r('XGROUP', 'CREATE', 'k', 'a', '$') r('XGROUP', 'CREATE', 'k', 'z', '$') r('XACK', 'k', 'g', read[1][1], read[2][1])`, 2, true},
		{"past a pending entry that is gone", "stream", "keep_newest: 1", stream + group + `r('XDEL', 'k', read[1][1]) r('XACK', 'k', 'g', read[2][1])`, 1, true},
		{"by ids that differ only past 53 bits", "stream", "keep_newest: 1", `for i = 1, 4 do r('XADD', 'k', '9-1844674407370955160' .. i, 'f', 'v') end
			r('XGROUP', 'CREATE', 'k', 'g', '9-18446744073709551602')`, 2, true},
	}
	onEachServer(t, func(s *site) {
		for _, c := range cases {
			s.Run(c.name, func(t *testing.T) {
				s := at(t, s.server)
				s.lua(`r('FLUSHALL') ` + c.fill)
				size := map[byte]string{'z': "ZCARD k", 'l': "LLEN k", 's': "XLEN k"}[c.typ[0]]
				before, _ := strconv.Atoi(s.answer(size))
				var changes []string
				if c.dropped > 0 {
					changes = append(changes, fmt.Sprint("prune k 1 ", c.dropped))
				}
				report := s.sweep(retaining(t, c.typ, c.retention), changes...)
				if s.want(size, fmt.Sprint(before-c.dropped)); c.held {
					wantNote(t, report.Spared, "consumer group", 1, 0)
				}
			})
		}
	})
}

func TestRetentionAndACapShareAKey(t *testing.T) {
	s := start(t)
	s.lua(`for i = 1, 50 do r('ZADD', 'k:some', ago(i - 0.5), i) r('ZADD', 'k:all', ago(40 + i), i) end`)
	s.sweep(rules(t, `{key: "k:<id>", type: zset, ttl: 1d, cap: 10, overflow: trim, retention: {max_age: 35d, score: unix_ms}}`),
		"prune k:<id> 2 65", "trim k:<id> 1 25", "backfill k:<id> 1 0")
	s.want("ZRANGE k:some 0 0", "[10]")
}

func TestASweepRacingAWriterLosesNothingThatThePolicyKeeps(t *testing.T) {
	s := start(t)
	s.lua(`for i = 1, 6000 do
		r('ZADD', 'wake_ledger:a', ago(40, i), i) r('ZADD', 'read_cursor:a', ago(40, i), i) r('XADD', 'message_audit:a', '*', 'n', i)
	end
	for i = 1, 20000 do r('XADD', 'message_audit:a', '*', 'n', i) end`)
	// kept holds the members that were still there when the writer refreshed them.
	kept := map[string][]string{}
	var writer sync.WaitGroup
	swept := make(chan struct{})
	writer.Go(func() {
		for i := 6000; i > 0; i -= 3 {
			for _, key := range []string{"wake_ledger:a", "read_cursor:a"} {
				member := redis.Z{Score: float64(time.Now().UnixMilli()), Member: fmt.Sprint(i)}
				if s.ZAddArgs(t.Context(), key, redis.ZAddArgs{XX: true, Ch: true, Members: []redis.Z{member}}).Val() == 1 {
					kept[key] = append(kept[key], fmt.Sprint(i))
				}
			}
			s.XAdd(t.Context(), &redis.XAddArgs{Stream: "message_audit:a", Values: []string{"n", "new"}})
			select {
			case <-swept:
				return
			default:
			}
		}
	})
	s.runWith(shipped(t), sweep.Options{Mode: sweep.Apply, Rate: sweep.DefaultRate})
	close(swept)
	writer.Wait()
	s.run(shipped(t), sweep.Apply)
	for _, key := range []string{"wake_ledger:a", "read_cursor:a"} {
		wantLines(t, key, s.ZRange(t.Context(), key, 0, -1).Val(), kept[key]...)
	}
	if s.want("XLEN message_audit:a", "20000"); len(kept) != 2 {
		t.Errorf("the writer refreshed nothing: %v", kept)
	}
}
