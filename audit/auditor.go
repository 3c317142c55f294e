// Package audit turns what the proxy observes into findings, the keyspace matrix
// and metrics.
//
// One goroutine takes the proxy's batches. It counts each event in the matrix
// (matrix.go) and judges it (judge.go). What the application may yet put right
// becomes a suspect (suspects.go), waits for its grace (grace.go), is looked up
// in Redis (check.go), and is a finding (record.go) only if Redis confirms it.
package audit

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const (
	queuedBatches = 128
	tick          = 20 * time.Millisecond
	// lag is how long an event may take from Redis's reply to the auditor.
	lag = 2 * observe.FlushEvery
)

// Upstream gives keybound's own connection to a database. A *route.Upstream is one.
type Upstream interface {
	Client(db int) redis.UniversalClient
}

// Options configure an Auditor. Policy and Upstream are required.
type Options struct {
	Policy   *policy.Policy
	Upstream Upstream
	Log      *zap.Logger
	// ShowKeys adds sample keys to findings and to the matrix.
	ShowKeys bool
	// State, if set, is added to what the Auditor sees, and is saved every few
	// seconds and on Close.
	State *State
	// Clients, if set, tells the metrics how many clients are connected.
	Clients func() int
	// Version labels keybound_build_info.
	Version string
}

// Auditor is an observe.Observer. Its methods are safe for concurrent use.
type Auditor struct {
	options  Options
	instance string
	started  time.Time
	// restored is what the state file held, or nil.
	restored *Snapshot
	metrics  *metrics

	batches chan *observe.Batch
	// queued and judged count batches; lost is the moment at which one was last turned away.
	queued, judged atomic.Uint64
	lost           atomic.Int64
	settling       atomic.Int32

	stop    context.CancelFunc
	running sync.WaitGroup
	close   sync.Once
	closed  error

	mu     sync.Mutex
	policy *policy.Policy
	matrix matrix
	book   book
	grace  grace
	pushes *pushes
	scan   *Scan
	// batch numbers the batch being judged, and now is its time.
	batch uint32
	now   moment
	// warmed keeps the compiler from dropping what warm reads.
	warmed uint64
}

// moment is a time on the monotonic clock, counted from the Auditor's start.
type moment = time.Duration

// New starts an Auditor. Close ends it.
func New(options Options) *Auditor {
	if options.Log == nil {
		options.Log = zap.NewNop()
	}
	a := &Auditor{
		options:  options,
		instance: rand.Text(),
		started:  time.Now(),
		batches:  make(chan *observe.Batch, queuedBatches),
		policy:   options.Policy,
		matrix:   newMatrix(options.ShowKeys),
		book:     newBook(),
		grace:    newGrace(),
	}
	a.lost.Store(-int64(time.Hour))
	a.metrics = newMetrics(a)
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	if options.State != nil {
		a.restore(options.State.restored)
		a.running.Go(func() { a.keepSaving(ctx) })
	}
	a.running.Go(func() { a.run(ctx) })
	return a
}

// Observe takes a batch from the proxy, unless too many are waiting.
func (a *Auditor) Observe(batch *observe.Batch) bool {
	select {
	case a.batches <- batch:
		a.queued.Add(1)
		return true
	default:
		a.lost.Store(int64(a.clock()))
		return false
	}
}

func (a *Auditor) clock() moment { return time.Since(a.started) }

func (a *Auditor) run(ctx context.Context) {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	ticking := true
	for {
		var lines []logLine
		select {
		case <-ctx.Done():
			return
		case batch := <-a.batches:
			a.take(batch)
		case trip := <-a.grace.returned:
			a.mu.Lock()
			a.land(trip)
			// After a trip that was not full, the next tick gathers a better one.
			if len(trip.looks)+len(trip.repairs) >= tripSize {
				a.dispatch(ctx)
			}
			a.mu.Unlock()
		case <-timer.C:
			// A follow-up that waits in the queue must be seen before its suspect is judged.
			for range len(a.batches) {
				a.take(<-a.batches)
			}
			a.mu.Lock()
			a.advance(ctx)
			a.matrix.forgetConnections(a.clock())
			lines = a.dueLines()
			ticking = a.grace.table.count > 0 || len(a.book.unlogged) > 0 || !a.grace.early.empty()
			a.mu.Unlock()
			a.write(lines)
			if ticking {
				timer.Reset(tick)
			}
			continue
		}
		if !ticking {
			ticking = true
			timer.Reset(tick)
		}
	}
}

func (a *Auditor) take(batch *observe.Batch) {
	for _, latency := range batch.Latencies {
		a.metrics.latency.Observe(latency.Seconds())
	}
	a.mu.Lock()
	a.batch++
	a.now = batch.At.Sub(a.started)
	a.book.at = time.Now()
	a.matrix.begin(batch)
	a.noteFlush(batch)
	var hashes [warmEvents]uint64
	for events := range slices.Chunk(batch.Events, warmEvents) {
		a.warm(events, &hashes)
		for i := range events {
			a.judge(&events[i], hashes[i])
		}
	}
	a.mu.Unlock()
	batch.Release()
	a.judged.Add(1)
}

// SetPolicy follows a successful reload, and counts it.
func (a *Auditor) SetPolicy(p *policy.Policy) {
	a.mu.Lock()
	a.policy = p
	a.mu.Unlock()
	a.metrics.reloaded(true)
}

// ReloadFailed counts a reload that kept the old policy.
func (a *Auditor) ReloadFailed() { a.metrics.reloaded(false) }

// SetUpstreamUp tells the metrics whether Redis answers.
func (a *Auditor) SetUpstreamUp(up bool) { a.metrics.upstreamUp.Set(flag(up)) }
