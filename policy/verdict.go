package policy

import (
	"strconv"
	"time"

	"github.com/keybound/keybound/internal/command"
)

// Call is one command, and what the policy made of it.
type Call struct {
	// Spec is nil for a command that the table lacks.
	Spec  *command.Spec
	Words [][]byte
	// DB is the database that the command runs in.
	DB int

	// Denied is the entry of deny_commands that names the command, if any.
	Denied string
	// Verdicts has one verdict for each of the command's effects.
	Verdicts []Verdict
	// Unjudged counts the effects that have none, because there were too many.
	Unjudged int
	// Refusal is the first reason to refuse the command; its Kind is zero if there is none.
	Refusal Refusal

	// tooWide says that the command writes more keys than can be repaired.
	tooWide bool
}

// Verdict is what the policy makes of one effect on one key.
type Verdict struct {
	command.Effect
	// Rule is nil if no rule matches.
	Rule *Rule
	Mode Mode
	// Database holds the key: the call's, unless it moves or copies to another.
	Database int
	// WriterTTL is the writer's own expiry: zero for none, negative if it deletes.
	WriterTTL time.Duration
	// ValueTTL is the on_value limit that the written value falls under, or zero.
	ValueTTL time.Duration

	// Broken holds on sight; Suspect holds unless the application follows up.
	Broken, Suspect Kinds
	// Refusable is what enforce mode refuses. Room says more where that depends on the key.
	Refusable Kinds

	// Intent is the repair that must land with the write. The rest asks for work
	// in the same atomic step, and is as empty as Intent in audit mode.
	Intent Intent
	// Room refuses the write if the key has no room for it.
	Room Room
	// Carry is the TTL that an earlier write of the transaction left for this
	// command to add to the key whose TTL it reads, so that it reads none.
	Carry time.Duration
	// LimitByValue asks for the rule's on_value limits, by what the key holds.
	LimitByValue bool
	// DeleteIfEmptied turns an HDEL of the last fields into a DEL.
	DeleteIfEmptied bool
}

// Room is a size that a write must not take a key past. The zero Room sets none.
type Room struct {
	// Kind is OverCap, or ValueTooBig for the bytes of a string.
	Kind Kinds
	// Adds is the most that the write adds.
	Limit, Adds int64
}

// Refusal is why a command is refused.
type Refusal struct {
	Kind Kinds
	Rule *Rule
	// TTL is the writer's own, for the kinds that concern it.
	TTL time.Duration
	// Command is the entry of deny_commands, for a command that it names.
	Command string

	tooWide bool
}

// OnSight reports whether the refusal stands whatever follows in the transaction.
func (r Refusal) OnSight() bool { return r.Kind != 0 && r.Kind != MissingTTL }

// Error is the reply to the refused command.
func (r Refusal) Error() string {
	if r.tooWide {
		return "ERR keybound checks at most " + strconv.Itoa(maxWritten) + " keys in one command or transaction; send them in several"
	}
	advice, rule := Advice(r.Kind, r.Rule, r.TTL), "unmatched"
	switch {
	case r.Command != "":
		advice, rule = r.Command+" is not allowed; stop sending it, or take it off deny_commands", "deny_commands"
	case r.Rule != nil:
		rule = r.Rule.Name
	}
	return "POLICY " + r.Kind.String() + ": " + advice + " (rule " + rule + ")"
}

// ReadsTTL is the word that names the key on whose TTL the effect depends, or 0.
// Such a command must not see a TTL that keybound has only just added.
func (v *Verdict) ReadsTTL() int32 {
	switch {
	case v.Op == command.Write && v.TTL == command.Inherits:
		return v.Source
	case v.Expiry.If != 0, v.Op == command.Expire && v.Fields, v.Op == command.Persist && !v.Fields:
		return v.Key
	}
	return 0
}

// ReadsTTL is that of the call's last verdict, the only one that can read a TTL.
func (c *Call) ReadsTTL() int32 { return c.Verdicts[len(c.Verdicts)-1].ReadsTTL() }

// SettlesTTL reports whether the effect, on a key with no TTL, gives the key the writer's.
func (v *Verdict) SettlesTTL() bool {
	// GETEX fails on a key of another type.
	sets := (v.Op == command.Expire && v.Type == command.AnyType) || (v.Op == command.Write && v.TTL == command.Sets && v.Applied == command.Always)
	return sets && !v.Doubtful && !v.Fields && v.Expiry.If&(command.XX|command.GT) == 0
}

// ReplacesTTL reports whether the effect, once applied, has done away with the TTL that the key had.
func (v *Verdict) ReplacesTTL() bool {
	if v.Op == command.Write {
		return v.TTL != command.Keeps && !v.Fields
	}
	return v.Op == command.Delete || ((v.Op == command.Expire || v.Op == command.Persist) && !v.Fields)
}

// Alters reports whether the verdict asks for more than the command as it was sent.
func (v *Verdict) Alters() bool {
	return !v.Intent.Empty() || v.Room.Kind != 0 || v.Carry != 0 || v.LimitByValue || v.DeleteIfEmptied
}

// BrokenBySize is what the length that a write answered shows to be broken.
func (v *Verdict) BrokenBySize(length int64) Kinds {
	if v.Rule != nil && v.Type == command.String && v.Rule.MaxValueBytes > 0 && length > v.Rule.MaxValueBytes {
		return ValueTooBig
	}
	return 0
}
