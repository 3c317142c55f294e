package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy"
	"github.com/keybound/keybound/proxy/session"
)

// The grace outlasts the test, so that every conditional EXPIRE is promised the reply that it would have had.
const differentialPolicy = `
version: 1
grace: 1h
unmatched: allow
rules:
  - {key: "fixed:<id...>", ttl: 24h, jitter: 10%}
  - {key: "sliding:<id...>", ttl: 2h, sliding: true}
  - {key: "free:<id...>", ttl: none, reason: kept}
`

var differentialUsers = []string{
	"--user", "app", "on", ">app", "~*", "&*", "+@all",
	"--user", "reader", "on", ">reader", "~*", "&*", "+@all", "-@write", "-@scripting",
	"--user", "plain", "on", ">plain", "~fixed:*", "~free:*", "&*", "+@all", "-hset",
}

// KEYBOUND_TEST_SEED tries other traffic.
func differentialSeed() uint64 {
	seed, _ := strconv.ParseUint(os.Getenv("KEYBOUND_TEST_SEED"), 10, 64)
	return seed
}

func TestRandomTrafficGetsThePlainRepliesAndEndsBounded(t *testing.T) {
	for _, binary := range redistest.Binaries() {
		for i, mode := range []string{"audit", "repair", "enforce"} {
			for j, driver := range []proxy.Driver{"", proxy.Goroutines} {
				t.Run(fmt.Sprintf("%s %s %s", binary, mode, driver), func(t *testing.T) {
					t.Parallel()
					setup := redistest.Setup{Binary: binary, Args: differentialUsers}
					plain, behind := setup.Start(t), setup.Start(t)
					compareTraffic(t, plain.Addr, startShared(t, behind.URL(), mode, driver), differentialSeed()+uint64(2*i+j), false)
					for db := range 2 {
						compareData(t, clientOf(t, plain, db), mode, clientOf(t, behind, db))
					}
				})
			}
		}
	}
}

func TestRandomTrafficWithinSlotsSeesAClusterAsOneRedis(t *testing.T) {
	for _, binary := range redistest.Binaries() {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			setup := redistest.Setup{Binary: binary, Args: differentialUsers}
			cluster := setup.StartCluster(t, 0)
			for i, mode := range []string{"audit", "enforce"} {
				plain := setup.Start(t)
				var nodes []*redis.Client
				for _, node := range cluster.Primaries {
					node.Do("FLUSHALL")
					nodes = append(nodes, node.Client())
				}
				compareTraffic(t, plain.Addr, startShared(t, cluster.URL(), mode, ""), differentialSeed()+uint64(i), true)
				compareData(t, plain.Client(), mode, nodes...)
			}
		})
	}
}

func startShared(t *testing.T, url, mode string, driver proxy.Driver) *proxytest.Proxy {
	return proxytest.Start(t, url, proxytest.Options{
		Setup: proxytest.Setup{Driver: driver, Sharing: session.Always}, Policy: differentialPolicy, Mode: mode,
	})
}

func clientOf(t *testing.T, server *redistest.Server, db int) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, DB: db})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// pair is one client, connected both ways.
type pair struct {
	traffic
	plain, proxied *redistest.Raw
	batch          [][]string
	want, got      []string
	history        []string
}

const endOfBatch = "$12\r\nend of batch\r\n"

// varying is what differs from one server, or one connection, to the next.
var varying = regexp.MustCompile(`(?s)^[*%]\d+\r\n\$6\r\nserver\r\n.*|\$11\r\nunsubscribe\r\n\$1\r\n.`)

func compareTraffic(t *testing.T, plain string, proxied *proxytest.Proxy, seed uint64, cluster bool) {
	clients := make([]*pair, 6)
	for i := range clients {
		clients[i] = &pair{
			traffic: traffic{Rand: rand.New(rand.NewPCG(seed, uint64(i))), client: i, cluster: cluster},
			plain:   redistest.Dial(t, plain), proxied: proxied.Raw(),
		}
	}
	for range 100 {
		// All send before any reads, so that their commands meet on the shared links.
		for _, c := range clients {
			c.send()
		}
		for _, c := range clients {
			for len(c.got) < len(c.want) {
				c.got = append(c.got, c.proxied.Read())
				if i := len(c.got) - 1; varying.ReplaceAllString(c.got[i], "") != varying.ReplaceAllString(c.want[i], "") {
					t.Fatalf("seed %d, client %d, reply %d:\n got %q\nwant %q\nafter:\n%s", seed, c.client, i, c.got[i], c.want[i],
						strings.Join(c.history, "\n"))
				}
			}
		}
	}
	for _, c := range clients {
		_ = c.proxied.Conn.Close()
	}
	redistest.Eventually(t, func() error {
		if left := proxied.Clients(); left > 0 {
			return fmt.Errorf("%d conversations outlive their clients", left)
		}
		return nil
	})
}

// send plays a batch on the plain server, and writes it to the proxy in random pieces.
func (c *pair) send() {
	var stream strings.Builder
	c.batch = append(c.traffic.batch(), []string{"ECHO", "end of batch"})
	c.history = append(c.history, fmt.Sprintf("%q", c.batch))
	for _, words := range c.batch {
		stream.WriteString(redistest.Encode(words...))
	}
	c.plain.Write(stream.String())
	for c.want, c.got = nil, nil; len(c.want) == 0 || c.want[len(c.want)-1] != endOfBatch; {
		c.want = append(c.want, c.plain.Read())
	}
	for rest, longest := stream.String(), []int{20, 100, 10_000}[c.IntN(3)]; rest != ""; {
		n := min(1+c.IntN(longest), len(rest))
		c.proxied.Write(rest[:n])
		if rest = rest[n:]; c.IntN(4) == 0 {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

// compareData holds the keys behind the proxy against the plain server's.
func compareData(t *testing.T, plain *redis.Client, mode string, nodes ...*redis.Client) {
	ctx, found := t.Context(), int64(0)
	for _, node := range nodes {
		for _, key := range node.Keys(ctx, "*").Val() {
			found++
			if got, want := content(t, node, key), content(t, plain, key); got != want {
				t.Errorf("%s holds %q, want %q", key, got, want)
			}
			got, want := node.TTL(ctx, key).Val(), plain.TTL(ctx, key).Val()
			bounded := mode != "audit" && want < 0 && !strings.HasPrefix(key, "free:")
			if (bounded && (got <= 0 || got > 27*time.Hour)) || (!bounded && (got-want).Abs() > 5*time.Minute) || (!bounded && (got < 0) != (want < 0)) {
				t.Errorf("%s has the TTL %v, and without keybound %v", key, got, want)
			}
		}
	}
	if want := plain.DBSize(ctx).Val(); found != want || found == 0 {
		t.Errorf("there are %d keys, want %d", found, want)
	}
}

func content(t *testing.T, client *redis.Client, key string) string {
	read := map[string]string{
		"string": "GET K", "list": "LRANGE K 0 -1", "set": "SORT K", "zset": "ZRANGE K 0 -1 WITHSCORES", "hash": "HGETALL K", "stream": "XRANGE K - +",
	}[client.Type(t.Context(), key).Val()]
	return fmt.Sprint(client.Eval(t.Context(), "return redis.pcall(unpack(ARGV))", []string{key}, strings.Fields(strings.Replace(read, "K", key, 1))).Result())
}
