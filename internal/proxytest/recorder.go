package proxytest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/observe"
)

// Recorder is an observer that keeps what it is told.
type Recorder struct {
	tb testing.TB

	mu        sync.Mutex
	events    []observe.Event
	unchecked [observe.Reasons]uint64
}

// Observe implements observe.Observer.
func (r *Recorder) Observe(batch *observe.Batch) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range batch.Events {
		event.Key = bytes.Clone(event.Key)
		r.events = append(r.events, event)
	}
	for reason, count := range batch.Unchecked {
		r.unchecked[reason] += count
	}
	batch.Release()
	return true
}

// Events returns the events so far. The proxy tells them up to observe.FlushEvery late.
func (r *Recorder) Events() []observe.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Await waits for the first event of a command on a key.
func (r *Recorder) Await(command, key string) (found observe.Event) {
	r.tb.Helper()
	Eventually(r.tb, "an event of "+command+" on "+key, func() bool {
		events := r.Events()
		at := slices.IndexFunc(events, func(e observe.Event) bool { return e.Command == command && string(e.Key) == key })
		if at >= 0 {
			found = events[at]
		}
		return at >= 0
	})
	return found
}

// Unchecked is the number of commands so far that went unchecked for a reason.
func (r *Recorder) Unchecked(reason observe.Unchecked) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unchecked[reason]
}

// Eventually polls until the condition holds, and ends the test if it never does.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	redistest.Eventually(tb, func() error {
		if holds() {
			return nil
		}
		return errors.New("waited in vain for " + what)
	})
}
