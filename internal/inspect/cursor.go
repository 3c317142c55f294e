package inspect

import (
	"context"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// cursor is one SCAN, which the readers of a place advance in turn.
type cursor struct {
	match     string
	pace      *Pace
	skipLease bool

	mu      sync.Mutex
	repeats *repeats
	at      uint64
	// room is how many more keys the sample takes; negative without one.
	room       int64
	ended, cut bool
}

// next returns a page of keys that no earlier page had, and how many keys SCAN
// went through for it: a negative number after the last page.
func (c *cursor) next(ctx context.Context, conn *redis.Conn) (keys []string, covered int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return nil, -1, nil
	}
	page := c.pace.page()
	if err := c.pace.Wait(ctx, page); err != nil {
		return nil, 0, err
	}
	scan := conn.Scan(ctx, c.at, c.match, int64(page))
	if err := Failure(scan); err != nil {
		return nil, 0, err
	}
	keys, c.at = scan.Val()
	c.ended = c.at == 0
	keys = slices.DeleteFunc(keys, func(key string) bool { return c.skipLease && key == LeaseKey || c.repeats.seen(key) })
	if c.room >= 0 {
		c.cut = int64(len(keys)) > c.room || int64(len(keys)) == c.room && !c.ended
		keys = keys[:min(int64(len(keys)), c.room)]
		c.room -= int64(len(keys))
		c.ended = c.ended || c.cut
	}
	if c.match != "" {
		return keys, int64(page), nil
	}
	return keys, int64(len(keys)), nil
}
