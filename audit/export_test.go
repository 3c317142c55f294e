package audit

import (
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// Waiting is the number of batches in the queue.
func (a *Auditor) Waiting() int { return len(a.batches) }

// Judge takes events on the caller's goroutine.
func (a *Auditor) Judge(events []observe.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.book.at = a.started
	for i := range events {
		a.judge(&events[i], policy.KeyHash(events[i].DB, events[i].Key))
	}
}
