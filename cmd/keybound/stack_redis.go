package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
)

const (
	retryInterval = 100 * time.Millisecond
	// quietWait is how long a wait for Redis goes without a word, so that a
	// start that fails within it gives one message.
	quietWait = 5 * time.Second
)

// awaitRedis waits until Redis is fit for the policy, or cannot become so.
func (s *stack) awaitRedis(ctx context.Context, wait time.Duration) error {
	started, told := time.Now(), false
	server, err := s.Upstream.Check(ctx)
	for err != nil && !errors.Is(err, route.ErrNeedsPassword) {
		// A Redis that is loading or busy is there, however long that takes.
		occupied := errors.Is(err, route.ErrOccupied)
		if errors.Is(err, route.ErrMisconfigured) || !occupied && time.Since(started) >= wait {
			return err
		}
		if !told && (occupied || wait > quietWait) {
			told = true
			s.log.Warn("waiting for Redis", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryInterval):
		}
		server, err = s.Upstream.Check(ctx)
	}
	if unfit := cmp.Or(supports(server, s.policy.Load()), s.Upstream.CheckAnonymous(ctx)); unfit != nil {
		return unfit
	}
	if err != nil {
		s.log.Warn("Redis wants a password and the upstream URL has none: clients authenticate as themselves, " +
			"but keybound cannot look at keys, so its checks count as unchecked and nothing is swept or repaired late")
	}
	s.server = server
	s.Auditor.SetUpstreamUp(true)
	return nil
}

func supports(server route.Server, p *policy.Policy) error {
	if p.Mode == policy.Audit || !server.TooOld {
		return nil
	}
	return fmt.Errorf("%s mode needs Redis 7.0 or later, whose EXPIRE can leave a TTL alone, and the upstream is %s; audit mode works",
		p.Mode, cmp.Or(server.Version, "older"))
}

// reload puts the policy that load returns in force, or else keeps the old one.
func (s *stack) reload(load func() (*policy.Policy, error)) {
	next, err := load()
	if err == nil && next.Mode != policy.Audit {
		// A Redis that is down is taken for what it was when last seen.
		if server, err := s.Upstream.Check(context.Background()); err == nil || errors.Is(err, route.ErrNeedsPassword) {
			s.server = server
		}
		err = supports(s.server, next)
	}
	if err != nil {
		s.Auditor.ReloadFailed()
		s.log.Error("reload failed; keeping the old policy", zap.String("policy_hash", s.policy.Load().Hash), zap.Error(err))
		return
	}
	s.policy.Store(next)
	s.Auditor.SetPolicy(next)
	s.proxy.SetPolicy(next)
	s.log.Info("policy reloaded", policyFields(next)...)
}

func policyFields(p *policy.Policy) []zap.Field {
	return []zap.Field{zap.Stringer("mode", p.Mode), zap.Int("rules", len(p.Rules)), zap.String("policy_hash", p.Hash)}
}
