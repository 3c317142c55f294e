// Package observe declares what the proxy tells about the traffic it carries.
package observe

import (
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

// Observer receives batches from the proxy's loops.
type Observer interface {
	// Observe must not block. If it returns true it owns the batch, and calls
	// Release when it is done. If it returns false, the proxy counts the batch's
	// events as unchecked and offers the counts again later.
	Observe(*Batch) bool
}

// Client says who sent a command. It never changes: a client that takes a new
// name gets a new Client. Its fields are the client's own bytes.
type Client struct {
	Name, User, Library string
	// Addr is the client's host and port.
	Addr string
}

// Event is one effect of one command on one key, told once its reply is known.
// Reads, commands that Redis answered with an error, and the commands of clients
// that have not authenticated raise none. One client's events come in order;
// those of different loops may be apart by FlushEvery.
type Event struct {
	Client *Client
	// Policy is the one that decided. Rule is nil for an unmatched key, and for a
	// command that deny_commands names.
	Policy *policy.Policy
	Rule   *policy.Rule
	// Command is the name in the table, or the entry of deny_commands.
	Command string
	// Key lies in the batch's memory, and is nil for a denied command.
	Key []byte
	DB  int

	// Op is zero for a denied command.
	Op   command.Op
	Type command.Type
	// End is the end that a push used.
	End command.End
	// Clears says that the write is sure to leave the key without a TTL.
	Clears bool
	// NeedsTTL says that the expiry applies only to a key that has one (XX, GT).
	NeedsTTL bool
	// Fields says that TTL, or a Persist, concerns hash fields.
	Fields bool
	// Keep is the bound that the command's own trim leaves.
	Keep command.Keep
	// TTL is the writer's own expiry as sent, counted from now: zero if it brought
	// none, negative if it deletes the key.
	TTL time.Duration
	// Size is the list's length or the string's bytes that the reply told, before
	// any trim; zero if it told none.
	Size int64

	// Applied is false for a write that lost or was refused, a delete that missed,
	// and an EXPIRE that answered 0.
	Applied bool
	// Broken holds the kinds that the command breaks on sight.
	Broken policy.Kinds
	// Suspect holds the kinds that hold unless the application follows up within
	// grace, and that only Redis can confirm: MissingTTL, OverCap, WrongType, and
	// TTLTooLong against Limit. It is set whether or not a repair was made. An
	// unmatched key that may have no TTL has Unmatched in Broken and MissingTTL here.
	Suspect policy.Kinds
	// Limit is the on_value TTL that the written value falls under, or zero. For
	// an Expire it is zero, and the observer must read the value.
	Limit time.Duration
	// Repaired holds the kinds for which a repair did change the key. A sliding
	// renewal is none. AddedTTL is the TTL given with MissingTTL.
	Repaired policy.Kinds
	AddedTTL time.Duration
	// Refused is the kind for which the command was refused, or zero.
	Refused policy.Kinds
	// Refusable holds the kinds for which enforce mode refuses this command.
	Refusable policy.Kinds
	// Late says why a repair came after its write, or was left to the observer.
	Late Lateness
}

// Lateness is why a repair does not land with its write.
type Lateness uint8

// The reasons for a late repair.
const (
	Atomic Lateness = iota
	BlockingMove
	Deferred
	NoRights
	AfterScript
	// Unwrappable is a write that neither a script nor a transaction can hold.
	Unwrappable
)

// Unchecked is why keybound could not check a command.
type Unchecked uint8

// The reasons for which a command goes unchecked.
const (
	// Script counts the scripts that may write: their undeclared keys are unseen.
	Script Unchecked = iota
	UnknownCommand
	QueueFull
	// Reasons is the number of reasons.
	Reasons
)
