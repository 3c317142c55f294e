package policy

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/keybound/keybound/internal/command"
)

// Intent is what a key needs once a write has applied. It says nothing of the
// commands that bring it about. The zero Intent needs nothing.
type Intent struct {
	// AddTTL is the TTL that the key gets if it has none.
	AddTTL time.Duration
	// RenewTTL is the TTL that a shorter one is raised to.
	RenewTTL time.Duration
	// LimitTTL is the TTL that a longer one is lowered to.
	LimitTTL time.Duration
	// TrimTo is the number of elements to keep, at the Newest end.
	TrimTo int64
	Newest command.End
	// Type is the type that the key must have for any of this to apply.
	Type command.Type
}

// Empty reports whether the key needs nothing.
func (i *Intent) Empty() bool { return i.AddTTL|i.RenewTTL|i.LimitTTL == 0 && i.TrimTo == 0 }

// Needs is what the rule asks of a key that may have no TTL and too many
// elements, whatever the mode. holds is the key's type and pushed the end that a
// push used, as far as they are known.
func (r *Rule) Needs(holds command.Type, pushed command.End) (intent Intent) {
	if r.Lifetime == Added && !r.Ignore.Has(MissingTTL) {
		intent.AddTTL = r.jittered()
	}
	r.trim(&intent, holds, pushed)
	return intent
}

func (r *Rule) trim(intent *Intent, holds command.Type, pushed command.End) {
	if r.Cap == 0 || r.Overflow != TrimOverflow || r.Ignore.Has(OverCap) {
		return
	}
	if r.Type != "" && r.Type != holds.String() {
		holds = command.ParseType(r.Type)
	}
	switch intent.Type = holds; holds {
	case command.List:
		intent.Newest = cmp.Or(r.Newest, pushed)
	case command.ZSet, command.Stream:
		intent.Newest = command.Tail
	}
	// Where the old end is unknown, a trim could drop the newest elements.
	if intent.Newest != command.NoEnd {
		intent.TrimTo = r.Cap
	}
}

// LongestAdded is the longest TTL that the rule adds.
func (r *Rule) LongestAdded() time.Duration { return r.spread(1) }

func (r *Rule) jittered() time.Duration {
	if r.Jitter == 0 {
		return r.TTL
	}
	return r.spread(2*rand.Float64() - 1)
}

// spread moves the rule's TTL by a share of its jitter, within the rule's own bounds.
func (r *Rule) spread(share float64) time.Duration {
	by := min(time.Duration(share*r.Jitter*float64(r.TTL)), math.MaxInt64-r.TTL)
	ttl := max((r.TTL + by).Truncate(time.Millisecond), r.MinTTL, time.Millisecond)
	return lower(ttl, r.MaxTTL)
}

// Allowed is the longest TTL that on_value allows a string, or 0 for any.
func (r *Rule) Allowed(value []byte) (limit time.Duration) {
	for _, on := range r.OnValue {
		if bytes.Contains(value, on.Contains) {
			limit = lower(limit, on.TTL)
		}
	}
	return limit
}

// lower is the lower of two limits, of which 0 is none.
func lower(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
