// Package repair turns what the policy intends into commands, given what the
// server and the client's user can do.
package repair

import (
	"time"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// Way is how a write and its repair reach Redis.
type Way uint8

// The ways, from the cheapest.
const (
	// Native sends the write alone, perhaps with another expiry.
	Native Way = iota
	// Wrapped sends one script that runs the write, then the repair if the write applied.
	Wrapped
	// Guarded sends the write and a guard script in one transaction. It is for writes
	// that can fail only on the key's type, and that Lua cannot carry, or only slowly.
	Guarded
	// Behind sends the repair once the write has answered.
	Behind
)

// Situation is what a plan depends on besides the command.
type Situation struct {
	Rights        Rights
	InTransaction bool
	// Watching rules out a transaction of keybound's own, which would end the WATCH.
	Watching bool
	// Pinned says that Redis may track what the client reads, which a guard does.
	Pinned bool
	// Added is the TTL that keybound has just added to the key whose TTL the command reads.
	Added Window
	Now   time.Time
}

// Window tells a TTL that keybound added from one set since: it is still
// between Low and High. Left is what remains of it. The zero Window is no TTL.
type Window struct{ Low, Left, High time.Duration }

// Plan is how one command is sent.
type Plan struct {
	Way  Way
	Late observe.Lateness
	// Inline is the repair that the write's own words carry.
	Inline Did

	// expiry is the number for a PX that is appended, or for the writer's own expiry.
	expiry int64
}

// Choose picks the cheapest way that keeps the write's reply, and lands the repair with it.
func Choose(call *policy.Call, at *Situation) (plan Plan) {
	if len(call.Verdicts) == 1 {
		plan.Inline, plan.expiry = inline(&call.Verdicts[0], at.Now)
	}
	alters := at.Added != Window{}
	sure, roomy := !alters, true
	for i := range call.Verdicts {
		v := &call.Verdicts[i]
		if plan.Inline != 0 {
			rest := *v
			rest.Intent = plan.Remaining(v)
			v = &rest
		}
		if v.Alters() {
			alters, sure, roomy = true, sure && v.Sure && v.Carry == 0, roomy && v.Room.Kind == 0
		}
		if v.Suspect != 0 && v.Mode != policy.Audit && v.Rule != nil && v.Rule.Deferred {
			plan.Late = observe.Deferred
		}
	}
	guardable := sure && at.Rights&mayType != 0 && (at.InTransaction || (!at.Watching && at.Rights&mayTransact != 0))
	switch {
	case !alters:
	case call.Verdicts[0].Op == command.Script:
		plan.Way, plan.Late = Behind, observe.AfterScript
	case call.Spec.Flags&command.NoScript != 0 || call.Spec.Blocks(call.Words):
		plan.Way, plan.Late = Behind, observe.BlockingMove
	case !at.Rights.Suffice(call.Spec):
		plan.Way, plan.Late = Behind, observe.NoRights
	case guardable && roomy && !at.Pinned && heavy(call):
		plan.Way = Guarded
	case len(call.Words) <= command.ManyWords && call.Spec.Reply != command.Inexact:
		plan.Way = Wrapped
	case guardable:
		plan.Way = Guarded
	default:
		plan.Way, plan.Late = Behind, observe.Unwrappable
	}
	return plan
}

// heavyBytes for each key cost Redis more in Lua, which copies and hashes them, than a guard does.
const heavyBytes = 4 << 10

func heavy(call *policy.Call) bool {
	size := 0
	for _, word := range call.Words {
		size += len(word)
	}
	return size >= heavyBytes*len(call.Verdicts)
}

// Scripted reports whether a script lands the repair with the write.
func (p Plan) Scripted() bool { return p.Way == Wrapped || p.Way == Guarded }

// NeedsRights reports whether a plan made for AllRights would change without them.
func (p Plan) NeedsRights() bool {
	return p.Scripted() || p.Late == observe.Unwrappable
}

// inline finds the repair that the write can carry in its own words.
func inline(v *policy.Verdict, now time.Time) (Did, int64) {
	if v.TakesPX && v.TTL == command.Clears && v.Intent.AddTTL > 0 {
		return AddedTTL, v.Intent.AddTTL.Milliseconds()
	}
	limit, unit := v.Intent.LimitTTL, time.Second
	if limit == 0 || v.WriterTTL == 0 {
		return 0, 0
	}
	if v.Expiry.Millis {
		unit = time.Millisecond
	}
	// A script does better where the server's clock or the key's TTL comes into it,
	// but cannot limit single fields.
	if !v.Fields && (v.Expiry.Absolute || v.Expiry.If != 0 || limit%unit != 0) {
		return 0, 0
	}
	if v.Expiry.Absolute {
		limit += time.Duration(now.UnixNano())
	}
	return LimitedTTL, max(int64(limit/unit), 1)
}

// Remaining is the part of the verdict's intent that the write does not carry itself.
func (p Plan) Remaining(v *policy.Verdict) policy.Intent {
	intent := v.Intent
	switch p.Inline {
	case AddedTTL:
		intent.AddTTL = 0
	case LimitedTTL:
		intent.LimitTTL = 0
	}
	return intent
}

// AppendWrite appends the write alone, with the repair that it carries.
func (p Plan) AppendWrite(dst []byte, call *policy.Call) []byte {
	return p.appendWords(redcon.AppendArray(dst, p.words(call)), call, 0)
}

func (p Plan) words(call *policy.Call) int {
	if p.Inline == AddedTTL {
		return len(call.Words) + 2
	}
	return len(call.Words)
}

func (p Plan) appendWords(dst []byte, call *policy.Call, from int) []byte {
	for i, word := range call.Words[from:] {
		if p.Inline == LimitedTTL && int32(from+i) == call.Verdicts[0].Expiry.Word {
			dst = appendNumber(dst, p.expiry)
		} else {
			dst = redcon.AppendBulk(dst, word)
		}
	}
	if p.Inline == AddedTTL {
		dst = appendNumber(append(dst, "$2\r\nPX\r\n"...), p.expiry)
	}
	return dst
}
