package audit

import (
	"context"
	"time"
)

// closeWithin bounds a Close whose context has no deadline.
const closeWithin = 10 * time.Second

// Settle returns once all that has gone through the proxy so far has had its
// grace and been judged. Meanwhile checks are sent as fast as Redis takes them.
// A loop that stalls can keep events back: to be sure of them, shut the proxy down first.
func (a *Auditor) Settle(ctx context.Context) error {
	a.settling.Add(1)
	defer a.settling.Add(-1)
	flushed := a.clock() + lag
	if err := poll(ctx, func() bool { return a.clock() >= flushed }); err != nil {
		return err
	}
	if err := a.drain(ctx); err != nil {
		return err
	}
	mark := a.clock()
	return poll(ctx, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		for s := range a.grace.table.all() {
			if s.first <= mark {
				return false
			}
		}
		return true
	})
}

func (a *Auditor) drain(ctx context.Context) error {
	queued := a.queued.Load()
	return poll(ctx, func() bool { return a.judged.Load() >= queued })
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tick / 2):
		}
	}
	return nil
}

// Close makes the pending deferred repairs, and saves the state. They get their
// grace as far as ctx's deadline allows; other suspects count as unchecked.
// Shut the proxy down before Close, and close the Upstream after it.
func (a *Auditor) Close(ctx context.Context) error {
	a.close.Do(func() {
		a.finishRepairs(ctx)
		a.stop()
		a.running.Wait()
		a.awaitTrip()
		for len(a.batches) > 0 {
			a.take(<-a.batches)
		}
		a.mu.Lock()
		a.abandon(func(*suspect) bool { return true })
		lines := a.dueLines()
		a.mu.Unlock()
		a.write(lines)
		if a.options.State != nil {
			a.closed = a.save()
		}
	})
	return a.closed
}

func (a *Auditor) finishRepairs(ctx context.Context) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeWithin)
		defer cancel()
	}
	a.settling.Add(1)
	if a.drain(ctx) != nil {
		return
	}
	deadline, _ := ctx.Deadline()
	a.mu.Lock()
	a.abandon(func(s *suspect) bool { return !s.owed })
	a.grace.endsAt = a.clock() + time.Until(deadline)*2/3
	a.mu.Unlock()
	_ = poll(ctx, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.grace.table.count == 0
	})
}

// awaitTrip gives the last trip a moment to come back, so that the caller does
// not close the Upstream under it. A Redis that stalls does not hold up the end.
func (a *Auditor) awaitTrip() {
	if !a.grace.away {
		return
	}
	select {
	case trip := <-a.grace.returned:
		a.mu.Lock()
		defer a.mu.Unlock()
		trip.looks = nil
		a.land(trip)
	case <-time.After(lag):
	}
}
