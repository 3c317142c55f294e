package session

import (
	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/resp"
)

// gather makes one reply out of those of several links.
type gather struct {
	parts []*slot
	// combine is given one reply for each part.
	combine func([]resp.Reply) []byte
	// tolerant says that combine wants to see errors too. Else the first error is the reply.
	tolerant bool
}

// oweGathered queues the slot of a command that is sent in parts. Nothing follows until it has answered.
func (s *Session) oweGathered(combine func([]resp.Reply) []byte) *slot {
	sl := s.owe(passing)
	sl.gather, s.barrier = &gather{combine: combine}, true
	return sl
}

// part returns a slot whose reply is kept for the merge.
func (sl *slot) part() *slot {
	part := sl.s.hide(passing, sl)
	part.mute = false
	sl.gather.parts = append(sl.gather.parts, part)
	return part
}

func (sl *slot) merge() {
	if !sl.s.finished {
		sl.emit(sl.gather.reply())
	}
	sl.complete()
}

func (g *gather) reply() []byte {
	replies := make([]resp.Reply, len(g.parts))
	for i, part := range g.parts {
		if replies[i] = part.out; replies[i].Failed() && !g.tolerant {
			return part.out
		}
	}
	return g.combine(replies)
}

// fold combines integers, or arrays of them element by element.
func fold(by func(a, b int64) int64) func([]resp.Reply) []byte {
	return func(replies []resp.Reply) (out []byte) {
		var totals []int64
		for _, reply := range replies {
			numbers := []resp.Reply{reply}
			if reply[0] == resp.Array {
				numbers = reply.Elements()
				out = redcon.AppendArray(out[:0], len(numbers))
			}
			for i, number := range numbers {
				if i == len(totals) {
					totals = append(totals, number.Number())
				} else {
					totals[i] = by(totals[i], number.Number())
				}
			}
		}
		for _, total := range totals {
			out = redcon.AppendInt(out, total)
		}
		return out
	}
}

var (
	sum   = fold(func(a, b int64) int64 { return a + b })
	least = fold(func(a, b int64) int64 { return min(a, b) })
)
