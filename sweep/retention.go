package sweep

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

var (
	//go:embed retention.lua
	retentionSource string
	//go:embed retention_zset.lua
	zsetSource string
	//go:embed retention_stream.lua
	streamSource string

	zsetScript   = redis.NewScript(retentionSource + zsetSource)
	streamScript = redis.NewScript(retentionSource + streamSource)
)

// pruning returns the job that applies a rule's retention, or nil if there is
// nothing to send.
func (r *run) pruning(client redis.UniversalClient, t *target) job {
	base := pruner{target: t, tally: r.tally, apply: r.Mode == Apply}
	switch keep := t.rule.Retention; {
	case t.state.Type == "stream":
		return &streamJob{pruner: base}
	case t.state.Type == "zset" && keep.KeepWhile != "":
		return &keepWhileJob{zsetJob: zsetJob{pruner: base}, client: client, cluster: r.upstream.Map().Cluster}
	case t.state.Type == "zset":
		return &zsetJob{pruner: base}
	case t.state.Type == "list" && t.rule.Newest != command.NoEnd:
		return r.bounding(t, plan{Intent: policy.Intent{Type: command.List, TrimTo: keep.KeepNewest, Newest: t.rule.Newest}}, Prune)
	}
	return nil
}

// pruner is what the retention jobs share.
type pruner struct {
	*target
	tally *tally
	apply bool
}

// call is a step of a retention script. Only the steps "drop" and "named" write.
func (p *pruner) call(script *redis.Script, step string, slice int64, more ...any) call {
	keep := p.rule.Retention
	args := []any{step, slice, keep.MaxAge.Milliseconds(), keep.ConsumerWindow.Milliseconds(), keep.KeepNewest}
	return call{script: script, keys: []string{p.key}, args: append(args, more...), writes: step == "drop" || step == "named"}
}

func (p *pruner) dropOrCount() string {
	if p.apply {
		return "drop"
	}
	return "count"
}

func (p *pruner) drop(elements int64) {
	if elements > 0 {
		p.tally.changed(p.rule, Prune, p.key, p.pruned == 0, elements)
		p.pruned += elements
	}
}

// zsetJob prunes a zset by rank, which the script works out from the scores.
type zsetJob struct {
	pruner
	started bool
	// left is how many of the members that were due at first are still to go
	// through. It keeps a writer of old scores from holding the job for ever.
	left int64
}

func (j *zsetJob) next(slice int64) call {
	return j.call(zsetScript, j.dropOrCount(), slice, j.rule.Retention.ScoreUnit.Milliseconds())
}

func (j *zsetJob) took(_ context.Context, answer *redis.Cmd) (elements int64, more bool, err error) {
	numbers, err := answer.Int64Slice()
	if err != nil {
		return 0, false, err
	}
	due, odd, dropped := numbers[0], numbers[1], numbers[2]
	j.start(due, odd)
	j.drop(dropped)
	if j.left -= dropped; !j.apply {
		return 0, false, nil
	}
	return dropped, j.left > 0 && due > dropped, nil
}

func (j *zsetJob) start(due, odd int64) {
	if j.started {
		return
	}
	j.started, j.left = true, due
	if odd > 0 {
		unit := "unix_ms"
		if j.rule.Retention.ScoreUnit == time.Second {
			unit = "unix_s"
		}
		why := fmt.Sprintf("left alone: scores that as %s lie before 2001 or millennia ahead; correct the rule's score, or the writer", unit)
		j.tally.unchecked.add(j.rule, why, 1, odd)
	}
}

// streamJob prunes a stream from its oldest entry up to the first that is to stay.
type streamJob struct {
	pruner
	after string
}

func (j *streamJob) next(slice int64) call {
	counted := j.pruned
	if j.apply {
		counted = 0
	}
	return j.call(streamScript, j.dropOrCount(), slice, j.after, counted)
}

func (j *streamJob) took(_ context.Context, answer *redis.Cmd) (elements int64, more bool, err error) {
	parts, err := answer.Slice()
	if err != nil {
		return 0, false, err
	}
	if parts[3] == int64(1) && j.after == "" {
		j.tally.unchecked.add(j.rule, "left alone: entries whose ids are no times since 2001, so that they have no age", 1, 0)
	}
	if parts[2] == int64(1) {
		j.tally.spared.add(j.rule, sparedByGroup, 1, 0)
	}
	elements, _ = parts[0].(int64)
	j.after, _ = parts[1].(string)
	j.drop(elements)
	return elements, j.after != "" && j.pruned < j.state.Size, nil
}
