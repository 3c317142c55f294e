package inspect

import (
	"context"
	_ "embed"
	"slices"

	"github.com/redis/go-redis/v9"
)

const (
	// fieldPage is how many fields of a hash one command reads.
	fieldPage = 128
	// valueBytes is the most bytes of values that one pipeline reads.
	valueBytes = 1 << 20
)

// fieldTTLs pages through each hash until it meets a field that has no TTL. It
// uses no script, so that a user with read rights alone gets an answer.
func (r *reading) fieldTTLs(ctx context.Context) {
	type page struct {
		i      int
		cursor uint64
		fields *redis.ScanCmd
		ttls   *redis.IntSliceCmd
	}
	var open []page
	for i := range r.requests {
		if r.wants(i, FieldTTLs) && r.states[i].Type == "hash" && r.states[i].TTL == 0 {
			open = append(open, page{i: i})
		}
	}
	if len(open) == 0 || !knowsFieldTTLs(ctx, r.client, r.requests[open[0].i].Key) {
		return
	}
	pipe := r.client.Pipeline()
	for len(open) > 0 {
		for n, p := range open {
			open[n].fields = pipe.HScanNoValues(ctx, r.requests[p.i].Key, p.cursor, "", fieldPage)
		}
		Send(ctx, pipe)
		open = slices.DeleteFunc(open, func(p page) bool { return !r.answered(p.i, p.fields) })
		for n, p := range open {
			var fields []string
			fields, open[n].cursor = p.fields.Val()
			if open[n].ttls = nil; len(fields) > 0 {
				open[n].ttls = pipe.HPTTL(ctx, r.requests[p.i].Key, fields...)
			}
		}
		Send(ctx, pipe)
		open = slices.DeleteFunc(open, func(p page) bool {
			if p.ttls != nil && (!r.answered(p.i, p.ttls) || slices.Contains(p.ttls.Val(), -1)) {
				return true
			}
			r.states[p.i].FieldsExpire = p.cursor == 0
			return p.cursor == 0
		})
	}
}

// knowsFieldTTLs is false before Redis 7.4 and Valkey 9, where HPTTL is unknown.
// Redis looks a command up first, so any key will do.
func knowsFieldTTLs(ctx context.Context, client Client, key string) bool {
	pipe := client.Pipeline()
	probe := pipe.HPTTL(ctx, key, "")
	Send(ctx, pipe)
	return !Refused(Failure(probe), "ERR")
}

// values reads strings in overlapping parts, so that none is ever held whole.
func (r *reading) values(ctx context.Context) {
	type part struct {
		i    int
		text *redis.StringCmd
	}
	var parts []part
	var queued int64
	pipe := r.client.Pipeline()
	flush := func() {
		Send(ctx, pipe)
		for _, p := range parts {
			if !r.answered(p.i, p.text) {
				continue
			}
			state := &r.states[p.i]
			if limit := r.requests[p.i].Rule.Allowed([]byte(p.text.Val())); limit > 0 && (state.Limit == 0 || limit < state.Limit) {
				state.Limit = limit
			}
		}
		parts, queued = nil, 0
	}
	for i, request := range r.requests {
		if !r.wants(i, OnValue) || r.states[i].Type != "string" {
			continue
		}
		var overlap int64
		for _, on := range request.Rule.OnValue {
			overlap = max(overlap, int64(len(on.Contains)))
		}
		for start := int64(0); start < r.states[i].Size && r.states[i].Err == nil; start += valueBytes {
			parts = append(parts, part{i, pipe.GetRange(ctx, request.Key, start, start+valueBytes+overlap)})
			if queued += min(r.states[i].Size-start, valueBytes); queued >= valueBytes {
				flush()
			}
		}
	}
	flush()
}

//go:embed longest.lua
var longestSource string

// elementKeys is how many collections one pipeline pages through: Redis runs a
// pipeline's scripts back to back, and other clients wait.
const elementKeys = 16

// elements measures on the server, so that no value crosses the network.
func (r *reading) elements(ctx context.Context) {
	type page struct {
		i      int
		cursor string
		reply  *redis.Cmd
	}
	var open []page
	pipe := r.client.Pipeline()
	for next := 0; next < len(r.requests) || len(open) > 0; {
		for ; next < len(r.requests) && len(open) < elementKeys; next++ {
			if r.wants(next, Elements) && r.states[next].Type != "string" {
				open = append(open, page{i: next})
			}
		}
		for n, p := range open {
			open[n].reply = pipe.EvalRO(ctx, longestSource, []string{r.requests[p.i].Key}, r.states[p.i].Type, p.cursor)
		}
		Send(ctx, pipe)
		unfinished := open[:0]
		for _, p := range open {
			if !r.answered(p.i, p.reply) {
				continue
			}
			reply, _ := p.reply.Slice()
			longest, _ := reply[0].(int64)
			r.states[p.i].LongestValue = max(r.states[p.i].LongestValue, longest)
			if p.cursor, _ = reply[1].(string); p.cursor != "" {
				unfinished = append(unfinished, p)
			}
		}
		open = unfinished
	}
}
