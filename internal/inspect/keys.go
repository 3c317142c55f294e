// Package inspect reads the state of keys that are in Redis, and changes none.
package inspect

import (
	"context"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

// Client is any go-redis client or connection.
type Client interface {
	Pipeline() redis.Pipeliner
}

// Request asks for a key's type and TTL, and for what Want adds.
type Request struct {
	Key  string
	Want Want
	// Rule is the key's, if it has one. Only OnValue needs it.
	Rule *policy.Rule
}

// Want is a set of facts that cost further commands.
type Want uint8

// The facts. All but Memory count as a use of the key, unless the connection
// has CLIENT NO-TOUCH on.
const (
	// Size sets Size, and for a string LongestValue.
	Size Want = 1 << iota
	// FieldTTLs sets FieldsExpire for a hash that has no TTL of its own.
	FieldTTLs
	// Memory sets Memory.
	Memory
	// OnValue sets Limit for a string, by the request's Rule.
	OnValue
	// Elements sets LongestValue for a collection, reading all of it by a script.
	Elements
	// Count is Size for all but strings.
	Count
)

// State is the answer to a Request. A key that is not there has no Type and no Err.
type State struct {
	policy.Stored
	// Memory is what MEMORY USAGE answers; zero where the server will not tell.
	Memory int64
	// Err says why the state is incomplete: a *Refusal, or a connection's error.
	// If Type is set all the same, it and TTL are right.
	Err error
}

// Keys answers each request, in a few pipelines. Its error is that of a failed
// connection; the states are returned even then, and those without Err hold.
func Keys(ctx context.Context, client Client, requests []Request) ([]State, error) {
	r := reading{client: client, requests: requests, states: make([]State, len(requests))}
	r.types(ctx, r.basics(ctx))
	r.sizes(ctx)
	r.fieldTTLs(ctx)
	r.values(ctx)
	r.elements(ctx)
	return r.states, r.lost
}

// All is Keys for a caller that must not miss a key: every failure but a denied
// key is its error.
func All(ctx context.Context, client Client, requests []Request) ([]State, error) {
	states, err := Keys(ctx, client, requests)
	for i := 0; err == nil && i < len(states); i++ {
		if states[i].Err != nil && !Denied(states[i].Err) {
			err = states[i].Err
		}
	}
	return states, err
}

// reading is one call of Keys.
type reading struct {
	client   Client
	requests []Request
	states   []State
	lost     error
}

// basics reads type, TTL and memory. Where the rule names a type and the size is
// wanted anyway, that type's size command stands in for TYPE, which saves Redis a
// quarter of the work. It returns the keys that such a command did not answer for.
func (r *reading) basics(ctx context.Context) (untyped []int) {
	type replies struct {
		typ               *redis.StatusCmd
		size, ttl, memory *redis.IntCmd
	}
	all := make([]replies, len(r.requests))
	pipe := r.client.Pipeline()
	for i, request := range r.requests {
		if request.Want&Size != 0 && request.Rule != nil {
			all[i].size = queueSize(ctx, pipe, request.Rule.Type, request.Key)
		}
		if all[i].size == nil {
			all[i].typ = pipe.Type(ctx, request.Key)
		}
		// go-redis's own PTTL overflows on a TTL of centuries.
		all[i].ttl = queueInt(ctx, pipe, "pttl", request.Key)
		if request.Want&Memory != 0 {
			all[i].memory = pipe.MemoryUsage(ctx, request.Key)
		}
	}
	Send(ctx, pipe)
	for i, reply := range all {
		if reply.typ != nil && !r.answered(i, reply.typ) || !r.answered(i, reply.ttl) || reply.ttl.Val() == -2 {
			continue
		}
		state := &r.states[i]
		if millis := reply.ttl.Val(); millis >= 0 {
			state.TTL = time.Duration(min(max(millis, 1), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		}
		if reply.memory != nil && !isReply(reply.memory.Err()) && r.answered(i, reply.memory) {
			state.Memory = reply.memory.Val()
		}
		switch {
		case reply.typ != nil:
			r.setType(i, reply.typ.Val())
		case reply.size.Val() > 0:
			r.setType(i, r.requests[i].Rule.Type)
			r.setSize(i, reply.size.Val())
		default:
			untyped = append(untyped, i)
		}
	}
	return untyped
}

func (r *reading) types(ctx context.Context, untyped []int) {
	types := make([]*redis.StatusCmd, len(untyped))
	pipe := r.client.Pipeline()
	for n, i := range untyped {
		types[n] = pipe.Type(ctx, r.requests[i].Key)
	}
	Send(ctx, pipe)
	for n, i := range untyped {
		if r.answered(i, types[n]) {
			r.setType(i, types[n].Val())
		}
	}
}

func (r *reading) sizes(ctx context.Context) {
	sizes := make([]*redis.IntCmd, len(r.requests))
	pipe := r.client.Pipeline()
	for i, request := range r.requests {
		state, want := &r.states[i], Size|Count
		if state.Type == "string" {
			want = Size | OnValue
		}
		if state.Size == 0 && r.wants(i, want) {
			sizes[i] = queueSize(ctx, pipe, state.Type, request.Key)
		}
	}
	Send(ctx, pipe)
	for i, size := range sizes {
		if size != nil && r.answered(i, size) {
			r.setSize(i, size.Val())
		}
	}
}

func (r *reading) setType(i int, name string) {
	if r.states[i].Type = name; name == "none" {
		r.states[i] = State{}
	}
}

func (r *reading) setSize(i int, size int64) {
	if r.states[i].Size = size; r.states[i].Type == "string" {
		r.states[i].LongestValue = size
	}
}

// wants reports whether the key is there, has answered so far, and is to be asked more.
func (r *reading) wants(i int, want Want) bool {
	return r.requests[i].Want&want != 0 && r.states[i].Type != "" && r.states[i].Err == nil
}

// answered reports whether the command brought a value, and records why not.
func (r *reading) answered(i int, cmd redis.Cmder) bool {
	err := Failure(cmd)
	switch {
	case err == nil:
		return true
	case Refused(err, "WRONGTYPE"):
		// The key whose type was read is gone, and another has its name.
		r.states[i] = State{}
	default:
		r.states[i].Err = err
		if r.lost == nil && !isReply(cmd.Err()) {
			r.lost = err
		}
	}
	return false
}

func queueInt(ctx context.Context, pipe redis.Pipeliner, name, key string) *redis.IntCmd {
	cmd := redis.NewIntCmd(ctx, name, key)
	cmd.SetFirstKeyPos(1)
	_ = pipe.Process(ctx, cmd) // only queues
	return cmd
}

// queueSize returns nil for a type that has no size.
func queueSize(ctx context.Context, pipe redis.Pipeliner, typ, key string) *redis.IntCmd {
	if typ == "string" {
		return pipe.StrLen(ctx, key)
	}
	if name := command.ParseType(typ).SizeCommand(); name != "" {
		return queueInt(ctx, pipe, name, key)
	}
	return nil
}
