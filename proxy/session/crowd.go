package session

// A hub is busy from busyOverlaps in a tick. A throng keeps its clients waiting for
// one another longer than it takes to gather their commands, and soon brings more.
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
