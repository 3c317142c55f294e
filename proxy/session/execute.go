package session

import (
	"slices"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// outcome is what became of a whole transaction.
type outcome uint8

const (
	sentOff outcome = iota
	mustWait
	// oneByOne means that it was not sent. Its commands are answered singly, and EXEC with a refusal.
	oneByOne
)

type plannedCall struct {
	plan repair.Plan
	at   repair.Situation
}

// execute decides on a whole transaction and sends it. The client has had told
// of the replies that come before EXEC's.
func (s *Session) execute(p *policy.Policy, calls []policy.Call, raws [][]byte, told int) (_ outcome, refusal string) {
	h := s.hub
	if !s.proved && (p.Mode != policy.Audit || len(p.DenyCommands) > 0) {
		return oneByOne, "NOAUTH Authentication required."
	}
	db := s.login.DB
	for i := range calls {
		var known bool
		calls[i].DB = db
		if db, known = s.selected(&calls[i], db, p); !known {
			return mustWait, ""
		}
	}
	h.run.whole.Calls, h.run.whole.Transaction = calls, true
	p.Decide(&h.run.whole, h.wallTime())

	if s.tx != nil && s.tx.streamed {
		// Redis has these commands already. They passed when they came, whatever the clock says now.
		for i := range calls {
			calls[i].Refusal = policy.Refusal{}
			for j := range calls[i].Verdicts {
				calls[i].Verdicts[j].Intent = policy.Intent{}
			}
		}
	}

	refused, known := s.refusalOf(calls, told > len(calls), p)
	if !known {
		return mustWait, ""
	}
	if refused.Kind != 0 {
		return oneByOne, "EXECABORT Transaction discarded because of: " + refused.Error()
	}
	if s.watch != nil && s.watch.broken {
		return oneByOne, "EXECABORT Transaction discarded because a watched key moved to another node"
	}
	if !s.planAll(calls, repair.Situation{InTransaction: true}, p) {
		return mustWait, ""
	}

	link, at, crossed := s.transactionLink(calls, raws, told)
	if crossed {
		return oneByOne, crossSlot
	}
	if link == nil {
		return mustWait, ""
	}
	sl := s.owe(executing)
	sl.at, sl.link, sl.proves = at, link, !s.proved
	sl.exec = &exec{elements: make([]*slot, 0, len(calls)), told: told, db: db, watched: s.watch != nil}
	s.inFlight, sl.commands = s.inFlight+len(calls), sl.commands+len(calls)
	// MONITOR shows commands as their client spelled them.
	opening, closing := h.run.raws[0], h.run.raws[len(h.run.raws)-1]
	if told > 0 {
		opening = multiCommand
	}
	commands := h.transaction[:0]
	commands = append(commands, opening...)
	for i := range calls {
		commands = sl.addElement(commands, &calls[i], raws[i], &h.run.planned[i], p)
		s.noteSent(&calls[i], p)
	}
	if s.tx != nil && s.tx.streamed {
		commands, sl.exec.step = commands[:0], len(calls)+1
	}
	commands = append(commands, closing...)
	sl.send(link, commands)
	h.transaction = commands
	s.tx, s.watch = nil, nil
	return sentOff, ""
}

// refusalOf finds the first reason to refuse a transaction, and tells the observer if it is final.
func (s *Session) refusalOf(calls []policy.Call, final bool, p *policy.Policy) (refusal policy.Refusal, known bool) {
	if i := slices.IndexFunc(calls, func(c policy.Call) bool { return c.Refusal.Kind != 0 }); i >= 0 {
		if final {
			s.tellRefusal(&calls[i], calls[i].Refusal, p)
		}
		return calls[i].Refusal, true
	}
	// A script that found no room halfway through could not undo the writes before it.
	if refusal, known = s.checkRoom(calls, true); !known {
		return refusal, false
	}
	for i := range calls {
		for j := range calls[i].Verdicts {
			v := &calls[i].Verdicts[j]
			if final && refusal.Kind != 0 && v.Rule == refusal.Rule && v.Room.Kind == refusal.Kind {
				s.tellRefusal(&calls[i], refusal, p)
				return refusal, true
			}
			v.Room = policy.Room{}
		}
	}
	return refusal, true
}

// planAll plans calls that must be sent together, or reports that they must wait.
func (s *Session) planAll(calls []policy.Call, at repair.Situation, p *policy.Policy) bool {
	r := &s.hub.run
	r.planned = slices.Grow(r.planned[:0], len(calls))
	for i := range calls {
		planned := plannedCall{at: at}
		if len(calls[i].Verdicts) > 0 {
			var ready bool
			if planned.plan, ready = s.plan(&calls[i], &planned.at, p); !ready {
				return false
			}
		}
		r.planned = append(r.planned, planned)
	}
	return true
}

// transactionLink returns the link for a whole transaction, or nil if it must wait or has crossed slots.
func (s *Session) transactionLink(calls []policy.Call, raws [][]byte, told int) (_ *upstream.Link, _ place, crossed bool) {
	shareable, size := told == 0 && len(calls) <= s.earned, 0
	for i := range calls {
		size += len(raws[i])
		shareable = shareable && stateless(&calls[i]) && size <= bulkBytes
	}
	if s.cluster == nil {
		return s.path(0, shareable), place{}, false
	}
	return s.clusterTransactionLink(calls, shareable)
}

// addElement appends a call to a transaction, with the guards that it needs.
func (sl *slot) addElement(commands []byte, call *policy.Call, raw []byte, planned *plannedCall, p *policy.Policy) []byte {
	s := sl.s
	element := sl.newElement(passing)
	if call.Spec != nil && call.Spec.Flags&command.Writes != 0 {
		s.noteWrite(sl.link)
	}
	if len(call.Verdicts) == 0 {
		s.track(element, call)
		return append(commands, asSent(call, raw)...)
	}
	if planned.plan.Way == repair.Behind {
		// A PERSIST of keybound's own could abort the transaction.
		planned.at.Added = repair.Window{}
	} else if planned.at.Added != (repair.Window{}) {
		// An earlier command of this transaction may have settled the TTL.
		planned.at.Added = s.addedTo(call)
	}
	element.kind = writing
	element.prepare(call, raw, planned.plan, &planned.at, p)
	commands = append(commands, s.hub.compile(call, raw, planned.plan, &planned.at)...)
	if planned.plan.Way != repair.Guarded {
		return commands
	}
	w := &element.write
	for i := range w.notes {
		n := &w.notes[i]
		for _, step := range s.hub.compiler.Steps(w.spec, w.key(n.key), &n.Verdict, w.plan) {
			guard := sl.newElement(following)
			guard.mute, guard.then = true, element.afterwards(func(reply resp.Reply) { n.did |= step.Did(reply) })
			commands = append(commands, step.Command...)
		}
	}
	return commands
}

func (sl *slot) newElement(kind slotKind) *slot {
	element := sl.s.newSlot(kind)
	element.parent = sl
	sl.exec.elements = append(sl.exec.elements, element)
	return element
}

// sendGuarded sends one write and its guards as a transaction that the client knows nothing of.
func (s *Session) sendGuarded(link *upstream.Link, at place, call *policy.Call, raw []byte, plan repair.Plan) {
	sl := s.oweFor(call, executing, link)
	sl.at, sl.link, sl.exec = at, link, &exec{told: 2, db: call.DB, bare: true}
	// The transaction is put together where the write is kept, so that a large one is copied once.
	const guardBytes = 1 << 10
	plain := &sl.write.plain
	commands := append(plain.Room(len(raw)+guardBytes), multiCommand...)
	commands = append(sl.addElement(commands, call, raw, &plannedCall{plan: plan}, s.hub.policy), execCommand...)
	if plan.Inline == 0 {
		plain.Keep(commands[len(multiCommand):][:len(raw)])
	}
	sl.send(link, commands)
}

// unguard sends a guarded write again by itself, once Redis has turned its guard away.
func (sl *slot) unguard() {
	element, plain := sl.exec.elements[0], sl.write.plain
	sl.kind, sl.exec = writing, nil
	sl.write = element.write
	sl.write.plain, sl.write.writeReply = plain, writeReply{}
	sl.resend()
}
