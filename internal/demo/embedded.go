package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// tick is how often the embedded Redis's clock moves.
const tick = 10 * time.Millisecond

// embedded is a miniredis on loopback, with what it lacks of Redis made up for.
type embedded struct {
	*miniredis.Miniredis
	stopClock context.CancelFunc
}

func startEmbedded() (*embedded, error) {
	mini, err := miniredis.Run()
	if err != nil {
		return nil, fmt.Errorf("starting the embedded Redis: %w", err)
	}
	mini.Server().SetPreHook(commentOutShebang(mini.Server()))
	ctx, stop := context.WithCancel(context.Background())
	go runClock(ctx, mini)
	return &embedded{Miniredis: mini, stopClock: stop}, nil
}

func (e *embedded) close() {
	e.stopClock()
	e.Close()
}

// commentOutShebang lets miniredis run a script that begins with "#!lua". The
// line's flags concern memory limits and replicas, and it has neither.
func commentOutShebang(s *server.Server) server.Hook {
	return func(peer *server.Peer, command string, args ...string) bool {
		if command != "EVAL" || len(args) == 0 || !strings.HasPrefix(args[0], "#!") {
			return false
		}
		s.Dispatch(peer, slices.Concat([]string{command, "--" + args[0]}, args[1:]))
		return true
	}
}

// runClock makes TTLs run down, which in miniredis they do only when told to.
func runClock(ctx context.Context, mini *miniredis.Miniredis) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			now := time.Now()
			mini.FastForward(now.Sub(last))
			last = now
		}
	}
}
