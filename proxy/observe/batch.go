package observe

import (
	"slices"
	"sync"
	"time"
)

// FlushEvery is the longest that a loop keeps a batch to itself.
const FlushEvery = 50 * time.Millisecond

const (
	batchEvents   = 1024
	batchKeyBytes = 64 << 10
)

// Batch is what one loop saw since its last batch.
type Batch struct {
	// At is when the batch was handed over.
	At     time.Time
	Events []Event
	// Since is when the earliest of the events' writes was sent, or zero.
	Since time.Time
	// Commands counts all commands by Spec.ID. It may be shorter than the table.
	Commands  []uint64
	Unchecked [Reasons]uint64
	// Latencies are samples of the time from forwarding a command to its reply.
	// Blocking commands are left out.
	Latencies []time.Duration

	keys []byte
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	b, _ := batches.Get().(*Batch)
	return b
}

// Next appends an event that has only a copy of the key, for the caller to fill in.
func (b *Batch) Next(key []byte) *Event {
	b.Events = append(b.Events, Event{})
	e := &b.Events[len(b.Events)-1]
	if key != nil {
		// The spare byte keeps an empty key from being nil.
		start := len(b.keys)
		b.keys = append(slices.Grow(b.keys, len(key)+1), key...)
		e.Key = b.keys[start:len(b.keys):len(b.keys)]
	}
	return e
}

// Full reports whether the batch should be handed over now.
func (b *Batch) Full() bool {
	return len(b.Events) >= batchEvents || len(b.keys) >= batchKeyBytes
}

// Drop forgets the batch's events and counts them as unchecked.
func (b *Batch) Drop() {
	b.Unchecked[QueueFull] += uint64(len(b.Events))
	b.empty()
}

// Release gives the batch back. Its events' keys are void from then on.
func (b *Batch) Release() {
	b.empty()
	clear(b.Commands)
	b.Unchecked = [Reasons]uint64{}
	batches.Put(b)
}

func (b *Batch) empty() {
	clear(b.Events)
	b.Since = time.Time{}
	b.Events, b.Latencies, b.keys = b.Events[:0], b.Latencies[:0], b.keys[:0]
	if cap(b.keys) > 4*batchKeyBytes {
		b.keys = nil
	}
}
