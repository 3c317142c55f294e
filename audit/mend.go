package audit

import (
	"context"
	"errors"
	"slices"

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

func (a *Auditor) boardRepair(t *trip, s *suspect) {
	intent := s.needs(a.policy)
	if intent.Empty() {
		if !s.renewing {
			a.confirm(s, Reported)
		}
		a.grace.table.remove(s)
		return
	}
	// A write since the look has a grace of its own, to start when the repair is back.
	rewritten := s.rewritten
	s.board()
	s.rewritten = rewritten && s.renewing
	t.repairs = append(t.repairs, mend{suspect: s, db: s.db, key: s.key, intent: intent})
}

// needs goes by the policy as it is now: a reload may have taken the repair back.
func (s *suspect) needs(p *policy.Policy) policy.Intent {
	rule := p.Match(s.db, s.key)
	if rule == nil || p.ModeOf(rule) == policy.Audit || rule.Ignore.Has(s.kind) {
		return policy.Intent{}
	}
	needs := rule.Needs(s.holds, s.end)
	switch {
	case s.renewing && rule.Sliding:
		return policy.Intent{RenewTTL: needs.AddTTL}
	case s.renewing:
	case s.kind == policy.MissingTTL:
		return policy.Intent{AddTTL: needs.AddTTL}
	case s.kind == policy.OverCap:
		return policy.Intent{TrimTo: needs.TrimTo, Newest: needs.Newest, Type: needs.Type}
	case slices.ContainsFunc(rule.OnValue, func(on policy.OnValue) bool { return on.TTL == s.seen.limit }):
		return policy.Intent{LimitTTL: s.seen.limit}
	}
	return policy.Intent{}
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
		m.did, m.err = repair.Did(did)&^repair.Unexpired, inspect.Failure(replies[i])
	}
}

func (a *Auditor) landRepair(m *mend) {
	s := m.suspect
	meter, stands := s.source.row.meter, s.disembark()
	// The key was put right just then, or keybound's user may not change it. A new look tells which.
	idle := m.err == nil && m.did == 0 && !s.renewing
	if idle && s.retried {
		m.err = errNoEffect
	}
	switch {
	case m.err != nil:
		// Its fate may be unknown, so it is not sent again.
		a.book.trouble("cannot make a late repair: the key stays as it is", m.err)
		meter.failedRepairs++
		if !s.renewing {
			a.confirm(s, Reported)
		}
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
	case idle && !s.retried:
		s.retried, s.looks, s.seen.first = true, 0, 0
		a.grace.wait(s)
	case s.rewritten:
		s.retried, s.seen.first = false, 0
		a.restart(s)
	default:
		a.grace.table.remove(s)
	}
}
