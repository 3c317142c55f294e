package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/sweep"
)

type scanCmd struct {
	Policy string `placeholder:"FILE" help:"The policy file. Without one, every key is grouped under an inferred template."`
	walkFlags
	Sample int64          `placeholder:"N" help:"Stop after this many keys."`
	Rate   int            `default:"50000" placeholder:"N" help:"The most keys a second; 0 lifts the limit. Default: ${default}."`
	Grace  *time.Duration `placeholder:"DURATION" help:"Wait this long, instead of the policy's grace, for a writer's own EXPIRE or trim; 0s suits a copy that nothing writes to."`
}

func (scanCmd) Help() string {
	return `Reads every database of every primary, or of the replica that the URL names. Exits with 1 on findings.

Examples:

  keybound scan --upstream redis://localhost:6379
  keybound scan --policy policy.yaml --match 'session:*' --sample 10000
  keybound scan --policy policy.yaml --upstream redis://replica:6379 --rate 0 --format json`
}

func (c *scanCmd) Run() error {
	if c.Sample < 0 || c.Grace != nil && *c.Grace < 0 {
		return errors.New("--sample and --grace cannot be negative")
	}
	loaded, err := policyFlags{Policy: c.Policy}.load()
	if err != nil {
		return err
	}
	return c.walk(loaded, sweep.Options{Mode: sweep.Scan, Sample: c.Sample, Rate: c.Rate, Grace: c.Grace})
}

// walkFlags are those that scan and sweep share.
type walkFlags struct {
	upstreamFlags
	formatFlag
	Match    string `placeholder:"GLOB" help:"Only the keys that match this, as SCAN takes it."`
	DB       []int  `name:"db" placeholder:"N" help:"Only these databases. Default: all, whichever the URL names."`
	ShowKeys bool   `help:"Show a few real keys of each row."`
}

// walk runs a scan or a sweep, and prints its report.
func (f *walkFlags) walk(loaded *policy.Policy, options sweep.Options) error {
	if slices.Min(append([]int{options.Rate}, f.DB...)) < 0 {
		return errors.New("--rate and --db cannot be negative")
	}
	upstream, err := f.open()
	if err != nil {
		return err
	}
	defer upstream.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal does not wait for the step under way.
	context.AfterFunc(ctx, stop)

	options.Match, options.Databases, options.ShowKeys = f.Match, f.DB, f.ShowKeys
	bar := sweep.Bar{Terminal: os.Stderr}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		options.Progress = bar.Draw
	}
	report, failure := sweep.Run(ctx, upstream, loaded, options)
	if options.Progress != nil {
		bar.Erase()
	}
	// Counts cut short could pass for a result, but changes that were made must be told.
	if failure == nil || options.Mode == sweep.Apply {
		if err := report.Write(os.Stdout, f.Format); err != nil {
			return err
		}
	}
	switch {
	case failure != nil:
		return fmt.Errorf("stopped after %d keys, and safe to run again: %w", report.Keys, failure)
	case !report.Clean():
		return exitCode(exitFailed)
	}
	return nil
}
