package audit

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// followable holds the kinds that a later command can put right.
const followable = policy.MissingTTL | policy.OverCap | policy.TTLTooLong | policy.WrongType

// judge counts one event, reports what it breaks on sight, and holds it against
// the earlier events on its key.
func (a *Auditor) judge(e *observe.Event, hash uint64) {
	r := a.matrix.rowOf(e)
	src := a.matrix.sourceOf(r, e)
	src.events++
	a.matrix.count(r, e)

	suspected := suspicions(e)
	if e.Broken|e.Repaired|e.Refused|e.Refusable != 0 {
		a.judgeOnSight(src, e, suspected)
	}
	if e.Refused != 0 {
		return
	}
	if e.Op == command.Delete {
		a.judgeDelete(src, e)
	}
	if suspected != 0 && e.Rule == nil && src.has(policy.Unmatched).immortal() {
		// One key without a TTL has made the template P1 already.
		suspected = 0
	}
	lists := e.End != command.NoEnd || e.Op == command.Trim
	if suspected == 0 && a.grace.table.count == 0 && !lists && !mayComeEarly(r, e) {
		return
	}
	if lists {
		a.judgeEnds(src, e, hash)
	}
	if rest := a.follow(src, e, hash, suspected); rest != 0 {
		a.suspect(src, e, hash, rest)
	}
}

// suspicions is the kinds that must wait for grace.
func suspicions(e *observe.Event) policy.Kinds {
	kinds := (e.Suspect | e.Repaired&(policy.MissingTTL|policy.OverCap)) &^ e.Broken
	if kinds == 0 {
		return 0
	}
	if !e.Applied && e.Op == command.Write && e.Repaired == 0 {
		return 0
	}
	if e.Op == command.Expire && e.Late == observe.Atomic && mends(policy.TTLTooLong, e) {
		// The repair has read the value already.
		kinds &^= policy.TTLTooLong
	}
	if fits(e) && !e.Repaired.Has(policy.OverCap) {
		kinds &^= policy.OverCap
	}
	return kinds
}

// fits reports whether the event shows its key to be within the cap.
func fits(e *observe.Event) bool {
	return e.Rule != nil && (covers(e.Keep, e.Rule) || (e.Size > 0 && e.Size <= e.Rule.Cap))
}

func covers(keep command.Keep, rule *policy.Rule) bool { return keep.Counted && keep.Count <= rule.Cap }

func (a *Auditor) judgeOnSight(src *source, e *observe.Event, suspected policy.Kinds) {
	r := src.row
	if e.Refused != 0 {
		*r.meter.refusals.of(e.Refused)++
	}
	if e.Repaired != 0 {
		r.meter.countRepairs(e.Repaired, e.Late != observe.Atomic, e.Late)
	}
	// A want of room shows only on the server.
	if kind := e.Refusable & (e.Broken | e.Refused | policy.MissingTTL); kind != 0 && enforceable(e.Rule) {
		*r.refusable.of(kind)++
	}
	for kinds := e.Broken | e.Refused | e.Repaired&^suspected; kinds != 0; kinds &= kinds - 1 {
		kind, action := kinds.First(), Reported
		switch {
		case e.Refused != 0:
			action = Rejected
		case e.Repaired.Has(kind):
			action = Repaired
		}
		finding := a.record(src, kind, e.Rule, action, 1, e.Key)
		finding.addr, finding.would = e.Client.Addr, would(kind, e)
		finding.size = max(finding.size, e.Size)
		if e.TTL > 0 {
			finding.ttl = e.TTL
		}
	}
}

func enforceable(rule *policy.Rule) bool { return rule == nil || rule.MaxMode == policy.Enforce }

// would is what enforce mode does about the kind in this event.
func would(kind policy.Kinds, e *observe.Event) Action {
	rule := e.Rule
	switch {
	case rule != nil && rule.Ignore.Has(kind):
		return Reported
	case (e.Refusable | e.Refused).Has(kind) && enforceable(rule):
		return Rejected
	case e.Repaired.Has(kind), rule != nil && rule.MaxMode >= policy.Repair && repairable(kind, e):
		return Repaired
	}
	return Reported
}

// mends reports whether the rule's mode asks for a repair of the kind.
func mends(kind policy.Kinds, e *observe.Event) bool {
	return e.Policy.ModeOf(e.Rule) > policy.Audit && repairable(kind, e)
}

// repairable reports whether the event's rule has a repair for the kind.
func repairable(kind policy.Kinds, e *observe.Event) bool {
	rule := e.Rule
	if rule == nil || rule.Ignore.Has(kind) {
		return false
	}
	switch kind {
	case policy.MissingTTL:
		return rule.Lifetime == policy.Added && e.Op != command.Persist
	case policy.OverCap:
		return rule.Needs(e.Type, e.End).TrimTo > 0 || (rule.Overflow == policy.TrimOverflow && rule.Type == "" && e.Type == command.AnyType)
	case policy.TTLTooLong:
		return !e.Refusable.Has(kind)
	}
	return false
}

// judgeDelete keeps the evidence of a dead invalidation, while the rule has seen only misses.
func (a *Auditor) judgeDelete(src *source, e *observe.Event) {
	r := src.row
	if e.Rule == nil || !r.onlyMisses() {
		return
	}
	finding := a.entry(src, policy.DeadInvalidation)
	finding.note(e.Rule, Reported, 1, a.book.at)
	finding.addr = e.Client.Addr
	if r.misses >= deadAfter {
		a.book.toLog(finding)
	}
}

func (r *row) onlyMisses() bool { return r.writes == 0 && r.hits == 0 && !r.usedBefore }
