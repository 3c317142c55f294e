package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	feeds   = 1000
	feedCap = 256
)

func init() {
	register(suite{name: "repair", about: "a bare LPUSH against LPUSH, LTRIM and EXPIRE", order: 30, cells: []cell{
		pushCell(unpipelined), pushCell(pipelined),
	}})
}

// pushCell counts a push as one request, however many commands bound it.
func pushCell(sh shape) cell {
	return cell{"lpush/" + sh.String(), func(l *lab) result {
		u, value := l.startRedis(), sh.value()
		l.fill(u.client, feeds, func(pipe redis.Pipeliner, i int) {
			pipe.RPush(l.ctx, numbered(feedKey, i), slices.Repeat([]string{value}, feedCap))
			pipe.Expire(l.ctx, numbered(feedKey, i), time.Hour)
		})
		bounded := sh.pipelined(feedKey, feeds, func(key string) [][]string {
			return [][]string{{"LPUSH", key, value}, {"LTRIM", key, "0", "255"}, {"EXPIRE", key, "3600"}}
		})
		bare := sh.pipelined(feedKey, feeds, func(key string) [][]string { return [][]string{{"LPUSH", key, value}} })

		// Lists of keybound's own, or a peer's LTRIM would hide a missing repair.
		own := l.startRedis()
		l.fill(own.client, feeds, func(pipe redis.Pipeliner, i int) {
			pipe.RPush(l.ctx, numbered(feedKey, i), slices.Repeat([]string{value}, feedCap))
		})
		s := l.compare(slices.Concat(
			l.peers(u, bounded),
			l.keybounds(u, bounded, serving{name: "keybound, all three"}),
			l.keybounds(own, bare, serving{finds: "over-cap"}))...)
		l.confirmBounded(own)
		return s.result(s.against(throughput, subject, twemproxy, 1.5))
	}}
}

func (l *lab) confirmBounded(u *upstream) {
	expiring := 0
	for i := range feeds {
		key := numbered(feedKey, i)
		length, err := u.client.LLen(l.ctx, key).Result()
		l.check(err)
		if length != feedCap {
			l.check(fmt.Errorf("keybound left a list of %d under a cap of %d", length, feedCap))
		}
		if u.client.TTL(l.ctx, key).Val() > 0 {
			expiring++
		}
	}
	// A short run may not have pushed to every list.
	if expiring < feeds/2 {
		l.check(fmt.Errorf("keybound gave only %d of %d lists a TTL", expiring, feeds))
	}
}
