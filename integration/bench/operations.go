package main

import (
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// operation is a command to repeat, on keys that exist and have a TTL.
type operation struct {
	name, prefix string
	command      func(key, value string) []string
	create       func(l *lab, pipe redis.Pipeliner, key, value string)
	// bare marks a write that brings no expiry.
	bare bool
}

// elements is how many values one MGET or LRANGE reads.
const elements = 10

func createString(l *lab, pipe redis.Pipeliner, key, value string) { pipe.Set(l.ctx, key, value, 0) }

var (
	get = operation{name: "get", prefix: productKey, create: createString,
		command: func(key, _ string) []string { return []string{"GET", key} }}
	set = operation{name: "set", prefix: productKey, create: createString,
		command: func(key, value string) []string {
			if len(value) > longestArgument {
				// redis-benchmark takes only its last argument from stdin.
				return []string{"SETEX", key, "3600", value}
			}
			return []string{"SET", key, value, "EX", "3600"}
		}}
	incr = operation{name: "incr", prefix: counterKey, bare: true,
		create:  func(l *lab, pipe redis.Pipeliner, key, _ string) { pipe.Set(l.ctx, key, 0, 0) },
		command: func(key, _ string) []string { return []string{"INCR", key} }}
	hset = operation{name: "hset", prefix: cartKey, bare: true,
		create:  func(l *lab, pipe redis.Pipeliner, key, value string) { pipe.HSet(l.ctx, key, "item", value) },
		command: func(key, value string) []string { return []string{"HSET", key, "item", value} }}
	mget = operation{name: "mget", prefix: productKey, create: createString,
		command: func(key, _ string) []string {
			return append([]string{"MGET"}, slices.Repeat([]string{key}, elements)...)
		}}
	lrange = operation{name: "lrange", prefix: feedKey,
		create: func(l *lab, pipe redis.Pipeliner, key, value string) {
			pipe.RPush(l.ctx, key, slices.Repeat([]string{value}, elements))
		},
		command: func(key, _ string) []string { return []string{"LRANGE", key, "0", "-1"} }}

	operations = []operation{get, set, incr, hset, mget, lrange}
)

// prepare creates the operation's keys, and returns its load.
func (o operation) prepare(u *upstream, s shape) load {
	l, value := u.lab, s.value()
	l.fill(u.client, s.keys(), func(pipe redis.Pipeliner, i int) {
		key := numbered(o.prefix, i)
		o.create(l, pipe, key, value)
		pipe.Expire(l.ctx, key, time.Hour)
	})
	work := s.repeated(o.command(o.prefix+anyNumber, value))
	work.raisesSuspects = o.bare
	return work
}

func (o operation) at(s shape) string { return o.name + "/" + s.String() }
