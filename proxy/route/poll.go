package route

import (
	"context"
	"sync"
	"time"
)

const (
	// pollInterval is how often Sentinel or the cluster is asked when nothing prompts it.
	pollInterval = time.Second
	// refreshGap keeps a storm of calls to Refresh from becoming one of queries.
	refreshGap = 50 * time.Millisecond
)

// wakers has a channel for each goroutine that discovers.
type wakers struct {
	mu  sync.Mutex
	all map[chan struct{}]struct{}
}

// add returns a channel that wake signals until ctx ends.
func (w *wakers) add(ctx context.Context) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[chan struct{}]struct{}{}
	}
	waker := make(chan struct{}, 1)
	w.all[waker] = struct{}{}
	context.AfterFunc(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, waker)
	})
	return waker
}

func (w *wakers) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for waker := range w.all {
		select {
		case waker <- struct{}{}:
		default:
		}
	}
}

// poll calls discover at every interval and whenever it is woken, until ctx ends.
func poll(ctx context.Context, waker <-chan struct{}, discover func()) {
	for await(ctx, pollInterval, waker) {
		discover()
		await(ctx, refreshGap, nil)
	}
}

// await waits for d to pass or for waker, and reports whether ctx goes on.
func await(ctx context.Context, d time.Duration, waker <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-waker:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
