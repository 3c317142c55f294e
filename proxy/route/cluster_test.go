package route_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

func owner(upstream *route.Upstream, slot int) func() string {
	return func() string {
		if m := upstream.Map(); m.Owner[slot] != route.NoOwner {
			return m.Primaries[m.Owner[slot]]
		}
		return ""
	}
}

func TestSlotIsWhatRedisSays(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(redistest.FreePort(t))).Client()
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		key := make([]byte, random.IntN(24))
		for i := range key {
			key[i] = []byte{'{', '}', byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}[random.IntN(5)]
		}
		if want, err := client.ClusterKeySlot(t.Context(), string(key)).Result(); err != nil || route.Slot(key) != int(want) {
			t.Fatalf("%q: got %d, want %d (%v)", key, route.Slot(key), want, err)
		}
	}
}

func TestRedirectCompletesAnEndpoint(t *testing.T) {
	for endpoint, want := range map[string]string{
		"10.0.0.2:7001": "10.0.0.2:7001", "node-2:7001": "node-2:7001", "::1:7001": "[::1]:7001", "[::1]:7001": "[::1]:7001",
		":7001": "10.0.0.1:7001", "?:7001": "10.0.0.1:7001",
	} {
		if got := route.Redirect("10.0.0.1:7000", endpoint); got != want {
			t.Errorf("%s: got %s, want %s", endpoint, got, want)
		}
	}
}

func TestClusterIsFollowedThroughAResharding(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		authority := redistest.NewAuthority(t)
		cluster := redistest.Setup{Binary: binary, Password: "pw", TLS: authority}.StartCluster(t, 0)
		first := cluster.Primaries[0]
		upstream := open(t, fmt.Sprintf("rediss+cluster://:pw@127.0.0.1:%d,%s", redistest.FreePort(t), first.Addr), authority)
		before := upstream.Map()
		if !before.Cluster || len(before.Primaries) != 3 || !slices.IsSorted(before.Primaries) || owner(upstream, route.Slots-1)() != cluster.Primaries[2].Addr {
			t.Fatalf("with a seed down, the primaries are %v", before.Primaries)
		}

		_, err := upstream.Client(0).Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
			for i := range 100 {
				pipe.Incr(t.Context(), fmt.Sprint(i))
			}
			return nil
		})
		must(t, err)
		primaries, err := upstream.Primaries(t.Context(), 0)
		must(t, err)
		var keys int64
		for _, primary := range primaries {
			keys += primary.DBSize(t.Context()).Val()
		}
		upstream.Moved(0, first.Addr)
		if keys != 100 || upstream.Map() != before {
			t.Errorf("%d keys; the Map is the same: %v", keys, upstream.Map() == before)
		}

		added, slot := cluster.AddNode(), route.Slot([]byte("b"))
		eventually(t, true, func() bool { return upstream.Map().Knows(added.Addr) })
		if upstream.Map().Knows("127.0.0.1:1") || len(upstream.Map().Primaries) != 3 {
			t.Error("a stranger is known, or a node with no slots is a primary")
		}
		cluster.BeginMove(slot, first, added)
		must(t, upstream.Client(0).Incr(t.Context(), "b").Err())
		cluster.FinishMove(slot, first, added)
		eventually(t, added.Addr, owner(upstream, slot))
		if n, err := upstream.Client(0).Incr(t.Context(), "b").Result(); n != 2 {
			t.Errorf("the counter is %d (%v)", n, err)
		}
		if before.Primaries[before.Owner[slot]] != first.Addr {
			t.Error("a published Map changed")
		}
	})
}

func TestClusterIsFollowedPastItsOnlySeed(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		cluster := redistest.Setup{Binary: binary}.StartCluster(t, 1)
		upstream := open(t, "redis+cluster://"+cluster.Primaries[0].Addr, nil)
		must(t, cluster.Primaries[0].Process().Signal(syscall.SIGSTOP))
		must(t, upstream.Ready(t.Context()))
		eventually(t, cluster.Replicas[0].Addr, owner(upstream, 0))
		redistest.Eventually(t, func() error { return upstream.Client(0).Set(t.Context(), "b", 1, 0).Err() })
	})
}

func TestClusterNodesWithoutAnEndpointAreFound(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	seed := cluster.Primaries[0]
	for _, endpoints := range []string{"unknown-endpoint", "hostname"} {
		seed.Do("config", "set", "cluster-preferred-endpoint-type", endpoints)
		upstream := open(t, "redis+cluster://"+seed.Addr, nil)
		if got := owner(upstream, route.Slots-1)(); got != cluster.Primaries[2].Addr {
			t.Errorf("%s: the last slot is at %q (%v)", endpoints, got, upstream.Ready(t.Context()))
		}
	}

	upstream := open(t, cluster.URL(), nil)
	for _, node := range cluster.Primaries {
		node.Do("cluster", "delslots", 7)
	}
	eventually(t, "", owner(upstream, 7))

	// With the cluster gone, nothing but a redirect changes the Map.
	must(t, upstream.Close())
	upstream.Moved(7, ":"+cluster.Primaries[1].Port())
	upstream.Moved(8, "10.0.0.9:7000")
	if got := []string{owner(upstream, 7)(), owner(upstream, 8)(), owner(upstream, 9)()}; !slices.Equal(got, []string{cluster.Primaries[1].Addr, "10.0.0.9:7000", seed.Addr}) {
		t.Errorf("after redirects, the owners are %v", got)
	}
}

func BenchmarkSlot(b *testing.B) {
	key := []byte("session:members:3f2b8c1e-5d4a-4b7e-9c3d-1a2b3c4d5e6f")
	for b.Loop() {
		route.Slot(key)
	}
}
