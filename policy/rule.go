package policy

import (
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy/internal/document"
	"github.com/keybound/keybound/policy/template"
)

// AnyDB is the DB of a rule that holds in every database.
const AnyDB = template.AnyDB

// Rule is one rule of a policy, with its defaults filled in.
type Rule struct {
	// Index is the rule's place in Policy.Rules.
	Index int
	// Templates are the rule's key templates as written.
	Templates []string
	// Name is unique within a policy.
	Name, Owner, Reason string
	DB                  int
	// MaxMode is the rule's own mode, or Enforce if it has none.
	MaxMode Mode
	// Type is a name that TYPE answers, or empty for any.
	Type string

	Lifetime Lifetime
	// TTL is set when Lifetime is Added.
	TTL time.Duration
	// Jitter is a share from 0 to below 1.
	Jitter  float64
	Sliding bool
	// MinTTL and MaxTTL are zero when unset.
	MinTTL, MaxTTL time.Duration
	Clamp          bool
	OnValue        []OnValue

	// Cap is zero when unset.
	Cap             int64
	Overflow        Overflow
	Newest          command.End
	DeleteWhenEmpty bool
	// MaxValueBytes and MaxKeys are zero when unset.
	MaxValueBytes, MaxKeys int64

	Deferred  bool
	Grace     time.Duration
	Ignore    Kinds
	Retention *Retention
	Deny      bool

	keys []placedTemplate
	// use is nil for a rule of the file itself.
	use *presetUse
}

// placedTemplate is a template and where the file has it.
type placedTemplate struct {
	*template.Template
	at document.Place
}

// Lifetime is who gives a key its TTL.
type Lifetime uint8

// The forms of a rule's "ttl".
const (
	// Persistent is "ttl: none", or a rule with only "deny".
	Persistent Lifetime = iota
	// Added is a duration, which keybound adds where the writer set none.
	Added
	// Required leaves it to the writer.
	Required
)

// OnValue limits the TTL of a string that holds some text.
type OnValue struct {
	Contains []byte
	TTL      time.Duration
}

// Overflow is what happens to a write past a cap.
type Overflow uint8

// The values of a rule's "overflow".
const (
	ReportOverflow Overflow = iota
	TrimOverflow
	RejectOverflow
)

var overflowNames = []string{ReportOverflow: "report", TrimOverflow: "trim", RejectOverflow: "reject"}

func (o Overflow) String() string { return overflowNames[o] }

// Retention is a rule's periodic pruning. Zero fields are unset.
type Retention struct {
	MaxAge, ConsumerWindow time.Duration
	// ScoreUnit is time.Second or time.Millisecond for a zset pruned by age.
	ScoreUnit  time.Duration
	KeepNewest int64
	// KeepWhile is a template over the key's placeholders and <member>.
	KeepWhile string

	keepWhile *template.Template
}

// KeepWhileKey returns the key whose existence spares a member of key from
// retention. It is nil if the rule has no keep_while, or does not match key.
func (r *Rule) KeepWhileKey(key, member []byte) []byte {
	if r.Retention == nil || r.Retention.keepWhile == nil {
		return nil
	}
	for _, t := range r.keys {
		if values, ok := t.Capture(key); ok {
			values[memberPlaceholder] = member
			return r.Retention.keepWhile.Fill(values)
		}
	}
	return nil
}

// QuoteLiteral returns the template text that matches exactly these bytes. In
// YAML it belongs in single quotes, or none.
func QuoteLiteral[T ~string | ~[]byte](literal T) string { return template.Quote(string(literal)) }
