package main

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/report"
	"github.com/keybound/keybound/report/learn"
	"github.com/keybound/keybound/sweep"
)

type learnCmd struct {
	upstreamFlags `set:"upstream_note=Without --admin or --state, the default is redis://127.0.0.1:6379"`
	Admin         []string `placeholder:"ADDR" help:"Learn from the traffic that this running keybound has seen. Repeat it to merge several."`
	State         []string `placeholder:"FILE" sep:"none" help:"Learn from the traffic in a file that serve --state wrote. Repeat it to merge several."`
	Match         string   `placeholder:"GLOB" help:"Read only the keys that match, as SCAN takes it."`
	DB            []int    `placeholder:"N" help:"Read only these databases."`
	Sample        uint32   `placeholder:"N" help:"Stop after this many keys."`
	Rate          uint32   `default:"50000" placeholder:"N" help:"The most keys a second; 0 lifts the limit. Default: ${default}."`
}

func (learnCmd) Help() string {
	return `It changes nothing, and prints the policy. Keys give templates and types; traffic also gives the TTLs and caps that the application uses. With --admin or --state, keys are read only if --upstream is given too.

Examples:

  keybound learn --upstream redis://127.0.0.1:6379 > policy.yaml
  keybound learn --admin 127.0.0.1:9380 > policy.yaml
  keybound learn --upstream redis://127.0.0.1:6379 --state keybound.state > policy.yaml`
}

func (c learnCmd) Run() (err error) {
	ctx := context.Background()
	var traffic *audit.Snapshot
	if len(c.Admin)+len(c.State) > 0 {
		if traffic, err = report.Load(ctx, c.Admin, c.State); err != nil {
			return err
		}
	}
	draft := learn.New(traffic)
	if traffic == nil || c.Upstream != "" {
		if err := c.readKeys(ctx, draft); err != nil {
			return err
		}
	}
	result, err := draft.Policy()
	if err != nil {
		return err
	}
	if _, err := os.Stdout.Write(result.Text); err != nil {
		return err
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintf(os.Stderr, "keybound: drafted %s and %s; %d with a TODO\n",
			render.Counted(result.Presets, "preset"), render.Counted(result.Rules, "rule"), result.Questions)
	}
	return nil
}

func (c learnCmd) readKeys(ctx context.Context, draft *learn.Draft) error {
	upstream, err := c.open()
	if err != nil {
		return err
	}
	defer upstream.Close()
	walk := inspect.Walk{Match: c.Match, Databases: c.DB, Sample: int64(c.Sample), Pace: inspect.NewPace(int(c.Rate))}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := sweep.Bar{Terminal: os.Stderr}
		defer bar.Erase()
		walk.Progress = bar.Draw
	}
	return draft.ReadKeys(ctx, upstream, walk)
}
