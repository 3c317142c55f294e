package audit

import (
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const warmEvents = 64

// warm hashes the events' keys, and reads from their rows and suspects. Among
// thousands, those are seldom in the processor's cache: these short loops have it
// fetch many at once, where judge would wait for each in turn.
func (a *Auditor) warm(events []observe.Event, hashes *[warmEvents]uint64) {
	var rows [warmEvents]*row
	var suspects [warmEvents]*suspect
	var sum uint64
	for i := range events {
		hashes[i] = policy.KeyHash(events[i].DB, events[i].Key)
	}
	for i := range events {
		if rows[i] = a.matrix.indexedRow(&events[i]); a.grace.table.count > 0 {
			suspects[i] = *a.grace.table.bucket(hashes[i])
		}
	}
	for i := range events {
		if r := rows[i]; r != nil && r.latest != nil {
			sum += uint64(r.latest.row.id) + r.latest.events + r.ttls.Without + r.writes + r.types[events[i].Type] + r.meter.failedRepairs
		}
		if s := suspects[i]; s != nil {
			sum += s.hash + s.count + uint64(s.db) + uint64(s.limit+s.seen.ttl)
		}
	}
	a.warmed = sum
}
