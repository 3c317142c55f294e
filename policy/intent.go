package policy

import (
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
