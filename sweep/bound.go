package sweep

import (
	"context"
	_ "embed"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
)

//go:embed bound.lua
var boundSource string

var boundScripts = scripts{
	byInner: map[string]*redis.Script{},
	wrap:    func(guard string) string { return strings.Replace(boundSource, "--[[guard]]", guard, 1) },
}

// boundJob carries out a plan with the proxy's own guard.
type boundJob struct {
	*target
	tally *tally
	plan  plan
	// drop is what dropping elements is counted as.
	drop Action
	// size only ever falls, so that no writer can keep the job going.
	size    int64
	dropped int64
	started bool
}

// bounding returns the job for a plan, or nil if there is nothing to send. A dry
// run has nothing: the second look already tells what would change.
func (r *run) bounding(t *target, p plan, drop Action) job {
	j := &boundJob{target: t, tally: r.tally, plan: p, drop: drop, size: t.state.Size - t.pruned}
	switch {
	case p.Empty():
		return nil
	case r.Mode == Apply:
		return j
	}
	if p.TrimTo == 0 {
		j.count(p.kinds, 0)
	} else {
		j.count(p.kinds, j.size-p.TrimTo)
	}
	return nil
}

func (j *boundJob) next(slice int64) call {
	intent := j.plan.Intent
	if j.started {
		intent.AddTTL, intent.LimitTTL = 0, 0
	}
	var sizeCommand string
	if intent.TrimTo > 0 {
		intent.TrimTo = max(intent.TrimTo, j.size-slice)
		j.size, sizeCommand = intent.TrimTo, intent.Type.SizeCommand()
	}
	var texts []any
	for _, on := range j.rule.OnValue {
		if on.TTL == j.plan.byValue {
			texts = append(texts, on.Contains)
		}
	}
	// A guard's limit would also give a TTL to a key that was made persistent meanwhile.
	mustExpire := intent.LimitTTL > 0 && j.plan.byValue == 0
	guard := repair.Guard([]byte(j.key), intent)
	args := append([]any{j.state.Type, sizeCommand, mustExpire, len(texts)}, texts...)
	for _, arg := range guard.Args {
		args = append(args, arg)
	}
	return call{script: boundScripts.around(guard.Source), keys: guard.Keys, args: args, writes: true}
}

func (j *boundJob) took(_ context.Context, answer *redis.Cmd) (elements int64, more bool, err error) {
	numbers, err := answer.Int64Slice()
	if err != nil {
		return 0, false, err
	}
	did, dropped, left := repair.Did(numbers[0]).Kinds(), numbers[1], numbers[2]
	j.count(did, dropped)
	j.repaired |= did &^ policy.OverCap
	j.started, j.size = true, min(j.size, left)
	if more = j.plan.TrimTo > 0 && j.size > j.plan.TrimTo; more {
		return dropped, true, nil
	}
	if j.dropped > 0 {
		j.repaired |= j.plan.kinds & policy.OverCap
	}
	if mended := j.plan.kinds &^ j.repaired; mended != 0 {
		j.findings &^= mended
		j.tally.spared.add(j.rule, sparedChanged, 1, 0)
	}
	return dropped, false, nil
}

func (j *boundJob) count(did policy.Kinds, dropped int64) {
	if did.Has(policy.MissingTTL) {
		j.tally.changed(j.rule, Backfill, j.key, true, 0)
	}
	if did.Has(policy.TTLTooLong) {
		j.tally.changed(j.rule, Clamp, j.key, true, 0)
	}
	if dropped > 0 {
		j.tally.changed(j.rule, j.drop, j.key, j.dropped == 0, dropped)
		if j.dropped += dropped; j.drop == Prune {
			j.pruned += dropped
		}
	}
}
