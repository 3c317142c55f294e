package hubserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Key is what Redis holds under one name.
type Key struct {
	Type string
	// Content is a string's value or a collection's elements, in an order that
	// equal collections share.
	Content []string
	// TTL is negative if the key has none.
	TTL time.Duration
}

// Keys is a whole database, by name.
type Keys map[string]Key

// ReadKeys reads every key of a small database.
func ReadKeys(ctx context.Context, client *redis.Client) (Keys, error) {
	names, err := client.Keys(ctx, "*").Result()
	if err != nil {
		return nil, err
	}
	keys := Keys{}
	for _, name := range names {
		kind, ttl := client.Type(ctx, name), client.PTTL(ctx, name)
		content, err := readContent(ctx, client, name, kind.Val())
		if err := errors.Join(kind.Err(), ttl.Err(), err); err != nil {
			return nil, err
		}
		keys[name] = Key{Type: kind.Val(), Content: content, TTL: ttl.Val()}
	}
	return keys, nil
}

func readContent(ctx context.Context, client *redis.Client, name, kind string) ([]string, error) {
	switch kind {
	case "list":
		return client.LRange(ctx, name, 0, -1).Result()
	case "set":
		members, err := client.SMembers(ctx, name).Result()
		slices.Sort(members)
		return members, err
	case "hash":
		// fmt prints a map in the order of its keys.
		fields, err := client.HGetAll(ctx, name).Result()
		return []string{fmt.Sprint(fields)}, err
	case "zset":
		members, err := client.ZRangeWithScores(ctx, name, 0, -1).Result()
		return []string{fmt.Sprint(members)}, err
	default:
		value, err := client.Get(ctx, name).Result()
		return []string{value}, err
	}
}

// Tally measures what the service's faults left in a database.
type Tally struct {
	Keys, NoTTL int
	// PastCap counts the lists longer than QueueCap.
	PastCap, LongestList int
	// AckedLife is the longest TTL of an acknowledged command, to the hour.
	AckedLife time.Duration
}

// Tally adds the keys up.
func (k Keys) Tally() Tally {
	tally := Tally{Keys: len(k)}
	for name, key := range k {
		if key.TTL < 0 {
			tally.NoTTL++
		}
		if key.Type == "list" {
			tally.LongestList = max(tally.LongestList, len(key.Content))
			if len(key.Content) > QueueCap {
				tally.PastCap++
			}
		}
		if strings.HasPrefix(name, "relay:cmd:") && strings.Contains(key.Content[0], `"status":"acked"`) {
			tally.AckedLife = max(tally.AckedLife, key.TTL.Round(time.Hour))
		}
	}
	return tally
}
