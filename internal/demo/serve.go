package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/keybound/keybound/internal/hubserver"
	"github.com/keybound/keybound/policy"
)

const (
	// pause is the time between two waves of users.
	pause = 2 * time.Second
	// crowds is how many waves there are before the same users come back, which
	// keeps the embedded Redis small.
	crowds = 10
)

// Serve keeps keybound up under a trickle of traffic until ctx ends.
func Serve(ctx context.Context, w io.Writer, start Starter, mode policy.Mode) (err error) {
	s, err := newStage(start, mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	fmt.Fprintf(w, "keybound is in %s mode, with hub-server's traffic running. Ctrl-C ends it.\n\n", mode)
	fmt.Fprintf(w, "  dashboard  http://%s/\n  report     keybound report --admin %[1]s\n  your own   redis-cli -u redis://%s\n", s.AdminAddr, s.Addr)

	wave := traffic
	for {
		if _, err := wave.Play(ctx, s.service); err != nil && ctx.Err() == nil {
			// A visitor may have flushed the scripts, or changed a key's type.
			fmt.Fprintln(w, err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		wave = hubserver.Traffic{Seed: (wave.Seed + 1) % crowds, Users: 5, Backlog: 3}
	}
}
