package route

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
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

// sentinels follows the primary. Each sentinel has goroutines of its own, so
// that one that hangs delays nothing.
type sentinels struct {
	*Upstream
	// watchers has the URL's sentinels, in its order, and then those that they
	// know. It is guarded by publishing, as is what each has said.
	watchers []*watcher
}

// watcher is one sentinel.
type watcher struct {
	endpoint
	opinion
	// err is why the latest question got no answer.
	err      error
	handover handover
	stop     context.CancelFunc
}

func (u *Upstream) followSentinels() {
	s := &sentinels{Upstream: u}
	// All are heard before the first choice, which the quickest must not decide.
	var first sync.WaitGroup
	for _, addr := range u.target.addrs {
		w := &watcher{endpoint: endpoint{addr, u.target.sentinels}}
		s.watchers = append(s.watchers, w)
		first.Go(func() { s.consult(u.ctx, w) })
	}
	first.Wait()
	s.choose()

	s.publishing.Lock()
	defer s.publishing.Unlock()
	for _, w := range s.watchers {
		s.watch(w)
	}
	s.meetPeers()
}

func (s *sentinels) watch(w *watcher) {
	ctx, stop := context.WithCancel(s.ctx)
	w.stop = stop
	waker := s.wakers.add(ctx)
	s.workers.Go(func() { s.listen(ctx, w) })
	s.workers.Go(func() {
		poll(ctx, waker, func() {
			s.consult(ctx, w)
			s.choose()
			s.publishing.Lock()
			defer s.publishing.Unlock()
			s.meetPeers()
		})
	})
}

// meetPeers watches the sentinels that the URL leaves out, since only the one
// that leads a failover tells of it in time. The caller holds publishing.
func (s *sentinels) meetPeers() {
	var peers []string
	for _, w := range s.watchers {
		if w.err == nil {
			peers = append(peers, w.peers...)
		}
	}
	for _, addr := range peers {
		if !slices.ContainsFunc(s.watchers, func(w *watcher) bool { return w.addr == addr }) {
			w := &watcher{endpoint: endpoint{addr, s.target.sentinels}, err: errNotAsked}
			s.watchers = append(s.watchers, w)
			s.watch(w)
			s.Refresh()
		}
	}
	s.watchers = slices.DeleteFunc(s.watchers, func(w *watcher) bool {
		gone := w.err != nil && len(peers) > 0 && !slices.Contains(peers, w.addr) && !slices.Contains(s.target.addrs, w.addr)
		if gone {
			w.stop()
		}
		return gone
	})
}

var errNotAsked = errors.New("not asked yet")

// choose publishes the primary of the newest opinion, once that server agrees.
func (s *sentinels) choose() {
	s.publishing.Lock()
	primary, err := s.newest()
	known := s.isPrimary(primary)
	if !known {
		s.publish(&Map{})
	}
	s.publishing.Unlock()
	if errors.Is(err, errHandover) {
		// Asking often finds its end, whether that is a promotion or an abort.
		s.Refresh()
	}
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
// The error is set if no sentinel answers at present, or during a handover.
func (s *sentinels) newest() (string, error) {
	// The majority is of the URL's sentinels, as the others may be the same under another name.
	var errs []error
	listed := s.watchers[:len(s.target.addrs)]
	for _, w := range listed {
		if w.err != nil {
			errs = append(errs, w.err)
		}
	}
	var best opinion
	for _, w := range s.watchers {
		forgotten := w.err != nil && 2*len(errs) < len(listed) && time.Since(w.heard) > forgetAfter
		if w.primary == "" || forgotten {
			continue
		}
		if best.primary == "" || w.epoch > best.epoch || w.epoch == best.epoch && s.isPrimary(w.primary) {
			best = w.opinion
		}
	}
	switch {
	case slices.ContainsFunc(s.watchers, func(w *watcher) bool { return w.handover.withholds(best.primary) }):
		return "", errHandover
	case slices.ContainsFunc(s.watchers, func(w *watcher) bool { return w.err == nil }):
		return best.primary, nil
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
		primaries, err := u.primaries(ctx)
		if err != nil {
			return nil, err
		}
		return u.dialPrimary(ctx, primaries[0])
	}
	return redis.NewClient(options)
}
