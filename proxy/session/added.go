package session

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
)

const (
	addedShards = 16
	// maxAdded bounds one generation of one shard: together they hold the last
	// 250,000 to 500,000 added TTLs, which is all of a default grace up to 125,000 a second.
	maxAdded = 1 << 14
	// addedSlack allows for the time until Redis runs the command that is given the window.
	addedSlack = time.Second
)

// addedTTLs remembers, for their grace, the TTLs that keybound added. A command
// that depends on a key's TTL must then act as if there were none.
type addedTTLs struct {
	shards [addedShards]addedShard
	// until is when the last grace ends.
	until atomic.Int64
	// origins says of each swapped database which one its keys were in at first.
	origins atomic.Pointer[map[int]int]
}

type addedShard struct {
	sync.Mutex
	young, old map[uint64]addedTTL
	// until is when the shard's last grace ends.
	until time.Duration
}

// addedTTL ends between earliest and latest, unless a renewal has raised it, at most to renewed.
type addedTTL struct{ earliest, latest, renewed, until time.Duration }

func (a *addedTTLs) any() bool { return a.until.Load() != 0 }

// hash identifies a key in the table, wherever SWAPDB takes it.
func (a *addedTTLs) hash(db int, key []byte) uint64 {
	return policy.KeyHash(origin(a.origins.Load(), db), key)
}

func origin(origins *map[int]int, db int) int {
	if origins != nil {
		if first, swapped := (*origins)[db]; swapped {
			return first
		}
	}
	return db
}

// swap follows a SWAPDB.
func (a *addedTTLs) swap(one, other int) {
	for done := false; !done; {
		before, after := a.origins.Load(), map[int]int{}
		if before != nil {
			maps.Copy(after, *before)
		}
		after[one], after[other] = origin(before, other), origin(before, one)
		done = a.origins.CompareAndSwap(before, &after)
	}
}

// remember notes a TTL that Redis has added since sentAt.
func (a *addedTTLs) remember(key uint64, sentAt, ttl, renewed, grace time.Duration) {
	now := time.Since(started)
	// Redis rounds to milliseconds, and its clock may run a little slower.
	latest := now + ttl + 2*time.Millisecond + grace/1000
	a.put(key, addedTTL{earliest: sentAt + ttl, latest: latest, renewed: renewed, until: now + grace})
}

func (a *addedTTLs) put(key uint64, entry addedTTL) {
	if int64(entry.until) > a.until.Load() {
		a.until.Store(int64(entry.until + TickEvery))
	}
	shard := &a.shards[key%addedShards]
	shard.Lock()
	defer shard.Unlock()
	if len(shard.young) >= maxAdded {
		shard.young, shard.old = shard.old, shard.young
		clear(shard.young)
	}
	if shard.young == nil {
		shard.young = map[uint64]addedTTL{}
	}
	shard.young[key] = entry
	shard.until = max(shard.until, entry.until)
}

// forget removes the key's entry, and returns it.
func (a *addedTTLs) forget(key uint64) addedTTL {
	shard := &a.shards[key%addedShards]
	shard.Lock()
	defer shard.Unlock()
	entry := shard.find(key)
	if entry != (addedTTL{}) {
		delete(shard.young, key)
		delete(shard.old, key)
	}
	return entry
}

func (s *addedShard) find(key uint64) addedTTL {
	if entry, found := s.young[key]; found {
		return entry
	}
	return s.old[key]
}

// window returns the TTL that was added to the key within its grace, if any.
func (a *addedTTLs) window(key uint64, now time.Duration) repair.Window {
	if !a.any() {
		return repair.Window{}
	}
	shard := &a.shards[key%addedShards]
	shard.Lock()
	defer shard.Unlock()
	entry := shard.find(key)
	if now >= entry.until {
		return repair.Window{}
	}
	left := max(entry.earliest-now, time.Millisecond)
	return repair.Window{Low: left - addedSlack, Left: left, High: max(entry.latest-now, entry.renewed)}
}

// expire gives the memory back once every grace has ended.
func (a *addedTTLs) expire(now time.Duration) {
	until := a.until.Load()
	if until == 0 || int64(now) < until || !a.until.CompareAndSwap(until, 0) {
		return
	}
	for i := range a.shards {
		shard := &a.shards[i]
		shard.Lock()
		if shard.until <= now {
			shard.young, shard.old = nil, nil
		} else {
			a.until.CompareAndSwap(0, int64(shard.until))
		}
		shard.Unlock()
	}
}
