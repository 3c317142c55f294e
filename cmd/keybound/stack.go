package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/admin"
	"github.com/keybound/keybound/internal/listen"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/report"
)

// stackOptions configure startStack. Only Policy is required.
type stackOptions struct {
	Policy   *policy.Policy
	Upstream upstreamFlags
	// Listen defaults to a free loopback port. Without Admin there is no admin port.
	Listen, Admin string
	// State is the path of the state file, if there is to be one.
	State    string
	ShowKeys bool
	// Wait is how long Redis has to become usable.
	Wait time.Duration
	// Unprotected admits other hosts even where Redis's protected mode would not.
	Unprotected bool
	// Proxy holds the proxy's own options. The stack fills in its parts.
	Proxy proxy.Options
	Log   *zap.Logger
}

// stack is the proxy with its auditor and its admin port.
type stack struct {
	// Addr and AdminAddr are the addresses that were bound.
	Addr, AdminAddr string
	Upstream        *route.Upstream
	Auditor         *audit.Auditor

	log    *zap.Logger
	policy atomic.Pointer[policy.Policy]
	// server is Redis as it was last seen.
	server  route.Server
	state   *audit.State
	proxy   *proxy.Server
	admin   *http.Server
	serving sync.WaitGroup
	// unready is why no traffic should come, whatever the state of Redis.
	unready atomic.Pointer[error]
	drained sync.Once
}

var (
	errStarting = errors.New("starting")
	errDraining = errors.New("draining")
)

// startStack returns once clients are being served. The context ends only the
// wait for Redis.
func startStack(ctx context.Context, options stackOptions) (_ *stack, err error) {
	s := &stack{log: cmp.Or(options.Log, zap.NewNop())}
	s.policy.Store(options.Policy)
	s.unready.Store(&errStarting)

	// The ports come first, so that one in use is not told after a long wait.
	var clients, operators net.Listener
	defer func() {
		for _, listener := range []net.Listener{clients, operators} {
			if err != nil && listener != nil {
				_ = listener.Close()
			}
		}
	}()
	if clients, err = listen.On(cmp.Or(options.Listen, "127.0.0.1:0")); err != nil {
		return nil, err
	}
	s.Addr = clients.Addr().String()
	if options.Admin != "" {
		if operators, err = listen.On(options.Admin); err != nil {
			return nil, err
		}
		s.AdminAddr = operators.Addr().String()
	}

	var protected func() bool
	options.Proxy.Protected = func() bool { return protected != nil && protected() }
	if err = s.build(options); err != nil {
		return nil, err
	}
	if operators != nil {
		s.serveAdmin(operators)
	}
	if err = s.awaitRedis(ctx, options.Wait); err != nil {
		_ = s.stop(ctx)
		return nil, err
	}
	if !options.Unprotected && listen.Public(clients) {
		if protected = s.Upstream.WatchProtected(); protected() {
			s.log.Warn("Redis is in protected mode with no password, so clients on other hosts are refused; see --protected-mode")
		}
	}
	s.serving.Go(func() { _ = s.proxy.Serve(s.Upstream.Hold(clients)) })
	s.unready.Store(nil)
	return s, nil
}

func (s *stack) build(options stackOptions) (err error) {
	if options.State != "" {
		if s.state, err = audit.OpenState(options.State); err != nil {
			return err
		}
	}
	if s.Upstream, err = options.Upstream.openUnchecked(s.log); err != nil {
		return err
	}
	s.Auditor = audit.New(audit.Options{
		Policy: options.Policy, Upstream: s.Upstream, Log: s.log, ShowKeys: options.ShowKeys, State: s.state,
		Clients: func() int { return s.proxy.Clients() }, Version: version(),
	})
	parts := options.Proxy
	parts.Policy, parts.Upstream, parts.Observer, parts.Log = options.Policy, s.Upstream, s.Auditor, s.log
	if s.proxy, err = proxy.New(parts); err != nil {
		_ = s.Auditor.Close(context.Background())
		_ = s.Upstream.Close()
	}
	return err
}

func (s *stack) serveAdmin(listener net.Listener) {
	s.admin = admin.NewServer(admin.Options{
		Ready: s.ready, Findings: s.Auditor.FindingsHandler(), Metrics: s.Auditor.MetricsHandler(),
		Report: report.Handler(s.Auditor.Snapshot), Log: s.log,
	})
	s.serving.Go(func() {
		if err := s.admin.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			s.log.Error("the admin port failed", zap.Error(err))
		}
	})
}

func (s *stack) ready(ctx context.Context) error {
	err := s.Upstream.Ready(ctx)
	s.Auditor.SetUpstreamUp(err == nil)
	if reason := s.unready.Load(); reason != nil && (err == nil || errors.Is(*reason, errDraining)) {
		return *reason
	}
	return err
}

// drain stops taking clients, and lets commands in flight finish until ctx ends.
// The auditor and the admin port go on until stop.
func (s *stack) drain(ctx context.Context) {
	s.drained.Do(func() {
		s.unready.Store(&errDraining)
		if s.proxy.Shutdown(ctx) != nil {
			s.log.Warn("closed the clients whose commands had not finished in time")
		}
	})
}

// stop drains, gives deferred repairs their grace until ctx ends, saves the
// state and closes everything.
func (s *stack) stop(ctx context.Context) error {
	s.drain(ctx)
	err := s.Auditor.Close(ctx)
	if s.state != nil {
		s.state.Close()
	}
	if s.admin != nil {
		_ = s.admin.Close()
	}
	s.serving.Wait()
	return errors.Join(err, s.Upstream.Close())
}
