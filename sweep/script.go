package sweep

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/inspect"
)

// call is one run of a script.
type call struct {
	script *redis.Script
	keys   []string
	args   []any
	// writes is false for a call that Redis itself then keeps from changing anything.
	writes bool
}

// send runs the calls in one pipeline. It sends again only what met NOSCRIPT,
// and so did not run.
func send(ctx context.Context, client redis.UniversalClient, calls []call) []*redis.Cmd {
	answers := make([]*redis.Cmd, len(calls))
	pipe := client.Pipeline()
	for i, c := range calls {
		eval := c.script.EvalShaRO
		if c.writes {
			eval = c.script.EvalSha
		}
		answers[i] = eval(ctx, pipe, c.keys, c.args...)
	}
	inspect.Send(ctx, pipe)
	for i, c := range calls {
		if inspect.Refused(inspect.Failure(answers[i]), "NOSCRIPT") {
			eval := c.script.EvalRO
			if c.writes {
				eval = c.script.Eval
			}
			answers[i] = eval(ctx, pipe, c.keys, c.args...)
		}
	}
	inspect.Send(ctx, pipe)
	return answers
}

// scripts holds the few scripts that are put together at run time, by their inner part.
type scripts struct {
	mu      sync.Mutex
	byInner map[string]*redis.Script
	wrap    func(inner string) string
}

func (s *scripts) around(inner string) *redis.Script {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byInner[inner] == nil {
		s.byInner[inner] = redis.NewScript(s.wrap(inner))
	}
	return s.byInner[inner]
}
