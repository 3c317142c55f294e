package audit_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

func (r *rig) expectTTL(key string, from, to time.Duration) {
	r.tb.Helper()
	if ttl := r.ttl(key); ttl < from || ttl > to {
		r.tb.Errorf("%s has a TTL of %v, want %v to %v", key, ttl, from, to)
	}
}

func (r *rig) expectNoTTL(key string) {
	r.tb.Helper()
	r.expectTTL(key, -1, -1)
}

func TestLateRepairs(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"a deferred TTL is added after grace, not before": func(t *testing.T) {
			r := start(t, policy.Repair)
			write, began := r.ran(api, "INCR later:1"), time.Now()
			r.tell(write)
			eventually(t, "the TTL is there", func() bool { return r.ttl("later:1") > 0 })
			if waited := time.Since(began); waited < grace {
				t.Errorf("repaired after %v", waited)
			}
			r.expect("P1 missing-ttl later INCR api repaired, would be repaired, 1")
			r.expectTTL("later:1", 59*time.Minute, time.Hour)
			r.expectMetric(`keybound_late_repairs_total{reason="deferred"}`, 1)
		},
		"a deferred trim keeps the end that was pushed to": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.tell(r.ran(api, "LPUSH later-list:l a b c d e"), r.ran(api, "RPUSH later-list:r a b c d e"))
			r.expect(
				"P1 over-cap later-list LPUSH api repaired, would be repaired, 1",
				"P1 over-cap later-list RPUSH api repaired, would be repaired, 1",
			)
			for key, want := range map[string][]string{"later-list:l": {"e", "d", "c"}, "later-list:r": {"c", "d", "e"}} {
				if got, _ := r.do("LRANGE " + key + " 0 -1").StringSlice(); !slices.Equal(got, want) {
					t.Errorf("%s holds %q", key, got)
				}
			}
		},
		"a sliding TTL is renewed, which is no finding": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.do("SET later-sliding:1 1 EX 60")
			r.tell(r.ran(api, "INCR later-sliding:1"), r.ran(api, "INCR later-sliding:2"), r.ran(api, "EXPIRE later-sliding:2 60"))
			r.tell(r.ran(api, "INCR later-sliding:3"))
			r.tell(r.ran(api2, "EXPIRE later-sliding:3 60"))
			r.expect()
			r.expectTTL("later-sliding:1", 59*time.Minute, time.Hour)
			r.expectTTL("later-sliding:2", 1, time.Minute)
			r.expectTTL("later-sliding:3", 1, time.Minute)
		},
		"the write of a user without the rights is repaired": func(t *testing.T) {
			r := start(t, policy.Enforce)
			write := r.ran(api, "INCR counter:1")
			write.Late = observe.NoRights
			r.tell(write)
			r.expect("P1 missing-ttl counter INCR api repaired, would be repaired, 1")
			r.expectTTL("counter:1", 59*time.Minute, time.Hour)
			r.expectMetric(`keybound_late_repairs_total{reason="no_rights"}`, 1)
		},
		"a write whose follow-up failed is repaired": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.tell(r.ran(api, "INCR counter:1"))
			r.expect("P1 missing-ttl counter INCR api repaired, would be repaired, 1")
			r.expectMetric(`keybound_late_repairs_total{reason="failed_follow_up"}`, 1)
		},
		"an acknowledged value gets its shorter TTL": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.do("SET relay:1 new EX 86400")
			r.tell(r.ran(api, "SET relay:1 acked KEEPTTL"))
			r.expect("P2 ttl-too-long relay SET api repaired, would be repaired, 1")
			r.expectTTL("relay:1", 59*time.Minute, time.Hour)
		},
		"a value that is no longer acknowledged keeps its TTL": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.do("SET relay:1 new EX 86400")
			r.tell(r.ran(api, "SET relay:1 acked KEEPTTL"), r.ran(api, "SET relay:1 again KEEPTTL"))
			r.expect()
			r.expectTTL("relay:1", 23*time.Hour, 24*time.Hour)
		},
		"the application's own TTL, set on Redis, wins": func(t *testing.T) {
			r := start(t, policy.Repair)
			write := r.ran(api, "INCR later:1")
			r.do("EXPIRE later:1 86400")
			r.tell(write)
			r.expect()
			r.expectTTL("later:1", 23*time.Hour, 24*time.Hour)
		},
		"audit mode, an audited rule, an ignored kind and a required TTL get none": func(t *testing.T) {
			r, audited := start(t, policy.Enforce), start(t, policy.Audit)
			r.tell(r.ran(api, "INCR watched:1"), r.ran(api, "INCR ignored:1"), r.ran(api, "INCR token:1"))
			audited.tell(audited.ran(api, "INCR later:1"))
			r.expect(
				"P1 missing-ttl watched INCR api reported, would be reported, 1",
				"P3 missing-ttl ignored INCR api reported, would be reported, 1",
				"P1 missing-ttl token INCR api reported, would be reported, 1",
			)
			audited.expect("P1 missing-ttl later INCR api reported, would be repaired, 1")
			if n := r.calls("eval") + audited.calls("eval"); n != 0 {
				t.Errorf("%d repairs were sent", n)
			}
		},
		"a PERSIST is not undone for the sake of the write before it": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.tell(r.ran(api, "INCR later:1"), r.ran(worker, "PERSIST later:1"))
			r.expect("P1 missing-ttl later PERSIST worker reported, would be rejected, 1")
			r.expectNoTTL("later:1")
		},
		"a reload to audit mode takes a pending repair back": func(t *testing.T) {
			r := start(t, policy.Repair)
			r.SetPolicy(parse(t, rules, policy.Audit))
			r.tell(r.ran(api, "INCR later:1"))
			r.expect("P1 missing-ttl later INCR api reported, would be repaired, 1")
			r.expectNoTTL("later:1")
		},
		"a restart of Redis only delays it": func(t *testing.T) {
			r := start(t, policy.Repair)
			write := r.ran(api, "INCR later:1")
			r.do("SAVE")
			r.server.Kill()
			r.tell(write)
			eventually(t, "the check has failed", func() bool { return r.logs.FilterMessageSnippet("cannot check").Len() > 0 })
			r.server.Restart()
			eventually(t, "the TTL is there", func() bool { return r.ttl("later:1") > 0 })
		},
		"more of them than the checks' budget are all made": func(t *testing.T) {
			r := start(t, policy.Repair)
			const keys = 20_000
			r.do(fmt.Sprintf("DEBUG POPULATE %d later", keys))
			write, events := r.event(api, "SET later:0 v"), make([]observe.Event, keys)
			for i := range events {
				events[i], events[i].Key = write, fmt.Appendf(nil, "later:%d", i)
			}
			r.tell(events...)
			r.expect(fmt.Sprintf("P1 missing-ttl later SET api repaired, would be repaired, %d", keys))
			r.expectTTL(fmt.Sprint("later:", keys-1), 50*time.Minute, time.Hour)
		},
	})
}

func TestARepairThatKeyboundsUserMayNotMakeIsReportedAndCounted(t *testing.T) {
	for _, rights := range []string{"+@all -eval", "+@all -pexpire"} {
		t.Run(rights, func(t *testing.T) {
			t.Parallel()
			r := start(t, policy.Repair, asUser(rights))
			r.tell(r.ran(api, "INCR later:1"))
			r.expect("P1 missing-ttl later INCR api reported, would be repaired, 1")
			r.expectMetric("keybound_late_repair_failures_total", 1)
		})
	}
}

func TestCloseMakesThePendingRepairsEvenIfGraceOutlastsItsDeadline(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Repair)
	r.tell(r.ran(api, "INCR later:1"), r.ran(api, "INCR patient:1"))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	if err := r.Close(ctx); err != nil {
		t.Fatal(err)
	}
	r.expectTTL("later:1", 59*time.Minute, time.Hour)
	r.expectTTL("patient:1", 59*time.Minute, time.Hour)
}
