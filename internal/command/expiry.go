package command

import (
	"math"
	"time"

	"github.com/keybound/keybound/internal/resp"
)

// TTL is the time from now until the expiry, held within what a Duration can
// express. Zero or less deletes the key.
func (e *Expiry) TTL(now time.Time) time.Duration {
	// The wider limit leaves room to subtract now; it is far past any Duration.
	const wide, most = math.MaxInt64 / 2000, math.MaxInt64 / int64(time.Millisecond)
	millis := min(max(e.Value, -wide), wide)
	if !e.Millis {
		millis *= 1000
	}
	if e.Absolute {
		millis -= now.UnixMilli()
	}
	return time.Duration(min(max(millis, -most), most)) * time.Millisecond
}

// The units in which an expiry is written.
var (
	seconds     = Expiry{}
	millis      = Expiry{Millis: true}
	unixSeconds = Expiry{Absolute: true}
	unixMillis  = Expiry{Absolute: true, Millis: true}
)

// earliestNow is a Unix time in milliseconds that every server's clock has passed.
const earliestNow = 1_600_000_000_000

// read fills in the unit e from the given word. It fails for what is no integer,
// is below least, or overflows a server's deadline in milliseconds.
func (e *Expiry) read(args [][]byte, at int, least int64) bool {
	value, ok := resp.ParseInt(args[at])
	lowest, highest := int64(math.MinInt64), int64(math.MaxInt64)
	if !e.Absolute {
		highest -= earliestNow
	}
	if !e.Millis {
		lowest, highest = lowest/1000, highest/1000
	}
	e.Value, e.Word = value, int32(at)
	return ok && value >= max(least, lowest) && value <= highest
}
