package audit

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const (
	// earlyBy is how much sooner than its write a follow-up may be told, by another loop.
	earlyBy  = 4 * observe.FlushEvery
	maxEarly = 64 << 10
)

// early remembers recent follow-ups. Redis cannot show whether a repaired key was
// followed up, so one that was told before its write must not be forgotten.
type early struct {
	// young has those since turned, and old those of the period before.
	young, old map[uint64]followUp
	turned     moment
}

type followUp struct {
	at    moment
	batch uint32
	// client is nil if there were several.
	client *observe.Client
}

func (t *early) find(id uint64) (followUp, bool) {
	if f, ok := t.young[id]; ok {
		return f, true
	}
	f, ok := t.old[id]
	return f, ok
}

// age forgets what is too old to matter, and lets go of the memory once all is.
func (t *early) age(now moment) {
	if now-t.turned < earlyBy {
		return
	}
	clear(t.old)
	t.young, t.old, t.turned = t.old, t.young, now
	if len(t.old) == 0 {
		t.young, t.old = nil, nil
	}
}

func (t *early) empty() bool { return len(t.young)+len(t.old) == 0 }

// mayComeEarly reports whether the event may follow a repaired write that is still
// on its way. Writes with a TTL are too many to note without cause.
func mayComeEarly(r *row, e *observe.Event) bool {
	return e.Rule != nil && e.Policy.ModeOf(e.Rule) > policy.Audit && (e.Op != command.Write || r.meter.repairedAny)
}

func (a *Auditor) noteEarly(r *row, e *observe.Event, hash uint64, settled policy.Kinds) {
	t := &a.grace.early
	if e.Rule.Lifetime != policy.Added {
		settled &^= policy.MissingTTL
	}
	if e.Rule.Overflow != policy.TrimOverflow {
		settled &^= policy.OverCap
	}
	for kinds := settled & (policy.MissingTTL | policy.OverCap); kinds != 0; kinds &= kinds - 1 {
		switch {
		case e.Op == command.Write && len(t.young) >= maxEarly/8:
			return
		case len(t.young) >= maxEarly:
			r.blindUntil = a.now + earlyBy
			return
		case t.young == nil:
			t.young = map[uint64]followUp{}
		}
		id, f := hash+uint64(kinds.First()), followUp{a.now, a.batch, e.Client}
		if last, ok := t.find(id); ok && last.client != f.client && a.now-last.at <= earlyBy {
			f.client, f.batch = nil, last.batch
		}
		t.young[id] = f
	}
}

// cameEarly reports whether a follow-up to the repaired write may have been told already.
func (a *Auditor) cameEarly(r *row, e *observe.Event, hash uint64, kind policy.Kinds) bool {
	if f, ok := a.grace.early.find(hash + uint64(kind)); ok && a.unordered(e, f.client, f.batch, f.at) {
		return true
	}
	if a.now < r.blindUntil {
		a.skip(r, tableFull, 1)
		return true
	}
	return false
}

// unordered reports whether an earlier event may in truth have come after this
// one, having gone through another loop.
func (a *Auditor) unordered(e *observe.Event, client *observe.Client, batch uint32, at moment) bool {
	return client != e.Client && batch != a.batch && a.now-at <= earlyBy
}
