package session

import (
	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/upstream"
)

// writeReply is how far a write's reply has been read, and what it said.
type writeReply struct {
	stage stage
	// dids counts the Did bits that a script has still to give.
	dids int
	// retype is the type that a number lost in Lua.
	retype byte

	failed, null bool
	number       int64
	// behind counts the commands in flight that follow the write.
	behind int
	told   bool
}

type stage uint8

const (
	atStart stage = iota
	atScriptHead
	atDids
	atReply
	// atResend follows an error that the plain write will not get.
	atResend
	atEnd
)

func (sl *slot) beginWrite(head resp.Reply) upstream.Extent {
	w := &sl.write
	switch {
	case w.stage == atDids:
		w.notes[len(w.notes)-w.dids].did = repair.Did(head.Number())
		sl.sink = toNowhere
		return upstream.Whole
	case w.stage != atStart || w.plan.Way != repair.Wrapped:
	case head[0] == resp.Array:
		w.stage, w.dids, sl.sink = atScriptHead, max(int(head.Number())-1, 1), toNowhere
		return upstream.HeadOnly
	case repair.Forbidden(head) && sl.mayResend():
		w.stage, sl.sink = atResend, toNowhere
		return upstream.Whole
	}
	w.stage, w.failed, w.null = atReply, head.Failed(), head.IsNull()
	if head[0] == resp.Integer {
		w.number = head.Number()
	}
	if w.plan.Way == repair.Wrapped {
		if w.retype = repair.NumberType(w.spec, head, sl.s.login.RESP3); w.retype != 0 {
			sl.sink = toSlot
		}
	}
	if w.plan.Way == repair.Behind && w.behind == 0 {
		sl.repairBehind()
	}
	return upstream.Whole
}

func (sl *slot) endWrite() (done bool) {
	w := &sl.write
	switch w.stage {
	case atScriptHead:
		w.stage = atDids
		return false
	case atDids:
		if w.dids--; w.dids == 0 {
			w.stage = atReply
		}
		last := &w.notes[len(w.notes)-1]
		if last.did != repair.NoRoom {
			return false
		}
		sl.emit(redcon.AppendError(nil, policy.Refusal{Kind: last.Room.Kind, Rule: last.Rule}.Error()))
	case atResend:
		sl.resend()
		return true
	default:
		if w.retype != 0 {
			sl.emit(append(append([]byte{w.retype}, resp.Reply(sl.got).Body()...), "\r\n"...))
		}
	}
	if w.stage = atEnd; w.behind == 0 {
		sl.tell()
	}
	if sl.frames--; sl.frames > 0 {
		w.answered, w.writeReply = w.answered+1, writeReply{}
		return false
	}
	sl.complete()
	return true
}

// mayResend reports whether the plain write can follow its script, which the user
// has lost the right to run, without overtaking a later command.
func (sl *slot) mayResend() bool {
	sl.s.hub.rights.forget()
	if len(sl.write.plain.Bytes()) == 0 || sl.link.Dead() {
		return false
	}
	// Later scripts will be turned away too, and are then sent again in their order.
	for later := sl.next; later != nil; later = later.next {
		if len(later.write.plain.Bytes()) == 0 {
			return false
		}
	}
	return true
}

func (sl *slot) resend() {
	s, w := sl.s, &sl.write
	w.stage, w.plan.Way, w.plan.Late, w.lifted = atStart, repair.Behind, observe.NoRights, 0
	s.barrier = true
	sl.send(sl.link, w.plain.Bytes())
}

// applied reports whether the reply shows that the effect took place.
func (w *write) applied(n *note) bool {
	switch {
	case w.failed || n.did == repair.NoRoom:
		return false
	case n.Op == command.Persist:
		// It answers 0 if it met only a TTL that keybound had added, and is meant all the same.
		return true
	case n.Applied == command.NotNull:
		return !w.null
	case n.Applied == command.Null:
		return w.null
	case n.Applied == command.Positive:
		return w.number > 0
	}
	return true
}
