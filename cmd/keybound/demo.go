package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/keybound/keybound/internal/demo"
	"github.com/keybound/keybound/policy"
)

type demoCmd struct {
	Serve  bool   `help:"After the story, keep the proxy, its traffic and the dashboard up."`
	Listen string `group:"With --serve" default:"127.0.0.1:6380" placeholder:"ADDR" help:"Where clients connect. Default: ${default}."`
	Admin  string `group:"With --serve" default:"127.0.0.1:9380" placeholder:"ADDR" help:"Where the dashboard is. Default: ${default}."`
	Mode   string `group:"With --serve" default:"audit" placeholder:"MODE" help:"audit, repair or enforce. Default: ${default}."`
}

func (*demoCmd) Help() string {
	return `Plays a service's traffic through the proxy twice: to find its faults, and to bound them. It needs no Redis, and touches none.

Examples:

  keybound demo
  keybound demo --serve
  keybound demo --serve --mode enforce --admin 127.0.0.1:8080`
}

func (c *demoCmd) Run() error {
	mode, err := policy.ParseMode(c.Mode)
	if err != nil {
		return fmt.Errorf("--mode: %w", err)
	}
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()

	if err := demo.Tell(ctx, os.Stdout, demoStarter(ctx, "", "")); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if !c.Serve {
		fmt.Println("\nTo see the dashboard and try commands of your own: keybound demo --serve")
		return nil
	}
	fmt.Println()
	return demo.Serve(ctx, os.Stdout, demoStarter(ctx, c.Listen, c.Admin), mode)
}

func demoStarter(ctx context.Context, listen, admin string) demo.Starter {
	return func(p *policy.Policy, upstream string) (*demo.Proxy, error) {
		s, err := startStack(ctx, stackOptions{Policy: p, Upstream: upstreamFlags{Upstream: upstream}, Listen: listen, Admin: admin})
		if err != nil {
			return nil, err
		}
		// The data is about to go, so nothing is worth a long wait.
		stop := func() error {
			brief, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
			defer cancel()
			return s.stop(brief)
		}
		return &demo.Proxy{Addr: s.Addr, AdminAddr: s.AdminAddr, Auditor: s.Auditor, Stop: stop}, nil
	}
}
