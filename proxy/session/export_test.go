package session

import "time"

// Skip moves the hub's clock on, and lets it do what has come due.
func (h *Hub) Skip(d time.Duration) {
	h.now += d
	h.Finish()
}
