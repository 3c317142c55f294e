package route

import (
	"context"
	"net"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// WatchProtected returns a function that tells, without blocking, whether Redis
// refuses clients on other hosts: it is in protected mode, and its default user
// has no password. The answer is true until Redis has said otherwise, and is
// kept current until Close.
func (u *Upstream) WatchProtected() func() bool {
	var protected atomic.Bool
	protected.Store(true)
	check := func() {
		ctx, cancel := context.WithTimeout(u.ctx, u.options.DialTimeout)
		defer cancel()
		if answer, err := anyPrimary(ctx, u, u.isProtected); err == nil {
			protected.Store(answer)
		}
	}
	check()
	u.workers.Go(func() { poll(u.ctx, nil, check) })
	return protected.Load
}

func (u *Upstream) isProtected(ctx context.Context, addr string) (bool, error) {
	config, err := ask(ctx, u, u.server(addr), func(ctx context.Context, client *redis.Client) (map[string]string, error) {
		return client.ConfigGet(ctx, "protected-mode").Result()
	})
	mode := config["protected-mode"]
	if mode == "no" || err != nil && !isReply(err) {
		return false, err
	}
	if open, err := u.lacksPassword(ctx, addr); err != nil || !open || mode == "yes" {
		return open, err
	}
	// The setting is hidden. It is on by default, unless Redis has shown
	// otherwise by serving keybound on another host.
	return u.isLocal(ctx, addr)
}

// lacksPassword reports whether the default user has no password. Where ACL is
// denied, a connection that never authenticates finds out.
func (u *Upstream) lacksPassword(ctx context.Context, addr string) (bool, error) {
	flags, err := ask(ctx, u, u.server(addr), func(ctx context.Context, client *redis.Client) ([]any, error) {
		user := redis.NewMapStringInterfaceCmd(ctx, "acl", "getuser", "default")
		err := client.Process(ctx, user)
		flags, _ := user.Val()["flags"].([]any)
		return flags, err
	})
	if !isReply(err) {
		return slices.Contains(flags, "nopass"), err
	}
	if _, err = ask(ctx, u, u.anonymous(addr), askPing); isReply(err) {
		return !isAuthError(err), nil
	}
	return true, err
}

func (u *Upstream) isLocal(ctx context.Context, addr string) (bool, error) {
	conn, err := u.dial(ctx, addr, false)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	tcp, ok := conn.LocalAddr().(*net.TCPAddr)
	return !ok || tcp.IP.IsLoopback(), nil
}
