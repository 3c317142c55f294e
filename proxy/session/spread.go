package session

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
)

// spreads reports whether a call's work lies on several nodes of the cluster, and can be done there.
func (s *Session) spreads(call *policy.Call) bool {
	switch spec := call.Spec; {
	case spec == nil || spec.Spread == command.OneNode || !spec.Accepts(len(call.Words)) || s.confined():
		return false
	case spec.Spread >= command.AllSame:
		return true
	case spec.Spread == command.SplitPairs && (!s.hub.SplitMSET || len(call.Words)%2 == 0):
		return false
	}
	keys := s.hub.keysOf(call.Spec, call.Words)
	first := route.Slot(call.Words[keys[0]])
	return slices.ContainsFunc(keys[1:], func(key int32) bool { return route.Slot(call.Words[key]) != first })
}

var combiners = map[command.Spread]func([]resp.Reply) []byte{
	command.SplitSum:   sum,
	command.SplitPairs: firstReply,
	command.AllSame:    firstReply,
	command.AllSum:     sum,
	command.AllAnd:     least,
	command.AllConcat:  concatenate,
	command.AllAny:     anyAnswer,
}

// spread sends a call in parts. It returns false if the call must wait.
func (s *Session) spread(call *policy.Call, raw []byte) bool {
	if !s.idle() {
		return false
	}
	if !s.proved {
		return s.challenge()
	}
	s.adoptRoutes()
	s.sharing = false
	switch primaries := s.cluster.routes.Primaries; {
	case len(primaries) == 0:
		s.answerError("CLUSTERDOWN keybound knows no primary")
	case call.Spec.Spread < command.AllSame:
		return s.split(call)
	case call.Spec.Spread == command.AllScan:
		s.scan(call)
	default:
		sl := s.oweGathered(combiners[call.Spec.Spread])
		sl.gather.tolerant = call.Spec.Spread == command.AllAny
		for _, addr := range primaries {
			link := s.ownLink(addr).Link
			if call.Spec.Flags&command.Writes != 0 {
				s.noteWrite(link)
			}
			sl.part().send(link, raw)
		}
	}
	return true
}

// split sends one command for each slot that the call's keys lie in.
func (s *Session) split(call *policy.Call) bool {
	h, width := s.hub, 1
	if call.Spec.Spread == command.SplitPairs {
		width = 2
	}
	var unit policy.Unit
	// order holds, for each key, the part that has it.
	var order []int
	parts := map[int]int{}
	for key := 1; key < len(call.Words); key += width {
		slot := route.Slot(call.Words[key])
		part, found := parts[slot]
		if !found {
			part, parts[slot] = len(unit.Calls), len(unit.Calls)
			unit.Calls = append(unit.Calls, policy.Call{Spec: call.Spec, Words: [][]byte{call.Words[0]}, DB: call.DB})
		}
		unit.Calls[part].Words = append(unit.Calls[part].Words, call.Words[key:key+width]...)
		order = append(order, part)
	}
	h.policy.Decide(&unit, h.wallTime())
	if !s.planAll(unit.Calls, repair.Situation{Watching: true}, h.policy) {
		return false
	}

	combine := combiners[call.Spec.Spread]
	if call.Spec.Spread == command.SplitArray {
		combine = func(replies []resp.Reply) []byte { return interleave(replies, order) }
	}
	sl := s.oweGathered(combine)
	for i := range unit.Calls {
		one, planned := &unit.Calls[i], &h.run.planned[i]
		part, raw := sl.part(), resp.AppendCommand(nil, one.Words)
		part.at = s.locate(one.Spec, one.Words)
		part.at.caching = s.cluster.caching
		link := s.ownLink(s.ownerOf(part.at.slot)).Link
		if len(one.Verdicts) > 0 {
			s.noteWrite(link)
			part.kind = writing
			part.prepare(one, raw, planned.plan, &planned.at, h.policy)
			raw = h.compile(one, raw, planned.plan, &planned.at)
		}
		part.send(link, raw)
	}
	s.cluster.caching = nil
	return true
}

// scan walks the primaries in the order of their first slots. The low bits of
// the client's cursor are the first slot of the node that it has reached.
func (s *Session) scan(call *policy.Call) {
	routes := s.cluster.routes
	slots := uint64(len(routes.Owner))
	cursor, err := strconv.ParseUint(string(call.Words[1]), 10, 64)
	if err != nil {
		s.answerError("ERR invalid cursor")
		return
	}
	first, next := int(cursor%slots), 0
	for seen := map[uint16]bool{route.NoOwner: true}; next < len(routes.Owner); next++ {
		if next > first && !seen[routes.Owner[next]] {
			break
		}
		seen[routes.Owner[next]] = true
	}
	words := slices.Clone(call.Words)
	words[1] = strconv.AppendUint(nil, cursor/slots, 10)
	sl := s.oweGathered(func(replies []resp.Reply) []byte {
		page := replies[0].Elements()
		cursor, _ := strconv.ParseUint(string(page[0].Body()), 10, 64)
		if cursor *= slots; cursor == 0 {
			cursor = uint64(next) % slots
		} else {
			cursor += uint64(first)
		}
		return append(redcon.AppendBulkString(redcon.AppendArray(nil, 2), strconv.FormatUint(cursor, 10)), page[1]...)
	})
	sl.part().send(s.ownLink(s.ownerOf(first)).Link, resp.AppendCommand(nil, words))
}

func firstReply(replies []resp.Reply) []byte { return replies[0] }

func anyAnswer(replies []resp.Reply) []byte {
	return replies[max(slices.IndexFunc(replies, func(r resp.Reply) bool { return !r.Failed() && !r.IsNull() }), 0)]
}

func concatenate(replies []resp.Reply) []byte {
	total := 0
	for _, reply := range replies {
		total += int(reply.Number())
	}
	out := redcon.AppendArray(nil, total)
	for _, reply := range replies {
		out = append(out, reply[len(resp.Head(reply)):]...)
	}
	return out
}

// interleave puts the elements of the parts back in the order of the keys.
func interleave(replies []resp.Reply, order []int) []byte {
	elements := make([][]resp.Reply, len(replies))
	for i, reply := range replies {
		elements[i] = reply.Elements()
	}
	out := redcon.AppendArray(nil, len(order))
	for _, part := range order {
		out, elements[part] = append(out, elements[part][0]...), elements[part][1:]
	}
	return out
}
