package session

import (
	"sync"

	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
)

// series is a pipeline's writes of one kind that need no script. They share a slot, with a note each.
type series struct {
	serial bool
	// answered counts the writes whose reply has been read, other than the last.
	answered int
	// long holds the notes once they have outgrown own.
	long *[runLength]note
	own  []note
}

var longSeries = sync.Pool{New: func() any { return new([runLength]note) }}

// sendInSeries sends a write that has one verdict, and no repair beyond its own words.
// It returns false if the write must wait.
func (s *Session) sendInSeries(call *policy.Call, raw []byte, plan repair.Plan, at *repair.Situation) bool {
	link := s.path(0, mayRideShared(call, raw))
	if link == nil {
		return false
	}
	h, sl := s.hub, s.last
	raw = h.compile(call, raw, plan, at)
	if sl == nil || !link.EndsWith(sl) || !sl.write.takes(call, plan, h) || sl.mute || s.repliesOff || s.skipReply {
		sl = s.oweFor(call, writing, link)
		sl.prepare(call, raw, plan, at, h.policy)
		sl.write.serial = true
		sl.send(link, raw)
		return true
	}
	switch w := &sl.write; {
	case len(w.notes) < cap(w.notes):
	case len(w.notes) < keptNotes:
		w.notes = append(make([]note, 0, keptNotes), w.notes...)
	default:
		w.long, w.own = longSeries.Get().(*[runLength]note), w.notes
		w.notes = append(w.long[:0], w.notes...)
	}
	sl.addNote(call, &call.Verdicts[0])
	sl.frames++
	sl.commands++
	// Each note takes about the memory of a slot.
	s.slots, s.inFlight = s.slots+1, s.inFlight+1
	link.Send(raw, nil)
	return true
}

// takes reports whether a series can go on with the call. Only its last write may have taken an added TTL.
func (w *write) takes(call *policy.Call, plan repair.Plan, h *Hub) bool {
	return w.serial && len(w.notes) < runLength && w.spec == call.Spec && w.sentAt == h.now && w.db == call.DB &&
		w.plan.Inline == plan.Inline && w.plan.Late == plan.Late && w.policy == h.policy && w.taken == addedTTL{}
}

// current is the notes of the command whose reply is being read.
func (w *write) current() []note {
	if w.serial {
		return w.notes[w.answered:][:1]
	}
	return w.notes
}

// endSeries gives back what a series has borrowed.
func (w *write) endSeries() {
	if w.long != nil {
		longSeries.Put(w.long)
		w.notes = w.own
	}
	w.series = series{}
}
