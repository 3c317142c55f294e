package session

import "time"

// A hub is busy from busyOverlaps in a tick. A throng keeps its clients waiting for
// one another longer than it takes to coalesce their commands, and soon brings more.
const (
	busyOverlaps   = 32
	throngOverlaps = 256
	throngClients  = 24
)

// crowd notices when the clients of a hub keep Redis busy together.
type crowd struct {
	// awaiting counts the clients that wait for a reply, other than a blocked one.
	awaiting int
	overlaps int
	// ticks is for how long the hub still counts as busy, and throng as thronged.
	ticks, throng int
}

func (c *crowd) arrive() {
	if c.awaiting > 0 {
		if c.overlaps++; c.overlaps >= busyOverlaps {
			c.ticks = 20
		}
	}
	if c.awaiting++; c.awaiting >= throngClients && c.overlaps >= throngOverlaps {
		c.throng = 2
	}
}

func (c *crowd) tick() { c.overlaps, c.ticks, c.throng = 0, max(c.ticks-1, 0), max(c.throng-1, 0) }

// A write to a server, and the read of its replies, cost as much as about a hundred
// commands. These bound the wait for more to share them, for each server.
const (
	coalesceUpTo = 128
	coalesceFor  = 100 * time.Microsecond
)

// Coalesce ends a turn as Finish does, unless a throng of clients is sending and each
// server's share is still small. It then writes only to the clients, and the driver
// must begin the next turn soon, whether or not anything happens.
func (h *Hub) Coalesce() (coalescing bool) {
	nodes := len(h.routes.Primaries)
	if h.crowd.throng == 0 || h.coalesced == 0 || h.coalesced >= coalesceUpTo*nodes || h.now-h.coalescedAt > coalesceFor*time.Duration(min(nodes, 4)) {
		h.Finish()
		return false
	}
	h.flush(false)
	return true
}
