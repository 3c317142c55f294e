package audit

import (
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const (
	// maxPerKey bounds the walk that each event on a hot key makes.
	maxPerKey = 16
	// maxPopped is the most elements past a cap that pops are taken to be trimming
	// off, as in "if RPUSH > cap: LPOP" from many connections. More is a backlog.
	maxPopped = 128
)

func graceOf(e *observe.Event) time.Duration {
	if e.Rule != nil {
		return e.Rule.Grace
	}
	return e.Policy.Grace
}

// settles is the kinds that the event puts right, whatever came before it.
func settles(e *observe.Event) (kinds policy.Kinds) {
	switch {
	case e.Op == command.Persist:
		// The PERSIST answers for the key from here on, and no repair may undo it.
		if !e.Fields {
			kinds = policy.MissingTTL
		}
	case e.Op == command.Trim:
	case !e.Applied, e.Fields:
		return 0
	case e.Op == command.Delete, e.TTL < 0:
		return followable
	case e.TTL > 0:
		kinds = policy.MissingTTL
	}
	if e.Op == command.Write && e.Type == command.String {
		// The value that on_value spoke of is no longer known to be there.
		kinds |= policy.TTLTooLong
	}
	if e.Rule != nil && covers(e.Keep, e.Rule) {
		kinds |= policy.OverCap
	}
	return kinds
}

// follow holds the event against the suspects of its key: it cancels those that
// it puts right, and joins those of its own source. It returns the suspected
// kinds that have no suspect yet.
func (a *Auditor) follow(src *source, e *observe.Event, hash uint64, suspected policy.Kinds) policy.Kinds {
	table := &a.grace.table
	settled, rest := settles(e), suspected
	if e.Op != command.Persist {
		settled &^= suspected
	}
	others := 0
	if table.count > 0 {
		for s, next := *table.bucket(hash), (*suspect)(nil); s != nil; s = next {
			next = s.sibling
			switch {
			case s.hash != hash:
			case s.source == src && suspected.Has(s.kind):
				rest &^= s.kind
				a.join(s, e)
			case e.Clears && s.kind == policy.MissingTTL && suspected.Has(s.kind) && !s.sure:
				// The earlier write may have met a TTL, which this one has taken away.
				table.remove(s)
			case settled.Has(s.kind) || s.answeredBy(e):
				a.cancel(s, e)
			default:
				others++
				a.touch(s, e, suspected)
			}
		}
	}
	if settled != 0 && mayComeEarly(src.row, e) {
		a.noteEarly(src.row, e, hash, settled)
	}
	if others >= maxPerKey && rest != 0 {
		a.skip(src.row, tableFull, 1)
		return 0
	}
	return rest
}

// answeredBy covers the follow-ups that depend on the suspect.
func (s *suspect) answeredBy(e *observe.Event) bool {
	switch s.kind {
	case policy.MissingTTL:
		// An EXPIRE NX answers 0 to keybound's TTL, and fields may be all that needs one.
		return s.repaired && e.Op == command.Expire && !e.Repaired.Has(s.kind) && (e.Applied || !e.NeedsTTL)
	case policy.TTLTooLong:
		if e.Op != command.Expire || e.Fields {
			return false
		}
		// An expiry that took effect answers for the key's TTL from here on.
		return (e.Applied && !s.repaired) || (e.TTL <= s.limit && s.repaired)
	case policy.OverCap:
		if s.repaired {
			// A trim by score or id may have taken all that keybound took before it.
			return e.Op == command.Trim && !e.Keep.Counted && !e.Repaired.Has(s.kind)
		}
		if e.Op == command.Shrink && e.Applied && s.excess > 0 && s.excess <= maxPopped {
			s.excess--
			return s.excess == 0
		}
		return e.Applied && fits(e)
	}
	return false
}

func (a *Auditor) cancel(s *suspect, e *observe.Event) {
	// A SET EX or a DEL that in truth came first has put nothing right, so Redis is
	// asked after all. An EXPIRE or a trim is seldom undone by the next write.
	doubtful := e.Op == command.Write || e.Op == command.Delete || (s.owed && e.Op != command.Persist)
	if doubtful && !s.repaired && a.unordered(e, s.client, s.batch, s.last) {
		s.last, s.slides, s.sure = max(s.last, a.now), false, false
		if s.away {
			s.rewritten, s.seen.first = true, restarted
		} else {
			a.restart(s)
		}
		return
	}
	a.grace.table.remove(s)
}

// suspect opens a suspect for each of the kinds.
func (a *Auditor) suspect(src *source, e *observe.Event, hash uint64, kinds policy.Kinds) {
	for ; kinds != 0; kinds &= kinds - 1 {
		kind := kinds.First()
		repaired := e.Repaired.Has(kind)
		if repaired && a.cameEarly(src.row, e, hash, kind) {
			continue
		}
		owed := mends(kind, e) && !repaired && (e.Rule.Deferred || e.Late == observe.Deferred || e.Late == observe.NoRights)
		if !a.grace.table.admits(src, owed, e.Key) {
			a.skip(src.row, tableFull, 1)
			if owed {
				src.row.meter.failedRepairs++
			}
			continue
		}
		s := a.grace.table.add(src, hash, e.Key, owed)
		s.kind, s.db, s.mends, s.grace = kind, e.DB, mends(kind, e), graceOf(e)
		s.first, s.last, s.due = a.now, a.now, a.now+s.grace
		if kind == policy.OverCap && e.Size > 0 {
			s.excess = e.Size - e.Rule.Cap
		}
		a.join(s, e)
		a.grace.wait(s)
	}
}

// join adds a write to its source's suspect.
func (a *Auditor) join(s *suspect, e *observe.Event) {
	repaired := e.Repaired.Has(s.kind)
	if s.repaired && !repaired {
		a.touch(s, e, 0)
		return
	}
	if repaired && s.kind == policy.MissingTTL {
		// The write came up to a flush before its batch, or more on a busy machine.
		// An application's own TTL of the same length can only end later.
		added := span{a.now + e.AddedTTL - max(lag, min(time.Second, e.AddedTTL/10)), a.now + e.AddedTTL + observe.FlushEvery}
		if s.repaired {
			added = span{min(added.from, s.added.from), max(added.to, s.added.to)}
		}
		s.added = added
	}
	if repaired && !s.repaired {
		// The writes so far needed no repair, so they were no fault.
		s.repaired, s.count = true, 0
	}
	s.count++
	s.sure = (s.sure && e.Op == command.Write) || sure(s.kind, e)
	s.last, s.rewritten = max(s.last, a.now), true
	s.client, s.batch, s.rule, s.would = e.Client, a.batch, e.Rule, would(s.kind, e)
	s.slides = s.owed && s.kind == policy.MissingTTL && e.Op == command.Write && e.Rule.Sliding
	s.late, s.end, s.limit = e.Late, e.End, e.Limit
	s.seen.size = max(s.seen.size, e.Size)
}

// touch notes a write to the suspect's key that is not the suspect's own.
func (a *Auditor) touch(s *suspect, e *observe.Event, suspected policy.Kinds) {
	s.sure = s.sure && (s.repaired || e.Op == command.Write || (e.Op == command.Expire && s.kind == policy.OverCap))
	switch {
	case !s.repaired:
		// What Redis shows may now be this write's doing, and it has a grace of its own.
		if suspected.Has(s.kind) {
			s.last = max(s.last, a.now)
		}
	case e.Repaired.Has(policy.MissingTTL):
		s.added = span{min(s.added.from, a.now+e.AddedTTL-lag), max(s.added.to, a.now+e.AddedTTL+observe.FlushEvery)}
	case e.Op == command.Write && s.rule.Sliding:
		s.added.to = max(s.added.to, a.now+s.rule.LongestAdded()+observe.FlushEvery)
	}
}
