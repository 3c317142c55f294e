// Package proxy listens for clients and moves their bytes. What is said on a
// connection is the business of package session.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/session"
)

// Driver is a way to move bytes.
type Driver string

// The drivers. The default is Epoll where it can be used.
const (
	// Epoll serves many connections on one thread. It needs Linux, and has no TLS.
	Epoll Driver = "epoll"
	// Goroutines gives each connection goroutines of its own.
	Goroutines Driver = "goroutines"
)

// Options configure a Server. Policy and Upstream are required.
type Options struct {
	Policy   *policy.Policy
	Upstream *route.Upstream
	Observer observe.Observer
	Log      *zap.Logger
	Driver   Driver
	// Loops is how many loops the clients are spread over. The default is one for two cores.
	Loops   int
	Sharing session.Sharing
	// TLS, if set, is spoken to clients.
	TLS *tls.Config
	// Protected reports whether clients from other machines must be turned away.
	Protected func() bool
	SplitMSET bool
	// MaxClients defaults to what the limit on open files allows.
	MaxClients int
}

// loop runs one hub.
type loop interface {
	// adopt takes over a client's connection.
	adopt(conn net.Conn) error
	// post runs work within a turn, soon.
	post(work func(*session.Hub))
	// stop closes every connection and ends the loop.
	stop()
}

// Server is a running proxy.
type Server struct {
	options Options
	common  *session.Common
	loops   []loop
	next    atomic.Uint64
	clients atomic.Int64
	// complaints limits the log lines about faults that repeat for every client.
	complaints rate.Sometimes

	// ctx ends with the server.
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	listeners []net.Listener
	draining  bool
}

// New starts a server's loops. Serve then gives it clients.
func New(options Options) (*Server, error) {
	encrypted := options.TLS != nil || options.Upstream.Encrypted()
	switch {
	case options.Driver == "" && (encrypted || runtime.GOOS != "linux"):
		options.Driver = Goroutines
	case options.Driver == "":
		options.Driver = Epoll
	case options.Driver == Epoll && encrypted:
		return nil, errors.New("the epoll driver has no TLS: leave the driver out, or choose goroutines")
	case options.Driver != Epoll && options.Driver != Goroutines:
		return nil, fmt.Errorf("unknown driver %q: choose epoll or goroutines", options.Driver)
	}
	if options.Log == nil {
		options.Log = zap.NewNop()
	}
	if options.Loops <= 0 {
		// Redis runs commands on one core, which a few loops keep full.
		options.Loops = min(max(runtime.GOMAXPROCS(0)/2, 1), 4)
	}

	s := &Server{options: options, complaints: rate.Sometimes{Interval: 5 * time.Second}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.common = &session.Common{
		Routes: options.Upstream, Observer: options.Observer, Sharing: options.Sharing, SplitMSET: options.SplitMSET,
		Left: func() { s.clients.Add(-1) },
		Unreachable: func(addr string, err error) {
			s.complain("cannot reach Redis", zap.String("addr", addr), zap.Error(err))
		},
	}
	s.SetPolicy(options.Policy)
	for range options.Loops {
		start := startGoroutineLoop
		if options.Driver == Epoll {
			start = startEpollLoop
		}
		l, err := start(s)
		if err != nil {
			s.stop()
			return nil, fmt.Errorf("starting the %s driver: %w", options.Driver, err)
		}
		s.loops = append(s.loops, l)
	}
	go s.returnMemory()
	return s, nil
}

// SetPolicy puts a policy in force for the commands that come from now on.
func (s *Server) SetPolicy(p *policy.Policy) { s.common.Policy.Store(p) }

// Clients is the number of connected clients.
func (s *Server) Clients() int { return int(s.clients.Load()) }

// Shutdown stops listening, and lets the commands in flight finish. If the
// context ends first, it closes what is left and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.draining = true
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.mu.Unlock()
	defer s.stop()

	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for s.Clients() > 0 {
		for _, l := range s.loops {
			l.post((*session.Hub).Drain)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
		}
	}
	return nil
}

func (s *Server) stop() {
	s.cancel()
	for _, l := range s.loops {
		l.stop()
	}
}

func (s *Server) complain(message string, fields ...zap.Field) {
	s.complaints.Do(func() { s.options.Log.Warn(message, fields...) })
}

// dial connects to a server for a port.
func (s *Server) dial(addr string) (net.Conn, error) {
	if addr == session.NoServer {
		return nil, errors.New(addr)
	}
	return s.options.Upstream.Dial(s.ctx, addr)
}
