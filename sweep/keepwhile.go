package sweep

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/proxy/route"
)

// keepWhileSlice is smaller than soleSlice, as each member costs several commands.
const keepWhileSlice = 100

// keepWhileJob prunes a zset member by member, sparing each whose keep_while key
// exists or cannot be asked about.
type keepWhileJob struct {
	zsetJob
	client  redis.UniversalClient
	cluster bool
	// skip counts the members that are due and still there.
	skip int64
	// noted holds the reasons for which this key has been counted.
	noted map[string]bool
}

func (j *keepWhileJob) next(slice int64) call {
	return j.call(zsetScript, "list", min(slice, keepWhileSlice), j.rule.Retention.ScoreUnit.Milliseconds(), j.skip)
}

func (j *keepWhileJob) took(ctx context.Context, answer *redis.Cmd) (elements int64, more bool, err error) {
	parts, err := answer.Slice()
	if err != nil {
		return 0, false, err
	}
	due, _ := parts[0].(int64)
	odd, _ := parts[1].(int64)
	members, _ := parts[2].([]any)
	j.start(due, odd)
	count := int64(len(members))
	j.left -= count
	more = j.left > 0 && j.skip+count < due

	absent := j.ownerless(ctx, members)
	if j.apply {
		err = j.dropNamed(ctx, absent)
	} else {
		j.drop(int64(len(absent)))
		j.skip += int64(len(absent))
	}
	// Each member cost as much as a key does.
	return count * elementsPerKey, more, err
}

type owned struct{ member, owner string }

// ownerless returns the members whose keep_while keys are known not to exist.
func (j *keepWhileJob) ownerless(ctx context.Context, members []any) (absent []owned) {
	all := make([]owned, len(members))
	exists := make([]*redis.IntCmd, len(members))
	pipe := j.client.Pipeline()
	for i, member := range members {
		all[i].member, _ = member.(string)
		all[i].owner = string(j.rule.KeepWhileKey([]byte(j.key), []byte(all[i].member)))
		exists[i] = pipe.Exists(ctx, all[i].owner)
	}
	inspect.Send(ctx, pipe)
	for i, answer := range exists {
		switch err := inspect.Failure(answer); {
		case err != nil:
			j.spare(j.tally.unchecked, "members spared, as keep_while could not be checked: "+reason(err), 1)
		case answer.Val() > 0:
			j.spare(j.tally.spared, sparedAlive, 1)
		default:
			absent = append(absent, all[i])
		}
	}
	return absent
}

// dropNamed drops those of the members that are still due. In the same step it
// checks again each keep_while key that a script can reach: all but those in
// another slot of a cluster.
func (j *keepWhileJob) dropNamed(ctx context.Context, absent []owned) error {
	if len(absent) == 0 {
		return nil
	}
	step := j.call(zsetScript, "named", 0, j.rule.Retention.ScoreUnit.Milliseconds())
	var elsewhere []any
	for _, one := range absent {
		if j.cluster && route.Slot([]byte(one.owner)) != route.Slot([]byte(j.key)) {
			elsewhere = append(elsewhere, one.member)
		} else {
			step.keys, step.args = append(step.keys, one.owner), append(step.args, one.member)
		}
	}
	step.args = append(step.args, elsewhere...)
	answer := send(ctx, j.client, []call{step})[0]
	numbers, err := answer.Int64Slice()
	if err != nil {
		return inspect.Failure(answer)
	}
	j.drop(numbers[0])
	j.spare(j.tally.spared, sparedAlive, numbers[1])
	return nil
}

func (j *keepWhileJob) spare(list notes, why string, members int64) {
	if members == 0 {
		return
	}
	if j.noted == nil {
		j.noted = map[string]bool{}
	}
	var keys int64
	if !j.noted[why] {
		j.noted[why], keys = true, 1
	}
	list.add(j.rule, why, keys, members)
	j.skip += members
}

// reason leaves out a network error's own words, whose ports would make each one new.
func reason(err error) string {
	if refusal, ok := errors.AsType[*inspect.Refusal](err); ok {
		return refusal.Error()
	}
	return "its server did not answer"
}
