package session

import (
	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/resp"
)

const (
	maxSpareSlots = 8192
	// keptNotes is the most that a spare slot has room for.
	keptNotes = 4
	// stagedBytes of replies may wait, for a tick at most, for the rest of their pipeline.
	stagedBytes = 16 << 10
	// sampleEvery is how many round trips there are to one latency sample.
	sampleEvery = 16
)

// replies is the list of what the client is owed, in order.
type replies struct {
	first, last *slot
	// inFlight counts the commands of the slots.
	slots, inFlight int
}

func (s *Session) idle() bool { return s.first == nil }

func (s *Session) newSlot(kind slotKind) *slot {
	h := s.hub
	sl := h.free
	if sl == nil {
		sl = &slot{}
	} else {
		h.free, sl.next = sl.next, nil
		h.spare--
	}
	sl.s, sl.kind, sl.frames = s, kind, 1
	return sl
}

// recycle keeps a slot that nothing refers to any more, with its memory.
func (h *Hub) recycle(sl *slot) {
	if sl.exec != nil {
		for _, element := range sl.exec.elements {
			h.recycle(element)
		}
	}
	w := &sl.write
	if sl.kind == writing {
		w.endSeries()
	}
	sl.request.Clear()
	w.plain.Clear()
	if h.spare >= maxSpareSlots || cap(sl.out)+cap(sl.got)+cap(sl.request.Bytes())+cap(w.keys)+cap(w.plain.Bytes()) > 4096 || cap(w.notes) > keptNotes {
		return
	}
	if sl.kind == writing {
		// prepare sets the rest.
		w.notes, w.keys = w.notes[:0], w.keys[:0]
		w.source, w.taken, w.writeReply = keySpan{}, addedTTL{}, writeReply{}
	}
	sl.progress = progress{}
	sl.out, sl.got = sl.out[:0], sl.got[:0]
	sl.next, h.free = h.free, sl
	h.spare++
}

// owe queues the slot for the reply to the client's next command.
func (s *Session) owe(kind slotKind) *slot {
	first := s.idle()
	sl := s.queue(kind)
	sl.mute, s.skipReply = s.repliesOff || s.skipReply, false
	sl.commands, sl.turn, s.room = 1, s.hub.now, nil
	s.inFlight++
	if h := s.hub; first && s.blocking == nil && !s.finished {
		s.setAwaiting(true)
		if h.samples++; h.samples%sampleEvery == 0 {
			sl.sentAt = h.now
		}
	}
	return sl
}

func (s *Session) queue(kind slotKind) *slot {
	sl := s.newSlot(kind)
	if s.last == nil {
		s.first = sl
	} else {
		s.last.next = sl
	}
	s.last = sl
	s.slots++
	return sl
}

// ask queues a slot for a command of keybound's own, whose answer the client's next command waits for.
func (s *Session) ask(then func(resp.Reply)) *slot {
	sl := s.queue(following)
	sl.mute, s.barrier = true, true
	sl.then = func(reply resp.Reply) resp.Reply {
		then(reply)
		return nil
	}
	return sl
}

// hide returns a slot whose reply the client never sees. The waiter, if any, is held until it is done.
func (s *Session) hide(kind slotKind, waiter *slot) *slot {
	sl := s.newSlot(kind)
	sl.hidden, sl.mute, sl.waiter = true, true, waiter
	if waiter != nil {
		waiter.root().holds++
	}
	return sl
}

// answer gives the client's next command a reply of keybound's own.
func (s *Session) answer(reply []byte) {
	sl := s.owe(passing)
	sl.emit(reply)
	sl.complete()
}

func (s *Session) answerError(text string) { s.answer(redcon.AppendError(nil, text)) }

func (sl *slot) root() *slot {
	for sl.parent != nil {
		sl = sl.parent
	}
	return sl
}

// emit hands on part of the slot's reply, unless the client asked for none.
func (sl *slot) emit(p []byte) {
	if !sl.mute && (sl.parent == nil || !sl.parent.mute || sl.aside) {
		sl.push(p)
	}
}

// push writes at the slot's place in the client's stream.
func (sl *slot) push(p []byte) {
	s := sl.s
	switch sl = sl.root(); {
	case s.finished:
	case sl == s.first && sl.holds == 0 && len(sl.out) == 0:
		s.output(p)
	default:
		sl.out = append(sl.out, p...)
	}
}

func (s *Session) output(p []byte) {
	sl := s.first
	sl.begun, s.busyAt = true, s.hub.now
	if next := sl.next; s.cluster != nil && s.sharing && next != nil && next.turn == sl.turn && s.port.Pending()+len(p) < stagedBytes {
		// The rest of the pipeline is due from other nodes, and one write costs less than several.
		s.wakeAtTick()
		s.port.Stage(p)
		return
	}
	if s.port.Write(p); s.port.Pending()+len(p) > bulkBytes {
		s.bulkUntil, s.earned = s.hub.now+bulkFor, 0
		s.wake()
	}
}

// complete notes that the slot has had all its replies.
func (sl *slot) complete() {
	s := sl.s
	sl.done = true
	if sl.detour.tries > 0 {
		s.endDetour()
	}
	if sl.sentAt != 0 {
		s.hub.batch.Latencies = append(s.hub.batch.Latencies, s.hub.now-sl.sentAt)
	}
	if sl.waiter != nil && sl.holds == 0 {
		sl.waiter.root().unhold()
	}
	s.release()
}

// unhold notes that one of the slots that this one waits for is done, with all that it waited for in turn.
func (sl *slot) unhold() {
	switch sl.holds--; {
	case sl.holds > 0:
	case sl.gather != nil:
		sl.merge()
	case sl.deal != nil:
		sl.deal.merge()
	case sl.done && sl.waiter != nil:
		sl.waiter.root().unhold()
	}
}

// release sends the client what no longer waits behind anything.
func (s *Session) release() {
	for sl := s.first; sl != nil && !s.finished; sl = s.first {
		if sl.holds > 0 && !sl.lost {
			return
		}
		if len(sl.out) > 0 {
			s.output(sl.out)
			sl.out = sl.out[:0]
		}
		if sl.lost {
			s.finish()
		}
		if !sl.done || sl.lost {
			return
		}
		if sl.kind == writing {
			s.slots -= sl.write.answered
		}
		s.slots, s.inFlight, s.earned = s.slots-1, s.inFlight-sl.commands, min(s.earned+sl.commands, s.share())
		if s.first = sl.next; s.first == nil {
			s.becomeIdle()
		}
		s.hub.recycle(sl)
	}
}

func (s *Session) becomeIdle() {
	s.last, s.barrier, s.subscribing, s.blocking, s.adding, s.owing = nil, false, false, nil, 0, 0
	s.setAwaiting(false)
	if s.cluster != nil {
		s.cluster.fences, s.cluster.resetting = fences{}, false
		s.port.Write(nil)
	}
	if s.stalled || s.deaf || s.eof || s.draining {
		s.wake()
	}
}
