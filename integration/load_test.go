package integration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/keybound/keybound/internal/redistest"
)

const faultPolicy = `
version: 1
mode: enforce
unmatched: allow
rules:
  - {key: "string:<id...>", type: string, ttl: 1h}
  - {key: "hash:<id...>", type: hash, ttl: 1h}
  - {key: "capped:<id...>", type: list, ttl: 1h, cap: 3, overflow: trim}
  - {key: "journal:<id...>", type: list, ttl: 1h}
`

// The faults make go-redis log every connection that it loses.
func init() { logging.Disable() }

var drivers = []string{"epoll", "goroutines"}

func onBothDrivers(t *testing.T, test func(t *testing.T, flags []string)) {
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) { test(t, []string{"--driver", driver}) })
	}
}

// workers runs a step again and again on several goroutines, for a minute at most.
type workers struct {
	cancel context.CancelFunc
	group  sync.WaitGroup
	// done and failed count the steps.
	done, failed atomic.Int64
	lastError    atomic.Pointer[error]
	// longestGap is the longest that the first worker went without a step done.
	longestGap atomic.Int64
}

func startWorkers(t *testing.T, count int, step func(worker, n int) error) *workers {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	w := &workers{cancel: cancel}
	t.Cleanup(w.stop)
	for worker := range count {
		w.group.Go(func() {
			for n, last := 0, time.Now(); ctx.Err() == nil; n++ {
				if err := step(worker, n); err != nil {
					w.lastError.Store(&err)
					w.failed.Add(1)
					time.Sleep(2 * time.Millisecond)
					continue
				}
				if w.done.Add(1); worker == 0 {
					w.longestGap.Store(max(w.longestGap.Load(), int64(time.Since(last))))
					last = time.Now()
				}
			}
		})
	}
	return w
}

func (w *workers) stop() {
	w.cancel()
	w.group.Wait()
}

// advance waits until so many more steps have succeeded.
func (w *workers) advance(t *testing.T, steps int64) {
	t.Helper()
	goal := w.done.Load() + steps
	redistest.Eventually(t, func() error {
		if w.done.Load() >= goal {
			return nil
		}
		return errors.Join(errors.New("the load makes no progress"), w.failure())
	})
}

func (w *workers) failure() error {
	if last := w.lastError.Load(); last != nil {
		return fmt.Errorf("%d steps failed, the last with: %w", w.failed.Load(), *last)
	}
	return nil
}

// journal is load whose every write can be told apart afterwards. Each worker
// appends rising numbers to its own lists, in pipelines, and never retries.
type journal struct {
	*workers
	client *redis.Client
	// acknowledged holds the numbers that each list was told to have.
	acknowledged []map[string][]int
}

const journalWorkers, journalLists, journalDepth = 12, 6, 4

func startJournal(t *testing.T, addr string) *journal {
	j := &journal{acknowledged: make([]map[string][]int, journalWorkers)}
	j.client = redis.NewClient(&redis.Options{
		Addr: addr, MaxRetries: -1, DialerRetries: 1, PoolSize: 10 * journalWorkers, ReadTimeout: 20 * time.Second,
	})
	t.Cleanup(func() { _ = j.client.Close() })
	for worker := range j.acknowledged {
		j.acknowledged[worker] = map[string][]int{}
	}
	j.workers = startWorkers(t, journalWorkers, func(worker, n int) error {
		ctx, key := context.Background(), fmt.Sprintf("journal:%d:%d", worker, n%journalLists)
		pipe := j.client.Pipeline()
		var pushes []*redis.IntCmd
		for i := range journalDepth {
			pushes = append(pushes, pipe.RPush(ctx, key, n*journalDepth+i))
		}
		mark := fmt.Sprintf("%d/%d", worker, n)
		echo := pipe.Eval(ctx, "return ARGV[1]", []string{key}, mark)
		_, err := pipe.Exec(ctx)
		for i, push := range pushes {
			if push.Err() == nil && push.Val() > 0 {
				j.acknowledged[worker][key] = append(j.acknowledged[worker][key], n*journalDepth+i)
			}
		}
		if err == nil && echo.Val() != mark {
			t.Errorf("worker %d sent %s and got the reply %v", worker, mark, echo.Val())
		}
		return err
	})
	return j
}

// verify holds the lists against what was acknowledged, and returns how many of those writes are gone.
func (j *journal) verify(t *testing.T, direct redis.Cmdable) (lost int) {
	t.Helper()
	j.stop()
	for _, lists := range j.acknowledged {
		for key, numbers := range lists {
			var stored []int
			if err := direct.LRange(t.Context(), key, 0, -1).ScanSlice(&stored); err != nil {
				t.Fatal(err)
			}
			kept := map[int]bool{}
			for i, number := range stored {
				if kept[number] = true; i > 0 && number <= stored[i-1] {
					t.Fatalf("%s has %d after %d: a write was doubled or overtaken", key, number, stored[i-1])
				}
			}
			for _, number := range numbers {
				if !kept[number] {
					lost++
				}
			}
			if ttl := direct.TTL(t.Context(), key).Val(); len(stored) > 0 && ttl <= 0 {
				t.Errorf("%s has no TTL", key)
			}
		}
	}
	return lost
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
