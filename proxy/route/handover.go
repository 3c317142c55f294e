package route

import (
	"context"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"
)

const (
	// handoverLimit ends a handover whose sentinel has died or is stuck: the
	// sentinel's own limit is minutes, in which a sound primary would stand idle.
	handoverLimit = 10 * time.Second
	// holdLimit is how long into a handover connections wait for its end. It
	// covers the second that a sentinel takes, and is below clients' usual timeouts.
	holdLimit = 2 * time.Second
	holdStep  = 5 * time.Millisecond
)

var errHandover = errors.New("a sentinel is promoting a replica")

// handover is the time in which a sentinel promotes a replica. The old primary
// still acknowledges writes then, which the new one never gets, so it is sent none.
type handover struct {
	from  string
	since time.Time
}

func (h handover) withholds(primary string) bool {
	return h.from == primary && time.Since(h.since) < handoverLimit
}

// beginHandover is called with publishing held.
func (s *sentinels) beginHandover(w *watcher, from string) {
	now := time.Now()
	w.handover = handover{from, now}
	if s.isPrimary(from) {
		s.handoverAt.Store(&now)
		s.publish(&Map{})
		s.log.Info("left the primary, as a sentinel is promoting a replica", zap.String("sentinel", w.addr))
	}
}

// awaitHandover returns when there is a primary, or none is about to come.
func (u *Upstream) awaitHandover(ctx context.Context) {
	for len(u.Map().Primaries) == 0 {
		if began := u.handoverAt.Load(); began == nil || time.Since(*began) > holdLimit || !await(ctx, holdStep, nil) {
			return
		}
	}
}

// Hold returns a listener whose clients wait out a handover, and so are served
// by the new primary rather than told that there is none.
func (u *Upstream) Hold(listener net.Listener) net.Listener {
	open, closed := context.WithCancel(u.ctx)
	return &holdingListener{Listener: listener, upstream: u, open: open, closed: closed}
}

type holdingListener struct {
	net.Listener
	upstream *Upstream
	open     context.Context
	closed   context.CancelFunc
}

func (l *holdingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if l.upstream.awaitHandover(l.open); l.open.Err() != nil {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *holdingListener) Close() error {
	l.closed()
	return l.Listener.Close()
}
