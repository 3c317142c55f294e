package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/child"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/report"
)

const (
	// runPatience is how long Redis has to come up, and commands in flight to end.
	runPatience = 3 * time.Second
	// checkPatience is how long the last checks may take, once their grace is over.
	checkPatience = time.Minute
)

type runCmd struct {
	policyFlags
	upstreamFlags `set:"upstream_note=Required"`
	gateFlags
	formatFlag
	Output   string   `placeholder:"FILE" help:"Write the report here instead of after the command's output. The table then goes to stderr."`
	ShowKeys bool     `help:"Add sample keys to the report."`
	Command  []string `arg:"" passthrough:"partial" help:"The command and its arguments, after --."`
}

func (runCmd) Help() string {
	return `The command finds the proxy in REDIS_URL and REDIS_ADDR. If it fails, keybound exits with its code. --fail-on defaults to P1.

Examples:

  keybound run --policy policy.yaml --upstream redis://127.0.0.1:6379 -- go test -count=1 ./...
  keybound run --policy policy.yaml --upstream redis://127.0.0.1:6379/9 --write-baseline baseline.json -- npm test
  keybound run --policy policy.yaml --upstream redis://127.0.0.1:6379/9 --baseline baseline.json --fail-on P2 -- npm test`
}

func (c runCmd) Run() error {
	if c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if len(c.Command) == 0 {
		return errors.New("give the command to run after --")
	}
	// Tests flush what they are pointed at, so it is never a default.
	if c.Upstream == "" {
		return errors.New("--upstream is required: the Redis that the command may write to")
	}
	rules, err := c.load()
	if err != nil {
		return err
	}
	gate, err := c.gate()
	if err != nil {
		return err
	}
	gate.Suite = rules
	out := os.Stdout
	if c.Output != "" {
		if out, err = os.Create(c.Output); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
		defer out.Close()
	}

	snapshot, code, err := c.observe(rules)
	if err != nil {
		return err
	}
	if code != 0 {
		defer fmt.Fprintf(os.Stderr, "keybound: the run ended with code %d, so the report may be incomplete\n", code)
	}
	failed, err := c.conclude(out, gate, snapshot, code == 0)
	switch {
	case code != 0:
		if err != nil {
			fmt.Fprintf(os.Stderr, "keybound: %v\n", err)
		}
		return exitCode(code)
	case failed:
		return exitCode(exitFailed)
	default:
		return err
	}
}

// observe runs the command through a private proxy, and waits out its writes'
// grace. The code is the command's, or that of a signal that ended the wait.
func (c runCmd) observe(rules *policy.Policy) (snapshot *audit.Snapshot, code int, err error) {
	s, err := startStack(context.Background(), stackOptions{
		Policy: rules, Upstream: c.upstreamFlags, ShowKeys: c.ShowKeys, Wait: runPatience, Log: logFlags{LogLevel: zap.ErrorLevel}.logger(),
	})
	if err != nil {
		return nil, 0, err
	}
	signals, release := child.Signals()
	defer release()
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), runPatience)
		defer cancel()
		_ = s.stop(ctx) // there is no state file to lose
	}()
	if code, err = child.Run(c.Command, child.Environ(os.Environ(), s.Addr, s.Upstream.DB()), signals); err != nil {
		return nil, 0, err
	}

	grace := rules.Grace
	for _, rule := range rules.Rules {
		grace = max(grace, rule.Grace)
	}
	waiting, stopWaiting := context.WithTimeout(context.Background(), grace+checkPatience)
	defer stopWaiting()
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		draining, cancel := context.WithTimeout(waiting, runPatience)
		defer cancel()
		s.drain(draining)
		_ = s.Auditor.Settle(waiting) // what is left shows as pending, which fails the gate
	}()
	select {
	case <-settled:
	case sig := <-signals:
		code = cmp.Or(code, child.CodeOf(sig))
	}
	return s.Auditor.Snapshot(), code, nil
}

// conclude writes the baseline, if the run was whole, and the report.
func (c runCmd) conclude(out *os.File, gate report.Gate, snapshot *audit.Snapshot, whole bool) (failed bool, err error) {
	if c.WriteBaseline != "" && (!whole || report.Unjudged(snapshot) > 0) {
		c.WriteBaseline = ""
		fmt.Fprintln(os.Stderr, "keybound: no baseline was written, since it could lack findings")
	}
	judged, err := c.judge(gate, snapshot)
	if err != nil {
		return false, err
	}
	if err = judged.Write(out, c.Format); err == nil && c.Output != "" {
		err = judged.Write(os.Stderr, render.Plain)
	}
	return err == nil && judged.Failed(), err
}
