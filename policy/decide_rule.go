package policy

import (
	"slices"

	"github.com/keybound/keybound/internal/command"
)

// judge holds one effect against the rule, as enforce mode would.
func (r *Rule) judge(call *Call, v *Verdict) {
	if r.Deny {
		if v.Op == command.Write {
			v.breaks(Denied)
		}
		return
	}
	switch v.Op {
	case command.Write:
		r.judgeType(v)
		r.judgeValues(call, v)
		r.judgeLifetime(v)
		r.judgeSize(v)
		r.judgeExpiry(v)
	case command.Script:
		r.judgeLifetime(v)
		r.judgeSize(v)
	case command.Expire:
		r.judgeExpiry(v)
		if !v.Fields && slices.ContainsFunc(r.OnValue, func(on OnValue) bool { return v.WriterTTL > on.TTL }) {
			v.Suspect |= TTLTooLong
			v.LimitByValue = !r.Ignore.Has(TTLTooLong)
		}
	case command.Persist:
		if r.Lifetime != Persistent {
			v.Suspect |= MissingTTL
			if !v.Fields {
				v.Refusable |= MissingTTL
			}
		}
	case command.Shrink:
		v.DeleteIfEmptied = r.DeleteWhenEmpty && call.Spec.Flags&command.EmptiesHash != 0
	}
}

func (v *Verdict) breaks(kind Kinds) {
	v.Broken |= kind
	v.Refusable |= kind
}

func (r *Rule) judgeType(v *Verdict) {
	switch {
	case r.Type == "":
	case v.Type == command.AnyType:
		v.Suspect |= WrongType
	case v.Type.String() != r.Type:
		v.breaks(WrongType)
	}
}

func (r *Rule) judgeValues(call *Call, v *Verdict) {
	if r.MaxValueBytes == 0 && len(r.OnValue) == 0 {
		return
	}
	longest := v.MinLength
	for i := v.Values.First; i < v.Values.Limit; i += v.Values.Step {
		longest = max(longest, int64(len(call.Words[i])))
		if v.Type == command.String {
			v.ValueTTL = lower(v.ValueTTL, r.Allowed(call.Words[i]))
		}
	}
	appends := v.Type == command.String && call.Spec.Reply == command.Length && v.MinLength == 0
	switch {
	case r.MaxValueBytes == 0:
	case longest > r.MaxValueBytes:
		v.breaks(ValueTooBig)
	case appends && longest > 0:
		v.Refusable |= ValueTooBig
		v.Room = Room{Kind: ValueTooBig, Limit: r.MaxValueBytes, Adds: longest}
	}
}

// judgeLifetime deals with a write that may leave its key without a TTL.
func (r *Rule) judgeLifetime(v *Verdict) {
	if r.Lifetime == Persistent || v.TTL == command.Sets {
		return
	}
	if !v.Fields {
		v.Suspect |= MissingTTL
	}
	if r.Lifetime == Required {
		// Only a write that replaces a string is sure to leave none.
		if v.Op == command.Write && v.TTL == command.Clears && v.Type == command.String && v.Values != (command.Span{}) {
			v.Refusable |= MissingTTL
		}
		return
	}
	if r.Deferred || r.Ignore.Has(MissingTTL) {
		return
	}
	ttl := r.jittered()
	if !v.Fields {
		v.Intent.AddTTL = ttl
	}
	// Nobody knows whether a script wrote its key, so it renews nothing.
	if r.Sliding && v.Op == command.Write && (v.TTL == command.Keeps || v.Fields) {
		v.Intent.RenewTTL = ttl
	}
}

func (r *Rule) judgeSize(v *Verdict) {
	grows := (v.Adds != 0 && v.Type != command.String) || v.Op == command.Script
	if r.Cap == 0 || !grows || v.Broken.Has(WrongType) || r.bounds(v.Keep) {
		return
	}
	v.Suspect |= OverCap
	if r.Overflow == RejectOverflow && v.Adds > 0 && v.Type.SizeCommand() != "" {
		v.Refusable |= OverCap
		v.Room = Room{Kind: OverCap, Limit: r.Cap, Adds: int64(v.Adds)}
	}
	if !r.Deferred {
		r.trim(&v.Intent, v.Type, v.End)
	}
}

// bounds reports whether the application's own trim keeps within the cap.
func (r *Rule) bounds(keep command.Keep) bool { return keep.Counted && keep.Count <= r.Cap }

// judgeExpiry holds the TTL that the key is to get against the rule's bounds.
func (r *Rule) judgeExpiry(v *Verdict) {
	if v.WriterTTL < 0 {
		return
	}
	limit := v.ValueTTL
	switch {
	case v.WriterTTL == 0 && limit == 0:
		return
	case v.WriterTTL == 0:
		v.Suspect |= TTLTooLong
	case limit > 0 && v.WriterTTL > limit:
		v.Broken |= TTLTooLong
	case r.MaxTTL > 0 && v.WriterTTL > r.MaxTTL && r.Clamp:
		v.Broken |= TTLTooLong
		limit = r.MaxTTL
	case r.MaxTTL > 0 && v.WriterTTL > r.MaxTTL:
		v.breaks(TTLTooLong)
		return
	case v.WriterTTL < r.MinTTL && !v.Fields && limit == 0:
		v.breaks(TTLTooShort)
		return
	default:
		return
	}
	if r.Ignore.Has(TTLTooLong) {
		return
	}
	limit = lower(limit, r.MaxTTL)
	v.Intent.AddTTL, v.Intent.RenewTTL = min(v.Intent.AddTTL, limit), min(v.Intent.RenewTTL, limit)
	if v.WriterTTL == 0 && v.TTL == command.Clears {
		v.Intent.AddTTL = lower(v.Intent.AddTTL, limit)
	} else {
		v.Intent.LimitTTL = limit
	}
}
