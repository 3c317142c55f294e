package sweep_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/sweep"
)

// copyOfKeybound is one Periodic at work.
type copyOfKeybound struct {
	policy   atomic.Pointer[policy.Policy]
	reports  chan *sweep.Report
	failures chan struct{}
	stop     func()
}

func (s *site) periodic(p *policy.Policy, every time.Duration) *copyOfKeybound {
	c := &copyOfKeybound{reports: make(chan *sweep.Report, 1000), failures: make(chan struct{}, 1000)}
	c.policy.Store(p)
	periodic := sweep.Periodic{
		Upstream: open(s.T, s.url), Policy: c.policy.Load, Every: every, Log: zap.NewNop(),
		Done: func(r *sweep.Report) { c.reports <- r }, Failed: func() { c.failures <- struct{}{} },
	}
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { periodic.Run(ctx) })
	c.stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(c.stop)
	return c
}

func next[T any](t *testing.T, from chan T) (got T) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
	}
	return got
}

func (s *site) awaitLease() string {
	s.Helper()
	for range 3000 {
		if token := s.Get(s.Context(), inspect.LeaseKey).Val(); token != "" {
			return token
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.Fatal("nobody took the lease")
	return ""
}

func slow(t *testing.T, grace string) *policy.Policy {
	return parse(t, "mode: repair\ngrace: "+grace+"\nrules: ["+anyKey+"]")
}

func TestInAuditModeAPeriodicSweepWritesNothing(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 10", "OK")
	c := s.periodic(rules(t, anyKey), 20*time.Millisecond)
	next(t, c.reports)
	wantLines(t, "findings", findingsOf(next(t, c.reports)), "P1 missing-ttl key:<id> 10 reported")
	if info := s.answer("INFO persistence"); !strings.Contains(info, "rdb_changes_since_last_save:0\r") {
		t.Error(info)
	}
}

func TestOneOfSeveralSweepsInEachInterval(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 10", "OK")
	first := s.periodic(slow(t, "200ms"), time.Hour)
	s.awaitLease()
	during := s.periodic(slow(t, "1ms"), time.Hour)
	// The lease's own key is no finding.
	wantLines(t, "findings", findingsOf(next(t, first.reports)), "P1 missing-ttl key:<id> 10 repaired")
	s.wantTTL(inspect.LeaseKey, 3000, 3600)
	after := s.periodic(slow(t, "1ms"), time.Hour)
	time.Sleep(300 * time.Millisecond)
	if n := len(during.reports) + len(after.reports) + len(during.failures) + len(after.failures); n > 0 {
		t.Errorf("the others swept or failed %d times", n)
	}
}

func TestALeaseIsRenewedAndGivenBackAtShutdown(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 10", "OK")
	c := s.periodic(slow(t, "1m"), time.Second)
	token := s.awaitLease()
	time.Sleep(3500 * time.Millisecond)
	s.want("GET "+inspect.LeaseKey, token)
	s.wantTTL(inspect.LeaseKey, 0.001, 3)
	c.stop()
	s.want("EXISTS "+inspect.LeaseKey, "0")
}

func TestTheLeaseOfADeadKeyboundRunsOut(t *testing.T) {
	s := start(t)
	s.lua(`r('SET', 'key:1', 1) r('SET', '` + inspect.LeaseKey + `', 'dead', 'PX', 300)`)
	c := s.periodic(slow(t, "1ms"), 50*time.Millisecond)
	wantLines(t, "changes", changesOf(next(t, c.reports)), "backfill key:<id> 1 0")
}

func TestASweepStopsWhenItLosesItsLease(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 1", "OK")
	c := s.periodic(slow(t, "1m"), time.Second)
	s.awaitLease()
	s.want("SET "+inspect.LeaseKey+" another", "OK")
	next(t, c.failures)
	s.want("GET "+inspect.LeaseKey, "another")
}

func TestAReloadToAuditModeStopsTheSweepUnderWay(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 1", "OK")
	c := s.periodic(slow(t, "1m"), time.Hour)
	s.awaitLease()
	c.policy.Store(rules(t, anyKey))
	if report := next(t, c.reports); report.Mode != sweep.DryRun || len(c.failures) > 0 {
		t.Errorf("%+v", report)
	}
	s.want("TTL key:0", "-1")
}

func TestAFullServerIsSweptWithoutALease(t *testing.T) {
	s := start(t)
	s.want("DEBUG POPULATE 1", "OK")
	s.want("CONFIG SET maxmemory 1", "OK")
	wantLines(t, "changes", changesOf(next(t, s.periodic(slow(t, "1ms"), time.Hour).reports)), "backfill key:<id> 1 0")
}
