package session

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// ordinary reports whether the command is a read that needs nothing but forwarding.
func (s *Session) ordinary(spec *command.Spec, words [][]byte) bool {
	return s.hub.isRead(spec, words) && s.tx == nil && !s.barrier && !s.repliesOff && !s.skipReply &&
		(s.cluster == nil || (s.proved && spec.Spread == command.OneNode && !s.confined()))
}

func (h *Hub) isRead(spec *command.Spec, words [][]byte) bool {
	return spec != nil && spec.Flags&(command.Stateless|command.Writes) == command.Stateless &&
		len(words[0]) == len(spec.Name) && !spec.Blocks(words) && h.policy.Denies(words) == ""
}

// nextRead frames the read at the start of input, if it is whole and can go as it is. Else size is 0.
func (s *Session) nextRead(input []byte) (spec *command.Spec, words [][]byte, size int) {
	h, parser := s.hub, resp.Parser{Untrusted: s.parser.Untrusted}
	words, raw, size, _ := parser.Next(input, h.run.words[:0])
	if len(words) == 0 || size > bulkBytes || &raw[0] != &input[0] {
		return nil, nil, 0
	}
	if spec = command.Lookup(words); !h.isRead(spec, words) {
		return nil, nil, 0
	}
	return spec, words, size
}

// pass forwards the ordinary read that has size bytes at the start of input, and
// perhaps some that follow it. It returns the bytes used, or 0 if the read must wait.
func (s *Session) pass(call *policy.Call, raw, input []byte, size int) (used int) {
	link, at := s.linkFor(call, len(raw) <= bulkBytes)
	if link == nil {
		return 0
	}
	if s.cluster != nil && at.slot != noSlot && !s.pinned && !s.subscribed && size < len(input) {
		if used = s.dealReads(input); used > 0 {
			return used
		}
	}
	s.hub.count(call.Spec)
	sl := s.owe(passing)
	sl.at, sl.proves = at, !s.proved
	if sl.send(link, raw); s.cluster != nil {
		return size
	}
	return size + s.passMore(input[size:])
}

// passMore adds the ordinary reads at the start of input to the one that has just
// been passed, and returns their bytes. They share its slot, and are copied at once.
func (s *Session) passMore(input []byte) (used int) {
	h, sl := s.hub, s.last
	most := len(input)
	if s.sharing || s.owing > 0 {
		most = s.earned - s.inFlight
	}
	for ; most > 0 && used < len(input); most-- {
		spec, _, size := s.nextRead(input[used:])
		if size == 0 {
			break
		}
		h.batch.Commands[spec.ID]++
		sl.frames++
		used += size
	}
	s.inFlight, sl.commands = s.inFlight+sl.frames-1, sl.frames
	if used > 0 {
		sl.link.Send(input[:used], nil)
	}
	return used
}
