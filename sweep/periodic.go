package sweep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
)

const (
	// A lease is good for one interval, within these bounds, and is renewed when a
	// third of that has passed.
	shortestLease = 3 * time.Second
	longestLease  = 30 * time.Second
	// policyPoll is how soon a sweep notices a reload.
	policyPoll = 50 * time.Millisecond
	// releaseTimeout bounds giving the lease back at shutdown.
	releaseTimeout = time.Second
)

var errReloaded = errors.New("the policy was reloaded")

// Periodic sweeps at intervals. Of all that do so before one Redis, one sweeps in
// each interval. In audit mode each makes a dry run, and takes no lease.
type Periodic struct {
	Upstream *route.Upstream
	// Policy returns the one in force. A sweep stops when that changes.
	Policy func() *policy.Policy
	// Every is the time from the start of one sweep to the start of the next.
	Every time.Duration
	// Rate and ShowKeys are as in Options.
	Rate     int
	ShowKeys bool
	Log      *zap.Logger
	// Done is given each complete report, and Failed called for each sweep without one.
	Done   func(*Report)
	Failed func()
}

// Run sweeps at once and then at every interval, until ctx ends.
func (p Periodic) Run(ctx context.Context) {
	for ctx.Err() == nil {
		started := time.Now()
		report, err := p.once(ctx, started)
		wait := min(p.Every, p.leaseTTL())
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errReloaded):
			wait = 0
		case err != nil:
			p.Log.Warn("the sweep failed", zap.Error(err))
			p.Failed()
			// Trying again soon must not keep Redis under a sweep's load for good.
			wait = max(wait, min(p.Every, 10*time.Since(started)))
		case report != nil:
			p.log(report)
			p.Done(report)
			wait = p.Every - time.Since(started)
		}
		_ = sleep(ctx, wait)
	}
}

func (p Periodic) leaseTTL() time.Duration { return min(max(p.Every, shortestLease), longestLease) }

// once returns no report and no error if it is another keybound's turn.
func (p Periodic) once(ctx context.Context, started time.Time) (*Report, error) {
	current := p.Policy()
	options := Options{Mode: DryRun, Rate: p.Rate, ShowKeys: p.ShowKeys}
	var held *lease
	if current.Mode != policy.Audit {
		var err error
		options.Mode = Apply
		held, err = acquire(ctx, p.Upstream.Client(0), p.leaseTTL())
		switch {
		case inspect.Refused(err, "OOM"):
			// A full server has no room for a lease, and needs the sweep most.
		case err != nil:
			return nil, fmt.Errorf("taking the lease %s: %w", inspect.LeaseKey, err)
		case held == nil:
			return nil, nil
		}
	}

	sweeping, stop := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		stop(p.watch(sweeping, current, held))
	}()
	report, err := Run(sweeping, p.Upstream, current, options)
	stop(nil)
	<-watched

	if held != nil {
		// After a whole sweep the lease stays for the rest of the interval, so that
		// no other keybound repeats it. If this fails, the lease runs out by itself.
		var rest time.Duration
		if err == nil {
			rest = p.Every - p.Every/100 - time.Since(started)
		}
		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		_ = held.extend(releasing, rest)
	}
	return report, err
}

// watch renews the lease, and returns why the sweep must stop.
func (p Periodic) watch(ctx context.Context, current *policy.Policy, held *lease) error {
	renewed := time.Now()
	for sleep(ctx, policyPoll) == nil {
		if p.Policy() != current {
			return errReloaded
		}
		if held != nil && time.Since(renewed) > p.leaseTTL()/3 {
			renewed = time.Now()
			renewing, cancel := context.WithTimeout(ctx, p.leaseTTL()/2)
			err := held.extend(renewing, p.leaseTTL())
			cancel()
			if err != nil {
				return fmt.Errorf("renewing the lease: %w", err)
			}
		}
	}
	return nil
}

func (p Periodic) log(report *Report) {
	dry := zap.Bool("dry_run", report.Mode != Apply)
	p.Log.Info("swept", dry, zap.Int64("keys", report.Keys), zap.Int("findings", len(report.Findings)), zap.Duration("took", report.Took.Duration()))
	for _, change := range report.Changes {
		p.Log.Info("sweep change", dry, zap.String("rule", change.Rule), zap.String("action", string(change.Action)),
			zap.Int64("keys", change.Keys), zap.Int64("elements", change.Elements))
	}
	for _, note := range report.Unchecked {
		p.Log.Warn("the sweep left keys unchecked", zap.String("rule", note.Rule), zap.String("reason", note.Reason), zap.Int64("keys", note.Keys))
	}
}
