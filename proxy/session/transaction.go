package session

import (
	"bytes"
	"slices"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

var (
	multiCommand   = resp.Encode("MULTI")
	execCommand    = resp.Encode("EXEC")
	discardCommand = resp.Encode("DISCARD")
	unwatchCommand = resp.Encode("UNWATCH")
	// abortCommand ends a transaction whatever the user's rights: an EXEC that is refused discards it.
	abortCommand = resp.Encode("EXEC", "")
	// failingCommand is refused when it is queued, which dooms its transaction.
	failingCommand = resp.Encode("ECHO")
	replyQueued    = resp.Reply("+QUEUED\r\n")
)

// maxQueued bounds a transaction, each of whose commands takes about 1 KiB here.
const maxQueued = 1_000_000

// transaction is a MULTI whose client waits for each command's reply. One that
// arrives whole never becomes this.
//
// Its commands stream to Redis as they come, until one may have to be altered.
// The policy decides that on the whole transaction, so keybound then takes back
// what it sent, and holds all until EXEC. To give each command the answer that
// Redis would (QUEUED, NOPERM, OOM), it rehearses it: MULTI, the command, DISCARD.
type transaction struct {
	policy   *policy.Policy
	streamed bool
	calls    []policy.Call
	raws     [][]byte
	bytes    int
	// db is the database of the next command.
	db int
	// failed says that the client got an error for a command, so that EXEC must abort.
	failed bool
	// searched says that the input at hand has been searched for the EXEC.
	searched bool
	discard  []byte
}

// transact deals with the run's command, which is MULTI or lies within one, and
// perhaps with those that follow in input. It returns how many it sent.
func (s *Session) transact(input []byte) int {
	r := &s.hub.run
	if s.findExec(input) {
		switch s.sendWhole() {
		case sentOff:
			return len(r.Calls)
		case mustWait:
			return 0
		}
	}
	r.truncate(1)
	call, raw := &r.Calls[0], r.raws[0]
	var sent bool
	switch kind := role(call); {
	case s.tx == nil:
		sent = s.beginTransaction(call, raw)
	case kind == command.Exec:
		sent = s.execHeld(raw)
	case kind == command.Discard || endsAbruptly(call):
		sent = s.abandon(call, raw)
	default:
		sent = s.queueCommand(call, raw)
	}
	if !sent {
		return 0
	}
	s.hub.count(call.Spec)
	return 1
}

// endsAbruptly reports whether Redis runs the call at once and drops the transaction.
func endsAbruptly(call *policy.Call) bool {
	kind := role(call)
	return kind == command.Quit || kind == command.Reset || (kind != command.Exec && call.Spec != nil && call.Spec.Role == command.Exec && !hidesNUL(call))
}

// queues reports whether the call simply joins a transaction.
func (s *Session) queues(call *policy.Call) bool {
	kind := role(call)
	return kind != command.Multi && kind != command.Watch && kind != command.Discard && kind != command.Exec &&
		!endsAbruptly(call) && s.unfitForTransaction(call) == ""
}

// unfitForTransaction is keybound's own error for a queued command, if it has one.
func (s *Session) unfitForTransaction(call *policy.Call) string {
	if spec := call.Spec; s.cluster != nil && spec != nil && (spec.Spread >= command.AllSame || spec.Role == command.Topology) {
		return "ERR " + spec.Name + " concerns the whole cluster, so it cannot be part of a transaction"
	}
	return objection(call)
}

// findExec extends the run to the transaction's EXEC, if that has arrived.
func (s *Session) findExec(input []byte) (found bool) {
	first := &s.hub.run.Calls[0]
	if tx := s.tx; s.repliesOff || s.skipReply || (tx != nil && (tx.streamed || tx.searched || !s.queues(first))) {
		return false
	}
	s.extend(input, func(call *policy.Call, _ []byte) (take, more bool) {
		found = role(call) == command.Exec
		return found || s.queues(call), !found && len(s.hub.run.Calls) < maxQueued
	})
	if s.tx != nil {
		s.tx.searched = true
	}
	return found
}

// sendWhole sends the transaction that the run completes.
func (s *Session) sendWhole() outcome {
	r := &s.hub.run
	calls, raws := r.Calls[:len(r.Calls)-1], r.raws[:len(r.Calls)-1]
	var result outcome
	switch tx := s.tx; {
	case tx == nil:
		result, _ = s.execute(s.hub.policy, calls[1:], raws[1:], 0)
	case !s.idle():
		return mustWait
	case tx.failed:
		return oneByOne
	default:
		result, _ = s.execute(tx.policy, slices.Concat(tx.calls, calls), slices.Concat(tx.raws, raws), 1+len(tx.calls))
	}
	if result == sentOff {
		for i := range r.Calls {
			s.hub.count(r.Calls[i].Spec)
		}
	}
	return result
}

func (s *Session) queueCommand(call *policy.Call, raw []byte) bool {
	r, tx := &s.hub.run, s.tx
	call.DB, r.Transaction = tx.db, true
	tx.policy.Decide(&r.Unit, s.hub.wallTime())
	if tx.streamed && tx.policy.Mode != policy.Audit && mayBeAltered(call) {
		if s.idle() {
			s.takeBack(tx, s.path(0, false), s.ask(func(resp.Reply) {}))
		}
		return false
	}
	if call.Refusal.OnSight() {
		tx.failed = true
		s.tellRefusal(call, call.Refusal, tx.policy)
		s.answerError(call.Refusal.Error())
		return true
	}
	if reason := s.unfitForTransaction(call); reason != "" {
		if !tx.streamed {
			tx.failed = true
			s.answerError(reason)
			return true
		}
		// Redis holds this transaction, and must fail it.
		raw = failingCommand
	}
	db, known := s.selected(call, tx.db, tx.policy)
	if !known {
		return false
	}
	link := s.rehearsalLink(tx)
	if link == nil {
		return false
	}
	if s.queues(call) {
		held := resp.Decode(bytes.Clone(raw))[0]
		tx.calls, tx.raws = append(tx.calls, policy.Call{Spec: call.Spec, Words: held.Words}), append(tx.raws, held.Raw)
		tx.db = db
		if tx.bytes += len(raw); tx.bytes > maxInputBytes || len(tx.calls) > maxQueued {
			s.answerError("ERR the transaction is too large for keybound")
			s.deaf = true
			return true
		}
	}
	if tx.streamed {
		s.oweQueued(role(call), nil).send(link, asSent(call, raw))
	} else {
		s.rehearse(link, raw, role(call))
	}
	return true
}

func mayBeAltered(call *policy.Call) bool {
	return call.Refusal.Kind != 0 || role(call) == command.Select ||
		slices.ContainsFunc(call.Verdicts, func(v policy.Verdict) bool { return v.Alters() || v.ReadsTTL() != 0 })
}

func (s *Session) execHeld(raw []byte) bool {
	tx := s.tx
	if !tx.streamed && !s.idle() {
		return false
	}
	if tx.failed && !tx.streamed {
		// Redis words the abort, since it may have a reason of its own, such as BUSY.
		link, _ := s.ownLinkFor(nil)
		if s.watch != nil {
			link = s.watch.link
		}
		s.tx, s.watch = nil, nil
		sl := s.owe(passing)
		link.Post(multiCommand)
		link.Post(failingCommand)
		sl.send(link, raw)
		return true
	}
	result, refusal := s.execute(tx.policy, tx.calls, tx.raws, 1+len(tx.calls))
	if result == oneByOne {
		s.dropTransaction()
		s.answerError(refusal)
	}
	return result != mustWait
}

// abandon ends the transaction by DISCARD, or by a command that Redis runs at once.
func (s *Session) abandon(call *policy.Call, raw []byte) bool {
	if !s.idle() {
		return false
	}
	if s.tx.streamed {
		sl := s.forward(call, raw, passing)
		if role(call) == command.Discard {
			s.onSuccess(sl, true, func() { s.tx, s.watch = nil, nil })
		} else {
			s.tx, s.watch = nil, nil
			s.track(sl, call)
		}
		return true
	}
	s.dropTransaction()
	if role(call) == command.Discard {
		s.answer(replyOK)
		return true
	}
	return s.send(call, raw)
}

// dropTransaction forgets a transaction that Redis never got, and ends its WATCH.
func (s *Session) dropTransaction() {
	if s.watch != nil && !s.watch.link.Dead() {
		s.ask(func(resp.Reply) {}).send(s.watch.link, unwatchCommand)
	}
	s.tx, s.watch = nil, nil
}
