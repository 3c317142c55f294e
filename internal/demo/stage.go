// Package demo shows keybound at work on an embedded Redis, with hub-server's
// traffic and the real proxy.
package demo

import (
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/configs"
	"github.com/keybound/keybound/internal/hubserver"
	"github.com/keybound/keybound/policy"
)

// Proxy is a running keybound.
type Proxy struct {
	// AdminAddr is empty if the admin port is off.
	Addr, AdminAddr string
	Auditor         *audit.Auditor
	Stop            func() error
}

// Starter starts keybound before the Redis at an upstream URL.
type Starter func(p *policy.Policy, upstream string) (*Proxy, error)

// stage is the service, keybound and an empty Redis, connected in that order.
type stage struct {
	*Proxy
	redis *embedded
	// service goes through keybound, and direct round it.
	service, direct *redis.Client
}

func newStage(start Starter, mode policy.Mode) (*stage, error) {
	rules, err := policy.Parse("hub-server.yaml", []byte(configs.HubServer))
	if err != nil {
		return nil, err
	}
	s := &stage{}
	if s.redis, err = startEmbedded(); err != nil {
		return nil, err
	}
	if s.Proxy, err = start(rules.WithMode(mode), "redis://"+s.redis.Addr()); err != nil {
		s.redis.close()
		return nil, err
	}
	s.service, s.direct = redis.NewClient(hubserver.Options(s.Addr)), redis.NewClient(hubserver.Options(s.redis.Addr()))
	return s, nil
}

func (s *stage) close() error {
	defer s.redis.close()
	return errors.Join(s.service.Close(), s.direct.Close(), s.Stop())
}
