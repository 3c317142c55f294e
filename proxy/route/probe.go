package route

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// oldestMajor is the first Redis whose EXPIRE takes NX, GT and LT, which repairs need.
const oldestMajor = 7

// Server is what Check learned of the primaries.
type Server struct {
	// Version is empty if the server will not tell.
	Version string
	// TooOld says that the server lacks what repairs need.
	TooOld bool
}

// hello is the part of HELLO's reply that keybound reads. Unlike INFO and ROLE,
// HELLO is open to every user.
type hello struct{ version, mode, role string }

// Check makes sure that the upstream answers and is what the URL says, and
// words the reason if not. In a cluster one primary that answers is enough.
// With ErrNeedsPassword, the Server is still valid.
func (u *Upstream) Check(ctx context.Context) (Server, error) {
	ctx, cancel := context.WithTimeout(ctx, u.options.DialTimeout)
	defer cancel()
	return anyPrimary(ctx, u, u.check)
}

// Ready reports whether Redis would serve a command now: it is not down,
// loading, busy, or silent until ctx ends. One node that is down fails only its
// own slots, so a cluster is ready while any primary is.
func (u *Upstream) Ready(ctx context.Context) error {
	_, err := anyPrimary(ctx, u, func(ctx context.Context, addr string) (string, error) {
		pong, err := ask(ctx, u, u.server(addr), askPing)
		if err == nil || isAuthError(err) || redis.HasErrorPrefix(err, "NOPERM") {
			return pong, nil
		}
		return "", u.explain(addr, err)
	})
	return err
}

// anyPrimary asks all primaries at once, and returns the first good answer.
func anyPrimary[T any](ctx context.Context, u *Upstream, question func(context.Context, string) (T, error)) (T, error) {
	var answer T
	primaries, err := u.primaries(ctx)
	if err != nil {
		return answer, err
	}
	if len(primaries) == 1 {
		return question(ctx, primaries[0])
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		asking   sync.WaitGroup
		first    sync.Once
		answered bool
	)
	errs := make([]error, len(primaries))
	for i, addr := range primaries {
		asking.Go(func() {
			var got T
			if got, errs[i] = question(ctx, addr); errs[i] == nil {
				first.Do(func() { answer, answered = got, true })
				cancel()
			}
		})
	}
	if asking.Wait(); answered {
		return answer, nil
	}
	return answer, mostTelling(errs)
}

func (u *Upstream) check(ctx context.Context, addr string) (Server, error) {
	var mode string
	server, err := ask(ctx, u, u.server(addr), func(ctx context.Context, client *redis.Client) (Server, error) {
		said, err := askHello(ctx, client)
		if isReply(err) && !isAuthError(err) {
			said, err = askInfo(ctx, client)
		}
		if err != nil && !isReply(err) {
			return Server{}, err
		}
		mode = said.mode
		server := Server{Version: said.version, TooOld: tooOld(ctx, client, said.version)}
		if _, err = askPing(ctx, client); redis.HasErrorPrefix(err, "NOPERM") {
			err = nil
		}
		return server, err
	})
	switch {
	case mode == "cluster" && u.target.topology != cluster:
		return server, misconfigured("%s is a node of a Redis Cluster: begin the URL with %s+cluster://", addr, u.plainScheme())
	case mode == "sentinel":
		return server, misconfigured("%s is a sentinel: write the URL as %s+sentinel://%[1]s/NAME, with the primary's name", addr, u.plainScheme())
	case err != nil:
		return server, u.explain(addr, err)
	}
	return server, nil
}

func (u *Upstream) plainScheme() string {
	if u.Encrypted() {
		return "rediss"
	}
	return "redis"
}

// tooOld goes by the version, or else by a read that came with 7.0. Redis looks
// a command up before it checks the caller's rights, so any user can tell.
func tooOld(ctx context.Context, client *redis.Client, version string) bool {
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil {
		return n < oldestMajor
	}
	return isUnknownCommand(client.PExpireTime(ctx, "keybound:probe").Err())
}

func askPing(ctx context.Context, client *redis.Client) (string, error) {
	return client.Ping(ctx).Result()
}

func askHello(ctx context.Context, client *redis.Client) (hello, error) {
	reply := redis.NewMapStringInterfaceCmd(ctx, "hello", "2")
	err := client.Process(ctx, reply)
	field := func(name string) string {
		text, _ := reply.Val()[name].(string)
		return text
	}
	return hello{field("version"), field("mode"), field("role")}, err
}

func askInfo(ctx context.Context, client *redis.Client) (hello, error) {
	info := client.InfoMap(ctx, "server")
	return hello{version: info.Item("Server", "redis_version"), mode: info.Item("Server", "redis_mode")}, info.Err()
}

// CheckAnonymous makes sure that a connection from Dial begins as the default
// user. A server that logs connections in by their certificate would give every
// client keybound's own rights.
func (u *Upstream) CheckAnonymous(ctx context.Context) error {
	if !u.Encrypted() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, u.options.DialTimeout)
	defer cancel()
	_, err := anyPrimary(ctx, u, u.checkAnonymous)
	return err
}

func (u *Upstream) checkAnonymous(ctx context.Context, addr string) (string, error) {
	// A resting connection may have shown an earlier certificate.
	if client := u.clients.take(u.anonymous(addr)); client != nil {
		_ = client.Close()
	}
	user, err := ask(ctx, u, u.anonymous(addr), func(ctx context.Context, client *redis.Client) (string, error) {
		return client.Do(ctx, "acl", "whoami").Text()
	})
	// A refusal names the user too.
	denied := redis.HasErrorPrefix(err, "NOPERM User ") && !redis.HasErrorPrefix(err, "NOPERM User default ")
	if denied || err == nil && user != "default" {
		return "", misconfigured("the Redis at %s logs in keybound's certificate as a user, whose rights every client would get: use a certificate that names no user", addr)
	}
	if err != nil && !isReply(err) {
		return "", u.explain(addr, err)
	}
	return user, nil
}

// vetCertificate repeats CheckAnonymous for each server and each new certificate.
func (u *Upstream) vetCertificate(ctx context.Context, addr string) error {
	if !u.Encrypted() || u.options.TLS == nil {
		return nil
	}
	config := u.options.TLS()
	if vetted, _ := u.vetted.Load(addr); vetted == config || len(config.Certificates) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, u.options.DialTimeout)
	defer cancel()
	_, err := u.checkAnonymous(ctx, addr)
	if err == nil {
		u.vetted.Store(addr, config)
	}
	return err
}

func (u *Upstream) anonymous(addr string) endpoint {
	return endpoint{addr, access{tls: u.Encrypted()}}
}
