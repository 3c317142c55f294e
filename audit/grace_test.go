package audit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

func TestEventsOfDifferentLoopsMayComeOutOfOrder(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"an EXPIRE told before its repaired write still cancels it": func(t *testing.T) {
			r := start(t, policy.Repair)
			write, expire, now := r.repaired(api, "INCR counter:1"), r.ran(api2, "EXPIRE counter:1 3600"), time.Now()
			r.tellAt(now, expire)
			r.tellAt(now, write)
			r.expect()
		},
		"it does so among many others, and behind one of the writer's own": func(t *testing.T) {
			r := start(t, policy.Repair)
			write, now := r.repaired(api, "SET counter:1 v"), time.Now()
			others := []observe.Event{r.event(api2, "EXPIRE counter:1 3600")}
			for i := range 30_000 {
				others = append(others, others[0])
				others[i+1].Key = fmt.Appendf(nil, "counter:x%d", i)
			}
			r.tellAt(now, others...)
			r.tellAt(now, r.event(api, "EXPIRE counter:1 3600"), write)
			r.expect()
		},
		"an EXPIRE of the same connection did come before": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.tell(r.ran(api, "SET counter:1 v EX 60"), r.ran(api, "EXPIRE counter:1 3600"))
			r.tell(r.repaired(api, "SET counter:1 v"))
			r.expect("P1 missing-ttl counter SET api repaired, would be repaired, 1")
		},
		"an LTRIM told before its trimmed push still cancels it": func(t *testing.T) {
			r := start(t, policy.Repair)
			push, now := r.ran(api, "RPUSH list:1 a b c"), time.Now()
			push.Size, push.Repaired = 4, policy.OverCap
			r.tellAt(now, r.event(api2, "LTRIM list:1 -3 -1"))
			r.tellAt(now, push)
			r.expect()
		},
		"a SET EX told after the SET that undid it hides nothing": func(t *testing.T) {
			r := start(t, policy.Audit)
			first, second, now := r.ran(api2, "SET counter:1 v EX 60"), r.ran(api, "SET counter:1 v"), time.Now()
			r.tellAt(now, second)
			r.tellAt(now, first)
			r.expect("P1 missing-ttl counter SET api reported, would be repaired, 1")
		},
		"a DEL told after the write that followed it cancels no deferred repair": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.do("SET later:1 1")
			del, write, now := r.ran(api2, "DEL later:1"), r.ran(api, "INCR later:1"), time.Now()
			r.tellAt(now, write)
			r.tellAt(now, del)
			r.expect("P1 missing-ttl later INCR api repaired, would be repaired, 1")
		},
	})
}

// keepWriting tells one write after another until done holds.
func (r *rig) keepWriting(write func() observe.Event, done func() bool) {
	r.tb.Helper()
	eventually(r.tb, "the writing can stop", func() bool {
		r.tell(write())
		return done()
	})
}

func (r *rig) found() bool { return len(r.Snapshot().Findings) > 0 }

func TestHotKeys(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"one that is written for ever comes due": func(t *testing.T) {
			r := start(t, policy.Audit)
			r.keepWriting(func() observe.Event { return r.ran(api, "INCR counter:1") }, r.found)
		},
		"one that is repaired for ever comes due, whatever the jitter": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.keepWriting(func() observe.Event { return r.repaired(api, "SET sliding:1 v") }, r.found)
		},
		"one that is written for ever gets its deferred repair": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.keepWriting(func() observe.Event { return r.ran(api, "INCR later:1") }, func() bool { return r.ttl("later:1") > 0 })
		},
		"a look that falls between a write and its follow-up confirms nothing": func(t *testing.T) {
			r := start(t, policy.Audit)
			// The follow-ups go round keybound. The second write stands bare while the first comes due.
			r.tell(r.ran(api, "SET counter:1 v"))
			r.do("EXPIRE counter:1 60")
			second := r.ran(api, "SET counter:1 v")
			r.tellAt(time.Now().Add(time.Minute), second)
			eventually(t, "Redis is asked twice", func() bool { return r.calls("pttl") >= 2 })
			r.do("EXPIRE counter:1 60")
			eventually(t, "the suspect is cleared", func() bool { return r.Snapshot().Pending == 0 })
			r.expect()
		},
	})
}

// calls is how often Redis has run the command.
func (r *rig) calls(name string) (n int) {
	_, stats, _ := strings.Cut(r.redis.Info(context.Background(), "commandstats").Val(), "cmdstat_"+name+":")
	_, _ = fmt.Sscanf(stats, "calls=%d", &n)
	return n
}

func TestRedisIsAskedOnlyWhenItMust(t *testing.T) {
	r := start(t, policy.Audit)
	push := r.ran(api, "RPUSH list:1 a")
	push.Size = 1
	lost := r.event(api, "SETNX counter:2 v")
	lost.Applied = false
	r.tell(push, lost, r.ran(api, "INCR counter:1"), r.ran(worker, "EXPIRE counter:1 60"))
	r.expect()
	if n := r.calls("type"); n != 0 {
		t.Errorf("Redis was asked about %d keys", n)
	}

	var writes []observe.Event
	for range 100 {
		writes = append(writes, r.ran(api, "INCR counter:3"))
	}
	r.tell(writes...)
	r.expect("P1 missing-ttl counter INCR api reported, would be repaired, 100")
	if n := r.calls("type"); n != 1 {
		t.Errorf("Redis was asked %d times about one key", n)
	}
}

func TestARepairIsAFindingWhileItsTTLStands(t *testing.T) {
	for name, c := range map[string]struct {
		write, direct string
		finding       bool
	}{
		"nothing follows":                  {"INCR counter:1", "PING", true},
		"the added TTL has run out":        {"INCR brief:1", "PING", true},
		"a shorter TTL is set on Redis":    {"INCR counter:1", "EXPIRE counter:1 60", false},
		"a longer TTL is set on Redis":     {"INCR counter:1", "EXPIRE counter:1 3605", false},
		"the key is deleted on Redis":      {"INCR counter:1", "DEL counter:1", false},
		"the key is made durable on Redis": {"INCR counter:1", "PERSIST counter:1", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, policy.Repair)
			write, now := r.repaired(api, c.write), time.Now()
			r.do(c.direct)
			r.tellAt(now, write)
			if got := lines(r.settle().Findings); (len(got) == 1) != c.finding {
				t.Errorf("findings: %q", got)
			}
			r.expectMetric(fmt.Sprintf(`keybound_repairs_total{kind="missing-ttl",rule=%q}`, write.Rule.Name), 1)
		})
	}
}

func TestAnExpireThatAnswersZeroToKeyboundsTTLIsAFollowUp(t *testing.T) {
	r := start(t, policy.Repair)
	write, expire := r.repaired(api, "INCR counter:1"), r.ran(api, "EXPIRE counter:1 60 NX")
	expire.Applied = false
	r.tell(write, expire)
	r.expect()
}

func asUser(rights string) func(*rig, *audit.Options) {
	return func(r *rig, options *audit.Options) {
		r.do("ACL SETUSER keybound on >hunter2 ~* " + rights)
		options.Upstream = connect(r.tb, r.server.Addr, "keybound")
	}
}

func (r *rig) expectUnchecked(reason string, want uint64) {
	r.tb.Helper()
	if got := r.expect().Unchecked; len(got) != 1 || got[reason] != want {
		r.tb.Errorf("unchecked: %v, want %d as %s", got, want, reason)
	}
	r.expectMetric(fmt.Sprintf("keybound_unchecked_total{reason=%q}", reason), float64(want))
}

func TestWhatCannotBeCheckedIsCounted(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"Redis is down": func(t *testing.T) {
			r := start(t, policy.Audit)
			write := r.ran(api, "INCR counter:1")
			r.server.Kill()
			r.tell(write, write)
			r.expectUnchecked("redis_down", 2)
			if got := rowOf(t, r.Snapshot(), "counter").Unchecked; got != 2 {
				t.Errorf("the row has %d unchecked", got)
			}
		},
		"the upstream URL has no password": func(t *testing.T) {
			r := start(t, policy.Audit)
			write := r.ran(api, "INCR counter:1")
			r.do("CONFIG SET requirepass hunter2")
			r.tell(write)
			r.expectUnchecked("no_rights", 1)
			eventually(t, "the log says so", func() bool { return r.logs.FilterMessageSnippet("cannot check").Len() == 1 })
		},
		"keybound's user may not read": func(t *testing.T) {
			r := start(t, policy.Audit, asUser("+@connection"))
			r.tell(r.ran(api, "INCR counter:1"))
			r.expectUnchecked("no_rights", 1)
		},
		"the proxy ran scripts": func(t *testing.T) {
			r := start(t, policy.Audit)
			batch := observe.NewBatch()
			batch.At, batch.Unchecked[observe.Script] = time.Now(), 3
			r.Observe(batch)
			r.expectUnchecked("script", 3)
		},
		"keybound stops within grace": func(t *testing.T) {
			r := start(t, policy.Audit)
			r.tell(r.ran(api, "INCR patient:1"))
			if err := r.Close(context.Background()); err != nil {
				t.Fatal(err)
			}
			r.expectUnchecked("shutdown", 1)
		},
	})
}

func TestAKeyIsCheckedInItsOwnDatabase(t *testing.T) {
	r := start(t, policy.Audit)
	r.do("SET counter:1 v")
	r.do("MOVE counter:1 3")
	there, elsewhere := r.event(api, "SET counter:1 v"), r.event(api, "EXPIRE counter:1 60")
	there.DB = 3
	r.tell(there, elsewhere)
	r.expect("P1 missing-ttl counter SET api reported, would be repaired, 1")
}

func TestAFloodLeavesRoomForARareFinding(t *testing.T) {
	r := start(t, policy.Audit)
	const flood = 100_000
	write, now := r.event(api, "INCR counter:0"), time.Now()
	events := make([]observe.Event, flood)
	for i := range events {
		events[i], events[i].Key = write, fmt.Appendf(nil, "counter:%d", i)
	}
	r.tellAt(now, append(events, r.ran(worker, "INCR token:1"))...)
	eventually(t, "the rare finding is made", r.found)
	snapshot := r.expect("P1 missing-ttl token INCR worker reported, would be reported, 1")
	if checked := uint64(r.calls("type") - 1); checked > flood/5 || checked+snapshot.Unchecked["table_full"] != flood {
		t.Errorf("of %d writes, %d were checked; unchecked: %v", flood, checked, snapshot.Unchecked)
	}
}

func TestTheWriteThatDropsATTLIsBlamedAndNotTheOneBeforeIt(t *testing.T) {
	r := start(t, policy.Audit)
	r.do("SET counter:1 1 EX 60")
	r.tell(r.ran(api, "INCR counter:1"), r.ran(worker, "SET counter:1 0"))
	r.expect("P1 missing-ttl counter SET worker reported, would be repaired, 1")
}
