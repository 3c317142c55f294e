package audit

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// flushIDs are the commands that take away keys which they do not name. A test
// suite sends one in each teardown, well within grace.
var flushIDs = []int{command.Named("FLUSHDB").ID, command.Named("FLUSHALL").ID, command.Named("SWAPDB").ID}

// noteFlush allows for a flush being told as it is sent, and the writes before it only once they have answered.
func (a *Auditor) noteFlush(batch *observe.Batch) {
	g := &a.grace
	if flushes(batch) {
		g.flushSent = max(g.flushSent, a.now)
	}
	if g.flushedAt = max(g.flushedAt, g.flushSent); !batch.Since.IsZero() && batch.Since.Sub(a.started) <= g.flushSent {
		g.flushedAt = max(g.flushedAt, a.now)
	}
}

func flushes(batch *observe.Batch) bool {
	for _, id := range flushIDs {
		if id < len(batch.Commands) && batch.Commands[id] > 0 {
			return true
		}
	}
	return false
}

// sure reports whether the write and its reply leave no doubt that the kind held right after it.
func sure(kind policy.Kinds, e *observe.Event) bool {
	switch {
	case e.Repaired.Has(kind):
		return true
	case kind == policy.OverCap:
		return e.Size > 0
	case kind == policy.MissingTTL && e.Op == command.Write:
		// A list of one element has just been made.
		return e.Clears || (e.Type == command.List && e.Size == 1)
	}
	return false
}

// vanished deals with a suspect whose key is gone, if a flush may be why.
func (a *Auditor) vanished(s *suspect) bool {
	switch {
	case a.grace.flushedAt < s.first-lag:
		return false
	case !s.sure:
		a.skip(s.source.row, flushed, s.count)
		a.grace.table.remove(s)
	default:
		s.mends = false
		a.conclude(s)
	}
	return true
}
