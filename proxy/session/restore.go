package session

import (
	"bytes"
	"time"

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
	sl.complete()
	return true
}

// mayResend reports whether the plain write can follow its script, which the user
// has lost the right to run, without overtaking a later command.
func (sl *slot) mayResend() bool {
	sl.s.hub.rights.forget()
	if len(sl.write.plain) == 0 || sl.link.Dead() {
		return false
	}
	// Later scripts will be turned away too, and are then sent again in their order.
	for later := sl.next; later != nil; later = later.next {
		if len(later.write.plain) == 0 {
			return false
		}
	}
	return true
}

func (sl *slot) resend() {
	s, w := sl.s, &sl.write
	w.stage, w.plan.Way, w.plan.Late, w.lifted = atStart, repair.Behind, observe.NoRights, 0
	s.barrier = true
	sl.send(sl.link, w.plain)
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

// tell gives the observer the write's events.
func (sl *slot) tell() {
	s, w := sl.s, &sl.write
	if w.told {
		return
	}
	if w.told = true; w.failed {
		if w.taken != (addedTTL{}) {
			s.hub.added.put(w.takenFrom, w.taken)
		}
		return
	}
	for i := range w.notes {
		n := &w.notes[i]
		event := s.event(w.policy, w.spec, &n.Verdict, w.key(n.key))
		event.Applied, event.Late = w.applied(n), w.plan.Late
		if w.spec.Reply == command.Length && n.Op == command.Write {
			event.Size = max(w.number, 0)
			event.Broken |= n.BrokenBySize(event.Size)
		}
		switch {
		case n.did == repair.NoRoom:
			event.Broken, event.Suspect, event.Refused = n.Room.Kind, 0, n.Room.Kind
		case event.Applied:
			n.did |= w.plan.Inline
			if repair.TellsLength(w.spec, &n.Verdict) {
				n.settleTrim(event.Size, w.plan.Way)
			}
			event.Repaired = n.did.Kinds()
			event.Broken |= event.Repaired & policy.TTLTooLong &^ event.Suspect
		default:
			event.Suspect = 0
		}
		if n.did&repair.AddedTTL != 0 {
			event.AddedTTL = n.Intent.AddTTL
		}
		sl.trackAdded(n, event.Applied)
		s.hub.tell(&event)
	}
}

// settleTrim goes by the length that a push answered, since LTRIM does not say whether it dropped anything.
func (n *note) settleTrim(length int64, way repair.Way) {
	switch {
	case n.Intent.TrimTo == 0 || length <= n.Intent.TrimTo:
		n.did &^= repair.Trimmed
	case way == repair.Wrapped && n.did&repair.Untrimmed == 0:
		n.did |= repair.Trimmed
	}
}

// trackAdded keeps the table of added TTLs true after a write.
func (sl *slot) trackAdded(n *note, applied bool) {
	w, added := &sl.write, &sl.s.hub.added
	if w.policy.Mode == policy.Audit {
		return
	}
	if n.did&repair.Carried != 0 {
		added.remember(policy.KeyHash(w.db, w.key(w.source)), w.sentAt, n.Carry, 0, w.policy.Grace)
	}
	switch {
	case n.did&repair.AddedTTL != 0:
		var renewed time.Duration
		if n.Rule.Sliding {
			renewed = n.Rule.LongestAdded()
		}
		added.remember(policy.KeyHash(n.Database, w.key(n.key)), w.sentAt, n.Intent.AddTTL, renewed, n.Rule.Grace)
	case n.TTL == command.Clears && n.Intent.AddTTL > 0:
		// Either the write lost, or it named the key twice and the TTL is noted already.
	case len(w.notes) == 2 && w.notes[0].Database == w.notes[1].Database && w.notes[1].TTL == command.Inherits &&
		bytes.Equal(w.key(w.notes[0].key), w.key(w.notes[1].key)):
		// A key that is renamed to itself keeps its TTL.
	case applied && n.Rule != nil && n.ReplacesTTL() && added.any():
		added.forget(policy.KeyHash(n.Database, w.key(n.key)))
	}
}
