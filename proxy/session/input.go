package session

import (
	"errors"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// runLength is the most commands of a pipeline that are decided together.
const runLength = 64

// run is the commands being dispatched. They lie in the client's input.
type run struct {
	policy.Unit
	// raws holds each call's bytes, and ends where each ends in the input.
	raws  [][]byte
	ends  []int
	words [][]byte
	// whole is the unit of a transaction, and planned how each of its calls is sent.
	whole   policy.Unit
	planned []plannedCall

	wall   time.Time
	wallAt time.Duration
}

func (r *run) add(spec *command.Spec, words [][]byte, raw []byte, db, end int) {
	// A Call is large, so it is filled in where it lies.
	r.Calls = append(r.Calls, policy.Call{})
	call := &r.Calls[len(r.Calls)-1]
	call.Spec, call.Words, call.DB = spec, words, db
	r.raws, r.ends = append(r.raws, raw), append(r.ends, end)
}

func (r *run) truncate(calls int) {
	r.Calls, r.raws, r.ends = r.Calls[:calls], r.raws[:calls], r.ends[:calls]
}

// shrink lets go of the input, and of the memory that a huge command took.
func (r *run) shrink() {
	if cap(r.words) > 4096 || cap(r.Calls) > 1024 {
		*r = run{}
	}
	if r.whole.Calls = nil; cap(r.planned) > 1024 {
		r.whole, r.planned = policy.Unit{}, nil
	}
	clear(r.Calls[:cap(r.Calls)])
	clear(r.raws[:cap(r.raws)])
	clear(r.words[:cap(r.words)])
}

// advance dispatches the commands in input until one must wait, and returns the bytes used.
func (s *Session) advance(input []byte) (used int) {
	r, inFlight := &s.hub.run, s.inFlight
	s.stalled = false
	if s.tx != nil {
		s.tx.searched = false
	}
	for used < len(input) && !s.deaf && !s.stalled {
		words, raw, size, err := s.parser.Next(input[used:], r.words[:0])
		if size == 0 {
			if err != nil {
				s.refuseFrame(err)
			}
			break
		}
		if r.words = words; len(words) == 0 {
			used, s.skipReply = used+size, false
			continue
		}
		s.port.Bulky = size >= trainBytes
		s.foresee(input[used+size:])
		spec := command.Lookup(words)
		if s.ordinary(spec, words) {
			passed := s.pass(&policy.Call{Spec: spec, Words: words}, raw, input[used:], size)
			used, s.stalled = used+passed, passed == 0
			continue
		}
		r.truncate(0)
		r.add(spec, words, raw, s.login.DB, size)
		if sent := s.dispatch(input[used:]); sent > 0 {
			used += r.ends[sent-1]
		}
	}
	s.hub.coalesced += s.inFlight - inFlight
	return used
}

// dispatch sends the run's command, and perhaps some that follow it in input. It
// returns how many it sent, and leaves the session stalled if one must wait.
func (s *Session) dispatch(input []byte) (sent int) {
	r := &s.hub.run
	first := &r.Calls[0]
	if s.slots >= maxSlots || (s.barrier && (!s.subscribing || role(first) != command.Subscribe)) {
		s.stalled = true
		return 0
	}
	if s.tx != nil || (role(first) == command.Multi && !s.confined() && (s.hub.policy.Mode < policy.Enforce || s.hub.policy.Denies(first.Words) == "")) {
		sent = s.transact(input)
		s.stalled = sent == 0
		return sent
	}
	if mayRideShared(first, r.raws[0]) && first.Spec.Flags&command.Writes != 0 {
		s.extend(input, func(call *policy.Call, raw []byte) (take, more bool) {
			return mayRideShared(call, raw), len(r.Calls) < runLength
		})
	}
	r.Transaction = false
	s.hub.policy.Decide(&r.Unit, s.hub.wallTime())
	for ; sent < len(r.Calls); sent++ {
		call := &r.Calls[sent]
		if s.barrier && sent > 0 || !s.send(call, r.raws[sent]) {
			s.stalled = true
			break
		}
		s.hub.count(call.Spec)
	}
	return sent
}

// extend adds the whole commands that follow in input to the run, as long as accept takes them.
func (s *Session) extend(input []byte, accept func(call *policy.Call, raw []byte) (take, more bool)) {
	r := &s.hub.run
	parser := resp.Parser{Untrusted: s.parser.Untrusted}
	for end := r.ends[0]; ; {
		all, raw, size, _ := parser.Next(input[end:], r.words)
		words := all[len(r.words):]
		if len(words) == 0 {
			return
		}
		r.words, end = all, end+size
		r.add(command.Lookup(words), words, raw, s.login.DB, end)
		take, more := accept(&r.Calls[len(r.Calls)-1], raw)
		if !take {
			r.truncate(len(r.Calls) - 1)
		}
		if !take || !more {
			return
		}
	}
}

// refuseFrame ends the conversation as Redis would, after the replies that are owed.
func (s *Session) refuseFrame(err error) {
	if errors.Is(err, resp.ErrUntrustedCount) || errors.Is(err, resp.ErrUntrustedLength) {
		if s.stalled = !s.unauthenticated(); s.stalled {
			return
		}
	}
	s.answerError("ERR " + err.Error())
	s.deaf = true
}
