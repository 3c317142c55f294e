package repair

import (
	"strconv"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// Step is one command of a repair that is not in its write's script.
type Step struct {
	Command []byte
	// does is what a plain command did if it answers OK or a number above zero.
	does  Did
	guard bool
}

// Did reads the step's reply.
func (s Step) Did(reply resp.Reply) Did {
	switch {
	case reply.Failed() && s.guard:
		return Unexpired
	case reply.Failed():
	case s.guard:
		return Did(reply.Number())
	case reply[0] == resp.Status || reply.Number() > 0:
		return s.does
	}
	return 0
}

// Steps returns the commands that follow a write which is not Wrapped.
func (c *Compiler) Steps(spec *command.Spec, key []byte, v *policy.Verdict, plan Plan) []Step {
	intent := plan.Remaining(v)
	switch {
	case intent.Empty():
		return nil
	case plan.Way == Guarded:
		// The write can have failed only on a key of another type, which the guard then leaves alone.
		intent.Type = v.Type
	case v.Op != command.Script:
		return PlainSteps(key, &intent)
	}
	return []Step{{Command: c.appendGuard(nil, key, &intent, spec.Flags&command.ClearsFieldTTLs != 0), guard: true}}
}

// PlainSteps returns commands that repair a key without a script.
func PlainSteps(key []byte, intent *policy.Intent) (steps []Step) {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	expire := func(millis int64, condition string, does Did) {
		if millis > 0 {
			steps = append(steps, Step{Command: resp.Encode("PEXPIRE", string(key), number(millis), condition), does: does})
		}
	}
	expire(intent.AddTTL.Milliseconds(), "NX", AddedTTL)
	expire(intent.RenewTTL.Milliseconds(), "GT", 0)
	expire(intent.LimitTTL.Milliseconds(), "LT", LimitedTTL)
	if intent.TrimTo > 0 {
		name, first, last := trimCommand(intent)
		from := number(first)
		if intent.Type == command.Stream {
			from = "MAXLEN"
		}
		steps = append(steps, Step{Command: resp.Encode(name, string(key), from, number(last)), does: Trimmed})
	}
	return steps
}
