package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/keybound/keybound/proxy/route"
)

// LeaseKey is keybound's own key, in database 0. A walk passes over it.
const LeaseKey = "keybound:sweep-lease"

// Walk visits every key of every database on every primary, once, in bounded
// memory. The zero Walk reads each key's type and TTL as fast as it can.
type Walk struct {
	// Match is a glob as SCAN takes it.
	Match string
	// Databases limits the walk to these.
	Databases []int
	// Sample ends the walk after that many keys, drawn from each place in
	// proportion to its size.
	Sample int64
	Pace   *Pace
	// Ask says what else to read of a key. It is called from several goroutines.
	Ask func(place *Place, key string) Request
	// Progress is told how many of the expected keys have been gone through.
	Progress func(done, expected int64)
}

// Batch is some keys of one place. States[i] answers Requests[i]: it has no Type
// if the key went away meanwhile, and an Err if Redis denied a look at it.
type Batch struct {
	Place    *Place
	Requests []Request
	States   []State

	// covered is how many keys SCAN went through to find these.
	covered int64
}

// Coverage says what a walk that ended without error left out.
type Coverage struct {
	// Sampled is true if Sample cut it short.
	Sampled bool
	// Gaps name the databases that could not be read.
	Gaps []string
}

// readers is how many connections read at once, so that Redis need not wait
// while keybound works on an answer.
const readers = 3

// Run calls visit with one batch at a time, from the caller's goroutine. Any
// failure that might hide keys ends it with an error.
func (w Walk) Run(ctx context.Context, upstream *route.Upstream, visit func(*Batch) error) (coverage Coverage, err error) {
	servers, err := upstream.Primaries(ctx, 0)
	if err != nil {
		return coverage, err
	}
	layout := upstream.Map()
	defer func() { err = explainChange(ctx, upstream, layout, err) }()
	if err := checkSlots(ctx, upstream, layout, servers); err != nil {
		return coverage, err
	}
	places, err := w.places(ctx, servers, layout.Cluster, &coverage)
	if err != nil {
		return coverage, err
	}
	var expected, done, taken int64
	for _, place := range places {
		expected += place.keys
	}
	ahead := expected
	for i := range places {
		place := &places[i]
		pages := &cursor{match: w.Match, pace: w.Pace, repeats: newRepeats(), room: -1, skipLease: place.DB == 0}
		if w.Sample > 0 {
			pages.room = w.Sample - taken
			// Which places hold the keys that match is unknown, so there the first come first.
			if w.Match == "" && place.keys < ahead {
				pages.room = int64(float64(pages.room) * float64(place.keys) / float64(ahead))
			}
			ahead -= place.keys
		}
		err := w.through(ctx, place, pages, func(batch *Batch) error {
			taken += int64(len(batch.Requests))
			if done += batch.covered; w.Progress != nil {
				w.Progress(done, expected)
			}
			return visit(batch)
		})
		if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Command == "SELECT" && Denied(err) {
			coverage.Gaps = append(coverage.Gaps, fmt.Sprintf("database %d: %v", place.DB, err))
		} else if err != nil {
			return coverage, fmt.Errorf("%s, database %d: %w", place.server.Options().Addr, place.DB, err)
		}
		coverage.Sampled = coverage.Sampled || pages.cut
	}
	return coverage, checkSlots(ctx, upstream, layout, servers)
}

func (w Walk) places(ctx context.Context, servers []*redis.Client, cluster bool, coverage *Coverage) ([]Place, error) {
	var all []Place
	for _, server := range servers {
		places, gap, err := survey(ctx, server, cluster)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", server.Options().Addr, err)
		}
		if gap != "" && !slices.Equal(w.Databases, []int{0}) {
			coverage.Gaps = append(coverage.Gaps, gap)
		}
		all = append(all, places...)
	}
	return slices.DeleteFunc(all, func(p Place) bool { return len(w.Databases) > 0 && !slices.Contains(w.Databases, p.DB) }), nil
}

// through walks one place.
func (w Walk) through(ctx context.Context, place *Place, pages *cursor, visit func(*Batch) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan *Batch)
	count := readers
	if w.Pace != nil || place.keys <= fastPage {
		count = 1
	}
	for range count {
		group.Go(func() error { return w.read(ctx, place, pages, batches) })
	}
	go func() {
		_ = group.Wait()
		close(batches)
	}()
	var failed error
	for batch := range batches {
		if failed == nil {
			if failed = visit(batch); failed != nil {
				stop()
			}
		}
	}
	if failed != nil {
		return failed
	}
	return group.Wait()
}

func (w Walk) read(ctx context.Context, place *Place, pages *cursor, batches chan<- *Batch) error {
	conn, err := place.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A slow visitor must not let the server's idle timeout close the connection.
	idle := time.NewTicker(500 * time.Millisecond)
	defer idle.Stop()
	denied := place.Lacks
	for {
		keys, covered, err := pages.next(ctx, conn)
		if err != nil || covered < 0 {
			return err
		}
		batch := &Batch{Place: place, Requests: make([]Request, len(keys)), covered: covered}
		for i, key := range keys {
			if w.Ask != nil {
				batch.Requests[i] = w.Ask(place, key)
			}
			batch.Requests[i].Key = key
			batch.Requests[i].Want &^= denied
		}
		if batch.States, err = All(ctx, conn, batch.Requests); err != nil {
			return err
		}
		if batch.memoryDenied() {
			denied |= Memory
		}
		for sent := false; !sent; {
			select {
			case batches <- batch:
				sent = true
			case <-idle.C:
				conn.Ping(ctx) // a failure shows at the next command
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

// memoryDenied reports whether Redis told the memory of none of many keys, which
// is then not worth an error for each further key.
func (b *Batch) memoryDenied() bool {
	const many = 20
	untold := 0
	for i := range b.States {
		if b.States[i].Memory > 0 {
			return false
		}
		if b.States[i].Type != "" && b.Requests[i].Want&Memory != 0 {
			untold++
		}
	}
	return untold >= many
}
