package session

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// send deals with one decided call outside a transaction. It returns false if the call must wait.
func (s *Session) send(call *policy.Call, raw []byte) bool {
	if reason := objection(call); reason != "" {
		s.answerError(reason)
		return true
	}
	if s.confined() {
		// Redis refuses all but a few commands here, in its own words.
		if call.Verdicts = nil; call.Denied == "" {
			call.Refusal = policy.Refusal{}
		}
	}
	if call.Refusal.Kind != 0 || call.Denied != "" {
		if !s.proved && needsLogin(call) {
			return s.challenge()
		}
		if call.Refusal.Kind != 0 {
			s.refuse(call, call.Refusal)
			return true
		}
	}
	var sent bool
	switch {
	case s.cluster != nil && s.spreads(call):
		sent = s.spread(call, raw)
	case role(call) != command.Plain:
		sent = s.converse(call, raw)
	case len(call.Verdicts) > 0:
		sent = s.write(call, raw)
	default:
		sent = s.forward(call, raw, passing) != nil
	}
	if sent {
		s.noteSent(call, s.hub.policy)
	}
	return sent
}

// forward sends a command as it is, and returns its slot, or nil if it must wait.
func (s *Session) forward(call *policy.Call, raw []byte, kind slotKind) *slot {
	link, at := s.linkFor(call, mayRideShared(call, raw))
	if link == nil {
		return nil
	}
	sl := s.oweFor(call, kind, link)
	if sl.at = at; s.cluster != nil && !at.routed {
		sl.kind, sl.then = following, refuseWhileSubscribed(call.Spec)
	}
	sl.send(link, raw)
	return sl
}

// oweFor queues the slot of a call that goes on the link.
func (s *Session) oweFor(call *policy.Call, kind slotKind, link *upstream.Link) *slot {
	if blocks(call) {
		s.block(link)
	}
	if call.Spec != nil && call.Spec.Flags&command.Writes != 0 {
		s.noteWrite(link)
	}
	sl := s.owe(kind)
	sl.proves = !s.proved && needsLogin(call)
	return sl
}

// refuse answers a call with its refusal. Redis never sees it.
func (s *Session) refuse(call *policy.Call, refusal policy.Refusal) {
	s.tellRefusal(call, refusal, s.hub.policy)
	s.answerError(refusal.Error())
}
