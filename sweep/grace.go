package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/policy"
)

const (
	// queueBytes bounds the keys that wait for their grace. Past it the walk waits too.
	queueBytes = 12 << 20
	// suspectBytes is what a suspect takes besides its key.
	suspectBytes = 56
)

// suspect is a key to look at again, as its writer may be between a write and
// the EXPIRE or trim that follows.
type suspect struct {
	key    string
	rule   *policy.Rule
	broken policy.Kinds
	// unchecked says that the first look was incomplete, and counted as such.
	unchecked bool
}

// waiting is the suspects of one batch.
type waiting struct {
	place    *inspect.Place
	suspects []suspect
	grace    time.Duration
	due      time.Time
	bytes    int
}

func (w *waiting) add(s suspect, grace time.Duration) {
	w.suspects = append(w.suspects, s)
	w.grace = max(w.grace, grace)
	w.bytes += len(s.key) + suspectBytes
}

type queue struct {
	batches []waiting
	bytes   int
}

func (q *queue) push(w waiting) {
	if len(w.suspects) > 0 {
		w.due = time.Now().Add(w.grace)
		q.batches = append(q.batches, w)
		q.bytes += w.bytes
	}
}

func (q *queue) pop() waiting {
	head := q.batches[0]
	q.batches[0] = waiting{}
	q.batches = q.batches[1:]
	q.bytes -= head.bytes
	return head
}

// settle takes the second look at the suspects whose grace is over. It waits
// for the others if the queue is full, or at the end.
func (r *run) settle(ctx context.Context, end bool) error {
	for len(r.queue.batches) > 0 {
		if !end && r.queue.bytes <= queueBytes && time.Now().Before(r.queue.batches[0].due) {
			break
		}
		head := r.queue.pop()
		// A scan need not wait where the wait can no longer spare a false alarm.
		if r.Mode != Scan || slices.ContainsFunc(head.suspects, r.tally.inDoubt) {
			if err := sleep(ctx, time.Until(head.due)); err != nil {
				return err
			}
		}
		if err := r.lookAgain(ctx, head); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) lookAgain(ctx context.Context, w waiting) error {
	if err := r.pace.Wait(ctx, len(w.suspects)); err != nil {
		return err
	}
	requests := make([]inspect.Request, len(w.suspects))
	for i, s := range w.suspects {
		requests[i] = inspect.Request{Key: s.key, Want: r.wants(s.rule) &^ w.place.Lacks, Rule: s.rule}
	}
	client := r.upstream.Client(w.place.DB)
	states, err := inspect.All(ctx, client, requests)
	if err != nil {
		return err
	}
	targets := make([]target, len(w.suspects))
	for i, s := range w.suspects {
		state := &states[i]
		if state.Err != nil && !s.unchecked {
			r.tally.unchecked.add(s.rule, state.Err.Error(), 1, 0)
		}
		targets[i] = target{
			key: s.key, rule: s.rule, state: state,
			broken:   s.broken & judge(s.rule, state, 0),
			findings: s.broken & judge(s.rule, state, r.slack(w.place, state)),
		}
	}
	if r.Mode != Scan {
		err = r.act(ctx, client, targets)
	}
	for i := range targets {
		if r.Mode == Scan {
			r.tally.release(w.suspects[i])
		}
		r.tally.found(&targets[i])
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
