package sweep

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/policy"
)

// Redis runs a pipeline's scripts back to back while other clients wait. So many
// keys share a pipeline for a small first slice, and a key that has more to drop
// goes on alone.
const (
	sharedKeys  = 50
	sharedSlice = 10
	soleSlice   = 500
	// elementsPerKey is how many dropped elements count as one key in the rate limit.
	elementsPerKey = 10
)

// job is the work on one key, as a series of atomic steps.
type job interface {
	// next is the step that drops at most slice elements.
	next(slice int64) call
	// took accounts for a step's answer, and says how many elements it went through.
	took(ctx context.Context, answer *redis.Cmd) (elements int64, more bool, err error)
	subject() *target
}

func (t *target) subject() *target { return t }

// act prunes and then repairs the targets, or in a dry run counts what that would change.
func (r *run) act(ctx context.Context, client redis.UniversalClient, targets []target) error {
	var prunings, repairs []job
	for i := range targets {
		t := &targets[i]
		why := offLimits(t.rule, t.state)
		switch pending := t.broken&^t.rule.Ignore != 0; {
		case t.state.Err != nil || t.state.Type == "" || !pending && !prunable(t.rule, t.state):
		case why != "":
			r.tally.spared.add(t.rule, why, 1, 0)
		case prunable(t.rule, t.state):
			if pruning := r.pruning(client, t); pruning != nil {
				prunings = append(prunings, pruning)
			}
		}
	}
	if err := r.work(ctx, client, prunings); err != nil {
		return err
	}
	for i := range targets {
		t := &targets[i]
		left := t.state.Size - t.pruned
		if t.pruned > 0 && left <= t.rule.Cap && t.broken.Has(policy.OverCap) {
			t.broken &^= policy.OverCap
			t.findings &^= policy.OverCap
		}
		if t.pruned > 0 && left <= 0 && t.state.Type != "stream" {
			t.broken, t.findings = 0, 0 // the key went with its last element
		}
		p := t.plan()
		if (t.broken &^ t.rule.Ignore &^ p.kinds).Has(policy.OverCap) && t.rule.Overflow == policy.TrimOverflow && offLimits(t.rule, t.state) == "" {
			r.tally.spared.add(t.rule, sparedNoNewest, 1, 0)
		}
		if repair := r.bounding(t, p, Trim); repair != nil {
			repairs = append(repairs, repair)
		}
	}
	return r.work(ctx, client, repairs)
}

func (r *run) work(ctx context.Context, client redis.UniversalClient, jobs []job) error {
	for group := range slices.Chunk(jobs, sharedKeys) {
		unfinished, err := r.step(ctx, client, group, sharedSlice)
		for _, one := range unfinished {
			for rest := []job{one}; len(rest) > 0 && err == nil; {
				rest, err = r.step(ctx, client, rest, soleSlice)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// step takes each job one slice on. It accounts for every answer even after a
// failure, so that the report tells all that was changed.
func (r *run) step(ctx context.Context, client redis.UniversalClient, jobs []job, slice int64) (unfinished []job, failed error) {
	if err := r.pace.Wait(ctx, len(jobs)); err != nil {
		return nil, err
	}
	calls := make([]call, len(jobs))
	for i, j := range jobs {
		calls[i] = j.next(slice)
	}
	var total int64
	for i, answer := range send(ctx, client, calls) {
		var elements int64
		var more bool
		err := inspect.Failure(answer)
		if err == nil {
			elements, more, err = jobs[i].took(ctx, answer)
		}
		switch total += elements; {
		case inspect.Denied(err):
			r.tally.unchecked.add(jobs[i].subject().rule, "left as it is: "+err.Error(), 1, 0)
		case err != nil:
			failed = err
		case more:
			unfinished = append(unfinished, jobs[i])
		}
	}
	if failed != nil {
		return nil, failed
	}
	return unfinished, r.pace.Wait(ctx, int(total/elementsPerKey))
}
