// Package route knows which server a command goes to: a single Redis, the
// primary that Sentinel names, or the owner of a Cluster slot. It also holds
// keybound's own connections, the only ones that use the URL's credentials.
package route

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const defaultDialTimeout = 3 * time.Second

// Options configure an Upstream. The zero value works.
type Options struct {
	// TLS returns the configuration for the next handshake of a rediss URL.
	// Without it, servers are verified against the system's roots.
	TLS func() *tls.Config
	// DialTimeout bounds connecting, with the TLS handshake.
	DialTimeout time.Duration
	Log         *zap.Logger
}

// Upstream is the Redis behind keybound. It is safe for concurrent use.
type Upstream struct {
	target  target
	options Options
	log     *zap.Logger

	current    atomic.Pointer[Map]
	publishing sync.Mutex
	// moves counts the redirects applied, under publishing.
	moves uint64
	// lost says why the last discovery failed; it is nil after one that worked.
	lost atomic.Pointer[error]
	// handoverAt is when the last handover began.
	handoverAt atomic.Pointer[time.Time]
	wakers     wakers

	clients clients
	// vetted holds, by address, the TLS configuration that logs nobody in there.
	vetted sync.Map

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Open reads an upstream URL. For Sentinel and Cluster it tries once to find
// the primaries, and follows them from then on. A Redis that is down is no
// error here: Check tells.
func Open(url string, options Options) (*Upstream, error) {
	t, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("bad upstream URL: %w", err)
	}
	if options.TLS != nil && !t.servers.tls && !t.sentinels.tls {
		return nil, fmt.Errorf("TLS is configured for the upstream, but %s is not encrypted: begin the URL with rediss", t)
	}
	options.DialTimeout = cmp.Or(options.DialTimeout, defaultDialTimeout)
	u := &Upstream{target: t, options: options, log: cmp.Or(options.Log, zap.NewNop())}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	switch t.topology {
	case standalone:
		u.current.Store(&Map{Primaries: t.addrs})
	case sentinel:
		u.current.Store(&Map{})
		u.followSentinels()
	case cluster:
		u.current.Store(clusterMap(nil, nil, nil))
		u.followCluster()
	}
	return u, nil
}

// String is the URL without its credentials.
func (u *Upstream) String() string { return u.target.String() }

// DB is the database that the URL names, or 0. Clients of the proxy choose their own.
func (u *Upstream) DB() int { return u.target.db }

// Encrypted reports whether Dial returns TLS connections.
func (u *Upstream) Encrypted() bool { return u.target.servers.tls }

// Map is where commands go now.
func (u *Upstream) Map() *Map { return u.current.Load() }

// Refresh asks for the Map to be checked soon. It never blocks.
func (u *Upstream) Refresh() { u.wakers.wake() }

// Dial connects to a server, and does not authenticate. The connection is a
// *net.TCPConn, a *net.UnixConn or, if Encrypted, a *tls.Conn past its handshake.
func (u *Upstream) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if err := u.vetCertificate(ctx, addr); err != nil {
		return nil, err
	}
	return u.dial(ctx, addr, u.Encrypted())
}

// DialTimeout is how long a server gets to accept a connection.
func (u *Upstream) DialTimeout() time.Duration { return u.options.DialTimeout }

// Close stops discovery and closes keybound's own connections.
func (u *Upstream) Close() error {
	u.cancel()
	u.clients.close()
	u.workers.Wait()
	return nil
}

func (u *Upstream) dial(ctx context.Context, addr string, encrypted bool) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: u.options.DialTimeout}
	switch {
	case strings.HasPrefix(addr, "/"):
		return dialer.DialContext(ctx, "unix", addr)
	case !encrypted:
		return dialer.DialContext(ctx, "tcp", addr)
	}
	secure := tls.Dialer{NetDialer: dialer}
	if u.options.TLS != nil {
		secure.Config = u.options.TLS()
	}
	return secure.DialContext(ctx, "tcp", addr)
}

// publish makes next the Map, unless it says what the present one says. The
// caller holds u.publishing.
func (u *Upstream) publish(next *Map) {
	previous := u.Map()
	if next.equal(previous) {
		return
	}
	u.current.Store(next)
	u.clients.follow(next)
	if !slices.Equal(next.Primaries, previous.Primaries) {
		u.log.Info("the primaries changed", zap.Strings("primaries", next.Primaries))
	}
}

// discovered records how discovery went, and logs the first of a run of failures.
func (u *Upstream) discovered(err error) {
	if err == nil {
		u.lost.Store(nil)
	} else if u.lost.Swap(&err) == nil && len(u.Map().Primaries) > 0 && u.ctx.Err() == nil {
		u.log.Warn("discovery failed; keeping the last known primaries", zap.Error(err))
	}
}

// primaries is the Map's, or the reason that it has none.
func (u *Upstream) primaries(ctx context.Context) ([]string, error) {
	u.awaitHandover(ctx)
	if primaries := u.Map().Primaries; len(primaries) > 0 {
		return primaries, nil
	}
	u.Refresh()
	if lost := u.lost.Load(); lost != nil {
		return nil, *lost
	}
	return nil, fmt.Errorf("%s has no primary at the moment", u)
}
