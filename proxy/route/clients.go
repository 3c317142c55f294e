package route

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// replyTimeout is how long keybound waits for a reply to a command of its own.
const replyTimeout = 10 * time.Second

// go-redis logs to standard error what it also returns as errors.
func init() { logging.Disable() }

// clients holds the go-redis clients that have been handed out or are at rest.
type clients struct {
	mu     sync.Mutex
	closed bool
	byDB   map[int]redis.UniversalClient
	nodes  map[nodeDB]*redis.Client
	// resting are the clients of ask, between questions.
	resting map[endpoint]*redis.Client
}

type nodeDB struct {
	addr string
	db   int
}

// endpoint is a server, and how to get in.
type endpoint struct {
	addr string
	access
}

// Client is keybound's own connection to a database, in RESP2. It follows
// failovers and redirects, and never sends a command twice. The Upstream
// closes it.
func (u *Upstream) Client(db int) redis.UniversalClient {
	return cached(&u.clients, &u.clients.byDB, db, func() redis.UniversalClient {
		switch u.target.topology {
		case cluster:
			return u.newClusterClient(db)
		case sentinel:
			return u.newSentinelClient(db)
		default:
			return redis.NewClient(u.clientOptions(u.server(u.target.addrs[0]), db))
		}
	})
}

// Primaries returns keybound's own connection to a database on each primary,
// in the Map's order. The Upstream closes them.
func (u *Upstream) Primaries(ctx context.Context, db int) ([]*redis.Client, error) {
	addrs, err := u.primaries(ctx)
	if err = errors.Join(ctx.Err(), err); err != nil {
		return nil, err
	}
	primaries := make([]*redis.Client, len(addrs))
	for i, addr := range addrs {
		primaries[i] = cached(&u.clients, &u.clients.nodes, nodeDB{addr, db}, func() *redis.Client {
			options := u.clientOptions(u.server(addr), db)
			if u.target.topology == sentinel {
				options.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) { return u.dialPrimary(ctx, addr) }
			}
			return redis.NewClient(options)
		})
	}
	return primaries, nil
}

func cached[K comparable, C redis.UniversalClient](c *clients, cache *map[K]C, key K, build func() C) C {
	c.mu.Lock()
	defer c.mu.Unlock()
	client, ok := (*cache)[key]
	if ok {
		return client
	}
	if client = build(); c.closed {
		_ = client.Close()
	}
	if *cache == nil {
		*cache = map[K]C{}
	}
	(*cache)[key] = client
	return client
}

func (u *Upstream) server(addr string) endpoint { return endpoint{addr, u.target.servers} }

func (u *Upstream) clientOptions(to endpoint, db int) *redis.Options {
	return &redis.Options{
		Addr:              to.addr,
		Username:          to.username,
		Password:          to.password,
		AuthEmptyPassword: to.username != "",
		DB:                db,
		Dialer: func(ctx context.Context, _, addr string) (net.Conn, error) {
			return u.dialOwn(ctx, addr, to.tls, nil)
		},
		OnConnect:                spareEvictionOrder,
		Protocol:                 2,
		MaxRetries:               -1,
		DialerRetries:            1,
		DialTimeout:              u.options.DialTimeout,
		ReadTimeout:              replyTimeout,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// spareEvictionOrder keeps keybound's reads from counting as use of a key, where
// the server (7.2 on) and the user's rights allow it.
func spareEvictionOrder(ctx context.Context, conn *redis.Conn) error {
	if err := conn.Do(ctx, "client", "no-touch", "on").Err(); !isReply(err) {
		return err
	}
	return nil
}

// ask puts a question to one server. A client whose server failed is not used
// again, since go-redis would go on failing for up to a second after its return.
func ask[T any](ctx context.Context, u *Upstream, to endpoint, question func(context.Context, *redis.Client) (T, error)) (T, error) {
	client := u.clients.take(to)
	if client == nil {
		options := u.clientOptions(to, 0)
		options.PoolSize, options.PipelinePoolSize, options.OnConnect = 1, -1, nil
		client = redis.NewClient(options)
	}
	// go-redis heeds a context's deadline while it reads, but not its cancellation.
	interrupt := context.AfterFunc(ctx, func() { _ = client.Close() })
	answer, err := question(ctx, client)
	if !interrupt() {
		if err != nil {
			err = ctx.Err()
		}
	} else if err != nil && !isReply(err) || !u.clients.rest(to, client) {
		_ = client.Close()
	}
	return answer, err
}

// isReply reports whether err is a server's answer rather than a failure to get one.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func (c *clients) take(to endpoint) *redis.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	client := c.resting[to]
	delete(c.resting, to)
	return client
}

func (c *clients) rest(to endpoint, client *redis.Client) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.resting[to] != nil {
		return false
	}
	if c.resting == nil {
		c.resting = map[endpoint]*redis.Client{}
	}
	c.resting[to] = client
	return true
}

// follow brings the clients up to date with a new Map.
func (c *clients) follow(m *Map) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.byDB {
		if client, ok := client.(*redis.ClusterClient); ok {
			client.ReloadState(context.Background())
		}
	}
	for node, client := range c.nodes {
		if !slices.Contains(m.Primaries, node.addr) {
			_ = client.Close()
			delete(c.nodes, node)
		}
	}
	for to, client := range c.resting {
		if !slices.Contains(m.Primaries, to.addr) {
			_ = client.Close()
			delete(c.resting, to)
		}
	}
}

func (c *clients) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, client := range c.byDB {
		_ = client.Close()
	}
	for _, client := range c.nodes {
		_ = client.Close()
	}
	for _, client := range c.resting {
		_ = client.Close()
	}
}
