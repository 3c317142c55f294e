package policy

import "time"

// StreamSlack is the most entries that "MAXLEN ~" leaves past its bound, under
// Redis's default stream-node-max-entries.
const StreamSlack = 99

// Stored is what is known of a key that is already in Redis.
type Stored struct {
	// Type is what TYPE answers, and empty for a key that is not there.
	Type string
	// TTL is zero for a key that has none.
	TTL time.Duration
	// FieldsExpire marks a hash whose every field has a TTL of its own.
	FieldsExpire bool
	// Size is a string's bytes or a collection's elements; zero if unknown.
	Size int64
	// Slack is how many elements past a cap are no fault: see StreamSlack.
	Slack int64
	// LongestValue is the bytes of a string, or of a collection's longest
	// element; zero if unknown.
	LongestValue int64
	// Limit is the on_value TTL that a string's value falls under, or zero.
	Limit time.Duration
}

// Immortal reports whether the key is there and nothing will ever expire it.
func (s *Stored) Immortal() bool { return s.Type != "" && s.TTL == 0 && !s.FieldsExpire }

// Judge returns the kinds that a stored key breaks, ignored ones included. It
// never returns TTLTooShort, since every TTL runs down to nothing.
func (r *Rule) Judge(key *Stored) Kinds {
	if key.Type == "" || r.Deny {
		return 0
	}
	var broken Kinds
	if key.Immortal() && r.Lifetime != Persistent {
		broken |= MissingTTL
	}
	if r.MaxTTL > 0 && key.TTL > r.MaxTTL {
		broken |= TTLTooLong
	}
	if r.Type != "" && key.Type != r.Type {
		// The rule's sizes and values speak of another type.
		return broken | WrongType
	}
	if key.Limit > 0 && (key.TTL > key.Limit || key.TTL == 0 && !broken.Has(MissingTTL)) {
		broken |= TTLTooLong
	}
	if r.Cap > 0 && key.Type != "string" && key.Size-key.Slack > r.Cap {
		broken |= OverCap
	}
	if r.MaxValueBytes > 0 && key.LongestValue > r.MaxValueBytes {
		broken |= ValueTooBig
	}
	return broken
}
