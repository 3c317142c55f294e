package main

import (
	"context"
	"time"

	"github.com/keybound/keybound/sweep"
)

type sweepCmd struct {
	Policy string `placeholder:"FILE" help:"The policy file (required)."`
	Apply  bool   `help:"Make the changes, whatever the file's mode."`
	walkFlags
	Rate int `default:"20000" placeholder:"N" help:"The most keys a second; 0 lifts the limit. Default: ${default}."`
}

func (sweepCmd) Help() string {
	return `Without --apply it only says what it would do. It can be interrupted and run again at any point. Exits with 1 if findings are left, or something could not be checked.

Examples:

  keybound sweep --policy policy.yaml --upstream redis://localhost:6379
  keybound sweep --policy policy.yaml --match 'wake_ledger:*' --apply`
}

func (c *sweepCmd) Run() error {
	loaded, err := policyFlags{Policy: c.Policy}.require()
	if err != nil {
		return err
	}
	options := sweep.Options{Mode: sweep.DryRun, Rate: c.Rate}
	if c.Apply {
		options.Mode = sweep.Apply
	}
	return c.walk(loaded, options)
}

// sweepEvery sweeps until ctx ends; an interval of zero turns that off. The
// function that it returns gives the sweep a moment to hand back its lease.
func (s *stack) sweepEvery(ctx context.Context, every time.Duration, rate int, showKeys bool) (await func()) {
	if every <= 0 {
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		sweep.Periodic{
			Upstream: s.Upstream, Policy: s.policy.Load, Every: every, Rate: rate, ShowKeys: showKeys, Log: s.log,
			Done:   func(report *sweep.Report) { s.Auditor.Swept(report.Summary(), report.Took.Duration()) },
			Failed: s.Auditor.SweepFailed,
		}.Run(ctx)
	}()
	return func() {
		select {
		case <-ended:
		case <-time.After(time.Second):
		}
	}
}
