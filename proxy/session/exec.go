package session

import (
	"bytes"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/upstream"
)

// exec reads the replies to a transaction: MULTI's, one for each command that
// is queued, and EXEC's, whose elements are read like replies of their own.
type exec struct {
	// elements has a slot for each queued command. The muted ones are keybound's.
	elements []*slot
	// told is how many of the replies before EXEC's the client has had already.
	told int
	// bare says that the client sent one command, and knows of no transaction.
	bare    bool
	watched bool
	// db is the connection's database once the transaction has run.
	db int

	// step counts the replies read; shown, those of them that are the client's.
	step, shown int
	// opened says that EXEC's array has begun; read counts its elements.
	opened  bool
	read    int
	reading *slot
	// holding keeps the reply back until the guards have said which TTLs they added.
	holding bool
	// loose says that MULTI failed, so that each command runs and answers at once.
	loose bool
	// queued holds the client's replies while a redirect could still void them.
	queued []byte
	// reason is the first error that the client did not see; erred says that it saw one.
	reason []byte
	erred  bool
}

// awaited is the element that the next frame would answer.
func (x *exec) awaited() *slot {
	switch {
	case x.opened && x.read < len(x.elements):
		return x.elements[x.read]
	case x.loose && x.step <= len(x.elements):
		return x.elements[x.step-1]
	}
	return nil
}

func (sl *slot) beginExec(head resp.Reply) upstream.Extent {
	x := sl.exec
	if x.reading = x.awaited(); x.reading != nil {
		x.reading.mute = x.reading.mute || (x.loose && x.told > 0 && !x.bare)
		return x.reading.Begin(head)
	}
	sl.sink = toSlot
	if x.step > len(x.elements) && head[0] == resp.Array && head.Number() == int64(len(x.elements)) {
		return upstream.HeadOnly
	}
	return upstream.Whole
}

func (sl *slot) endExec() (done bool) {
	x := sl.exec
	switch reply := resp.Reply(sl.got); {
	case x.reading != nil:
		if x.reading.End() {
			if x.opened {
				x.read++
			} else {
				x.step++
			}
		}
		x.reading = nil
	case x.step <= len(x.elements):
		sl.takeQueued(reply)
	case sl.at.routed && (sl.detour.pending || sl.redirected(reply)):
		return sl.redirectExec()
	case reply[0] == resp.Array && len(resp.Head(reply)) == len(reply) && !reply.IsNull():
		sl.openExec()
	case x.bare && !x.loose && repair.Forbidden(x.outcome(reply)) && sl.mayResend() && (x.reason != nil || sl.next == nil):
		// If only EXEC was refused, later scripts may have run.
		sl.unguard()
		return true
	default:
		sl.emit(x.queued)
		sl.emit(x.outcome(reply))
		x.abort()
		done = true
	}
	if done = done || (x.opened && x.read == len(x.elements)); done {
		if x.holding {
			sl.holds--
		}
		sl.complete()
	}
	return done
}

// takeQueued takes the reply to MULTI or to a queued command.
func (sl *slot) takeQueued(reply resp.Reply) {
	x := sl.exec
	if sl.at.routed && sl.redirected(reply) {
		reply = replyQueued
	}
	x.loose = x.loose || (x.step == 0 && reply.Failed())
	clients := x.step == 0 || !x.elements[x.step-1].mute
	switch {
	case clients && x.shown >= x.told:
		x.queued, x.erred = append(x.queued, reply...), x.erred || reply.Failed()
	case reply.Failed() && x.reason == nil:
		x.reason = bytes.Clone(reply)
	}
	if x.step++; clients {
		x.shown++
	}
	if !sl.at.routed || x.loose {
		sl.emit(x.queued)
		x.queued = x.queued[:0]
	}
}

func (sl *slot) openExec() {
	x := sl.exec
	x.opened = true
	sl.emit(x.queued)
	visible := 0
	for _, element := range x.elements {
		if !element.mute {
			visible++
		}
	}
	if x.holding = visible < len(x.elements); x.holding {
		sl.holds++
	}
	if !x.bare {
		sl.got = redcon.AppendArray(sl.got[:0], visible)
		sl.emit(sl.got)
	}
}

// abort fails the writes of a transaction that did not run.
func (x *exec) abort() {
	for _, element := range x.elements {
		if element.kind == writing && !element.done {
			element.write.failed = true
			element.tell()
		}
	}
}

// outcome is the client's reply to an EXEC that ran nothing.
func (x *exec) outcome(reply resp.Reply) resp.Reply {
	const because = "-EXECABORT Transaction discarded because of: "
	switch {
	case x.bare && x.loose:
		return nil
	case x.bare && x.reason != nil:
		return x.reason
	case x.bare && reply.Is(because):
		return append([]byte{resp.Error}, reply[len(because):]...)
	case x.reason != nil && !x.erred && reply.Is("-EXECABORT"):
		// The command was fine when it was rehearsed. Redis words such a change in the same way.
		return append([]byte(because), x.reason[1:]...)
	}
	return reply
}

// redirectExec sends a transaction that was turned away whole to another node.
func (sl *slot) redirectExec() (done bool) {
	x := sl.exec
	if !x.watched {
		*x = exec{elements: x.elements, told: x.told, db: x.db, bare: x.bare}
		sl.s.takeDetour(sl)
		return true
	}
	// The WATCH stayed behind, so nobody can vouch for its keys: they count as changed.
	x.abort()
	sl.emit(x.queued)
	if sl.s.login.RESP3 {
		sl.emit([]byte("_\r\n"))
	} else {
		sl.emit([]byte("*-1\r\n"))
	}
	sl.complete()
	return true
}
