// Package sweep bounds the keys that are already in Redis: it scans them, and
// backfills, clamps, trims and prunes them.
package sweep

import (
	"context"
	"time"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
)

// Mode is how far a run goes.
type Mode string

// The modes. Only Apply changes anything.
const (
	Scan   Mode = "scan"
	DryRun Mode = "dry-run"
	Apply  Mode = "apply"
)

// DefaultRate is a sweep's rate limit unless the operator sets another.
const DefaultRate = 20_000

// Options say what a run does. Mode is required.
type Options struct {
	Mode Mode
	// Match is a glob as SCAN takes it, and Databases those to look in; empty is all.
	Match     string
	Databases []int
	// Sample ends the run after that many keys.
	Sample int64
	// Rate is the most keys a second; zero sets no limit. A second look or a change
	// counts as another key, and so do ten elements dropped.
	Rate int
	// Grace, if set, replaces the policy's.
	Grace *time.Duration
	// ShowKeys adds sample keys to the report.
	ShowKeys bool
	// Progress is told how many of the expected keys have been gone through.
	Progress func(done, expected int64)
}

// run is one scan or sweep. Only ask is called from other goroutines.
type run struct {
	Options
	upstream *route.Upstream
	policy   *policy.Policy
	pace     *inspect.Pace
	tally    *tally
	queue    queue
}

// Run scans or sweeps every database of every primary. After an error the report
// is marked incomplete, and tells what was changed until then.
func Run(ctx context.Context, upstream *route.Upstream, p *policy.Policy, options Options) (*Report, error) {
	started := time.Now()
	r := &run{Options: options, upstream: upstream, policy: p, pace: inspect.NewPace(options.Rate), tally: newTally(p, options.ShowKeys)}
	walk := inspect.Walk{
		Match: r.Match, Databases: r.Databases, Sample: r.Sample, Pace: r.pace, Progress: r.Progress, Ask: r.ask,
	}
	coverage, err := walk.Run(ctx, upstream, func(batch *inspect.Batch) error {
		r.visit(batch)
		return r.settle(ctx, false)
	})
	if err == nil {
		err = r.settle(ctx, true)
	}
	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	report := r.tally.report(started, coverage)
	report.Mode, report.Match, report.Complete = r.Mode, render.Text(r.Match), err == nil
	return report, err
}

func (r *run) ask(place *inspect.Place, key string) inspect.Request {
	rule := r.policy.Match(place.DB, []byte(key))
	want := r.wants(rule) | inspect.Memory
	switch {
	case rule != nil && rule.MaxValueBytes > 0:
		want |= inspect.Size | inspect.Elements
	case place.Disturbs:
	case rule != nil:
		want |= inspect.Size
	default:
		want |= inspect.Count // of a string, its memory says enough
	}
	return inspect.Request{Key: key, Want: want, Rule: rule}
}

// wants is what it takes to judge a key's TTL and size.
func (r *run) wants(rule *policy.Rule) inspect.Want {
	want := inspect.FieldTTLs
	if rule == nil {
		return want
	}
	if rule.Cap > 0 || rule.Retention != nil && r.Mode != Scan {
		want |= inspect.Size
	}
	if len(rule.OnValue) > 0 {
		want |= inspect.OnValue
	}
	return want
}

// visit counts a batch, and queues the keys that call for a second look.
func (r *run) visit(batch *inspect.Batch) {
	suspects := waiting{place: batch.Place}
	for i := range batch.Requests {
		key, rule, state := batch.Requests[i].Key, batch.Requests[i].Rule, &batch.States[i]
		if state.Err != nil {
			r.tally.unchecked.add(rule, state.Err.Error(), 1, 0)
		}
		if state.Type == "" {
			continue
		}
		r.tally.count(batch.Place.DB, key, rule, state)
		if rule == nil {
			continue
		}
		broken := judge(rule, state, r.slack(batch.Place, state))
		r.tally.found(&target{key: key, rule: rule, state: state, findings: broken &^ transient})
		s := suspect{key: key, rule: rule, broken: broken & transient, unchecked: state.Err != nil}
		if r.Mode == Scan {
			if s.broken == 0 || !r.tally.admit(s, &state.Stored) {
				continue
			}
		} else if s.broken |= judge(rule, state, 0) & transient; s.broken == 0 && !prunable(rule, state) {
			continue
		}
		suspects.add(s, r.grace(rule))
	}
	r.queue.push(suspects)
}

// transient holds the kinds that the application may mend within grace.
const transient = policy.MissingTTL | policy.TTLTooLong | policy.OverCap

func judge(rule *policy.Rule, state *inspect.State, slack int64) policy.Kinds {
	stored := state.Stored
	stored.Slack = slack
	broken := rule.Judge(&stored)
	if state.Err != nil && state.Type == "hash" {
		// Its fields may expire, for all that could be read.
		broken &^= policy.MissingTTL
	}
	return broken
}

// slack is granted to every stream, as a key does not show whether its writer
// sends "MAXLEN ~".
func (r *run) slack(place *inspect.Place, state *inspect.State) int64 {
	if state.Type == "stream" {
		return place.StreamSlack
	}
	return 0
}

func (r *run) grace(rule *policy.Rule) time.Duration {
	if r.Grace != nil {
		return *r.Grace
	}
	return rule.Grace
}
