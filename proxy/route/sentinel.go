package route

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// recheckTimeout is short because a primary that hangs must not delay the
	// news of its successor.
	recheckTimeout = 300 * time.Millisecond
	// forgetAfter is how long the opinion of a silent sentinel outweighs those
	// of a majority that still answers.
	forgetAfter = 30 * time.Second
)

// opinion is what one sentinel said last. Each failover raises the epoch.
type opinion struct {
	primary string
	epoch   uint64
	heard   time.Time
	// err is why the latest question got no answer.
	err error
}

// sentinels follows the primary. Each sentinel has a goroutine, so that one
// that hangs delays nothing.
type sentinels struct {
	*Upstream
	// opinions is in the order of target.addrs, and guarded by publishing.
	opinions []opinion
}

func (u *Upstream) followSentinels() {
	s := &sentinels{Upstream: u, opinions: make([]opinion, len(u.target.addrs))}
	wakers := make([]<-chan struct{}, len(s.opinions))
	for i := range wakers {
		wakers[i] = u.newWaker()
	}
	// All are heard before the first choice, which the quickest must not decide.
	var first sync.WaitGroup
	for i := range s.opinions {
		first.Go(func() { s.consult(i) })
	}
	first.Wait()
	s.choose()

	for i, waker := range wakers {
		u.workers.Go(func() { s.listen(i) })
		u.workers.Go(func() {
			u.poll(waker, func() {
				s.consult(i)
				s.choose()
			})
		})
	}
}

func (s *sentinels) sentinel(i int) endpoint { return endpoint{s.target.addrs[i], s.target.sentinels} }

// listen prompts a round of questions whenever a sentinel announces a failover.
// The leader names the new primary from +promoted-slave on, well before its
// own +switch-master.
func (s *sentinels) listen(i int) {
	options := s.clientOptions(s.sentinel(i), 0)
	options.OnConnect = nil
	client := redis.NewClient(options)
	defer client.Close()
	events := client.Subscribe(s.ctx, "+switch-master", "+promoted-slave")
	defer events.Close()
	for announced := events.Channel(); ; s.Refresh() {
		select {
		case <-announced:
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *sentinels) consult(i int) {
	ctx, cancel := context.WithTimeout(s.ctx, s.options.DialTimeout)
	defer cancel()
	said, err := ask(ctx, s.Upstream, s.sentinel(i), s.askPrimary)

	s.publishing.Lock()
	defer s.publishing.Unlock()
	if err != nil {
		s.opinions[i].err = s.explainSentinel(i, err)
	} else {
		s.opinions[i] = said
	}
}

// askPrimary reads the epoch on both sides of the address, so that a failover
// in between cannot pair one with the other's predecessor.
func (s *sentinels) askPrimary(ctx context.Context, client *redis.Client) (opinion, error) {
	for {
		before := redis.NewMapStringStringCmd(ctx, "sentinel", "master", s.target.master)
		named := redis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", s.target.master)
		after := redis.NewMapStringStringCmd(ctx, before.Args()...)
		pipe := client.Pipeline()
		_ = pipe.BatchProcess(ctx, before, named, after)
		if _, err := pipe.Exec(ctx); err != nil {
			return opinion{}, err
		}
		if before.Val()["config-epoch"] != after.Val()["config-epoch"] {
			continue
		}
		epoch, err := strconv.ParseUint(after.Val()["config-epoch"], 10, 64)
		if err != nil || len(named.Val()) != 2 {
			return opinion{}, errors.New("its answer names no primary")
		}
		return opinion{primary: net.JoinHostPort(named.Val()[0], named.Val()[1]), epoch: epoch, heard: time.Now()}, nil
	}
}

func (s *sentinels) explainSentinel(i int, err error) error {
	addr := s.target.addrs[i]
	switch {
	case isAuthError(err):
		return misconfigured("the sentinel at %s wants other credentials: give them in the URL, as ?sentinel_password=... and sentinel_username", addr)
	case redis.HasErrorPrefix(err, "No such master"):
		return fmt.Errorf("the sentinel at %s monitors no primary named %q", addr, s.target.master)
	case isUnknownCommand(err):
		return misconfigured("%s is not a sentinel: list the sentinels in the URL, or begin it with redis://", addr)
	}
	return unreachable("the sentinel", addr, err)
}

// choose publishes the primary of the newest opinion, once that server agrees.
func (s *sentinels) choose() {
	s.publishing.Lock()
	primary, err := s.newest()
	known := s.isPrimary(primary)
	if !known {
		s.publish(&Map{})
	}
	s.publishing.Unlock()
	if primary == "" {
		s.discovered(err)
		return
	}

	timeout := s.options.DialTimeout
	if known {
		timeout = recheckTimeout
	}
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	role, roleErr := ask(ctx, s.Upstream, s.server(primary), askRole)

	s.publishing.Lock()
	defer s.publishing.Unlock()
	switch latest, _ := s.newest(); {
	case latest != primary:
		return
	case role == "replica":
		s.publish(&Map{})
		err = fmt.Errorf("the sentinels name %s as the primary, but it is a replica", primary)
	case roleErr == nil || isReply(roleErr):
		// A server that will not tell keybound its role is taken at Sentinel's word.
		s.publish(&Map{Primaries: []string{primary}})
	case !known:
		err = s.explain(primary, roleErr)
	}
	s.discovered(err)
}

// newest returns the primary of the highest epoch: after a failover, sentinels
// that have not heard of it still name the old one, which may not know either.
// The error is set if no sentinel answers at present.
func (s *sentinels) newest() (string, error) {
	answering := 0
	for _, o := range s.opinions {
		if o.err == nil {
			answering++
		}
	}
	var best opinion
	for _, o := range s.opinions {
		forgotten := o.err != nil && answering > len(s.opinions)/2 && time.Since(o.heard) > forgetAfter
		if o.primary == "" || forgotten {
			continue
		}
		if best.primary == "" || o.epoch > best.epoch || o.epoch == best.epoch && s.isPrimary(o.primary) {
			best = o
		}
	}
	if answering > 0 {
		return best.primary, nil
	}
	errs := make([]error, len(s.opinions))
	for i, o := range s.opinions {
		errs[i] = o.err
	}
	return best.primary, mostTelling(errs)
}

func askRole(ctx context.Context, client *redis.Client) (string, error) {
	hello, err := askHello(ctx, client)
	return hello.role, err
}

func (u *Upstream) isPrimary(addr string) bool { return slices.Contains(u.Map().Primaries, addr) }

// dialPrimary returns a connection that ends with its server's time as primary.
func (u *Upstream) dialPrimary(ctx context.Context, addr string) (net.Conn, error) {
	return u.dialOwn(ctx, addr, u.Encrypted(), func() bool { return !u.isPrimary(addr) })
}

func (u *Upstream) newSentinelClient(db int) *redis.Client {
	options := u.clientOptions(u.server(u.target.master), db)
	options.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) {
		primaries, err := u.primaries()
		if err != nil {
			return nil, err
		}
		return u.dialPrimary(ctx, primaries[0])
	}
	return redis.NewClient(options)
}
