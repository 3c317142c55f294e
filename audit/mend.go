package audit

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

var errNoEffect = errors.New("it had no effect: the user in the upstream URL may lack the right to PEXPIRE or trim")

// mend is a late repair: one that the auditor makes after grace.
type mend struct {
	suspect *suspect
	db      int
	key     []byte
	intent  policy.Intent

	did repair.Did
	err error
}

// boardRepair goes by the policy as it is now: a reload may have taken the repair back.
func (a *Auditor) boardRepair(t *trip, s *suspect) {
	var intent policy.Intent
	if rule := a.policy.Match(s.db, s.key); rule != nil && a.policy.ModeOf(rule) > policy.Audit && !rule.Ignore.Has(s.kind) {
		needs := rule.Needs(s.end)
		switch s.kind {
		case policy.MissingTTL:
			intent.AddTTL = needs.AddTTL
		case policy.OverCap:
			intent.TrimTo, intent.Newest, intent.Type = needs.TrimTo, needs.Newest, needs.Type
		case policy.TTLTooLong:
			for _, on := range rule.OnValue {
				if on.TTL == s.limit {
					intent.LimitTTL = s.limit
				}
			}
		}
	}
	if intent.Empty() {
		a.confirm(s, Reported)
		a.grace.table.remove(s)
		return
	}
	s.board()
	t.repairs = append(t.repairs, mend{suspect: s, db: s.db, key: s.key, intent: intent})
}

func sendRepairs(ctx context.Context, client redis.UniversalClient, repairs []*mend) {
	pipe := client.Pipeline()
	replies := make([]*redis.Cmd, len(repairs))
	for i, m := range repairs {
		guard := repair.Guard(m.key, m.intent)
		replies[i] = pipe.Eval(ctx, guard.Source, guard.Keys, guard.Args)
	}
	inspect.Send(ctx, pipe)
	for i, m := range repairs {
		did, _ := replies[i].Int64()
		m.did, m.err = repair.Did(did), inspect.Failure(replies[i])
	}
}

func (a *Auditor) landRepair(m *mend) {
	s := m.suspect
	meter, stands := s.source.row.meter, s.disembark()
	switch {
	case m.err != nil:
		// Its fate may be unknown, so it is not sent again.
		a.book.trouble("cannot make a late repair: the key stays as it is", m.err)
		meter.failedRepairs++
		a.confirm(s, Reported)
	case m.did != 0:
		late := s.late
		if s.rule.Deferred {
			late = observe.Deferred
		}
		meter.countRepairs(s.kind, true, late)
		a.confirm(s, Repaired)
	}
	switch {
	case !stands:
	case s.rewritten:
		s.seen.first = 0
		a.restart(s)
	case m.err == nil && m.did == 0 && s.tries == 0:
		// The key was put right just then, or keybound's user may not change it. A new look tells which.
		s.tries, s.looks = 1, 0
		a.grace.wait(s)
	case m.err == nil && m.did == 0:
		a.book.trouble("cannot make a late repair: the key stays as it is", errNoEffect)
		meter.failedRepairs++
		a.confirm(s, Reported)
		fallthrough
	default:
		a.grace.table.remove(s)
	}
}
