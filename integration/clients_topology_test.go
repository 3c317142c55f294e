package integration

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

// plainClients returns, by mode, a client that knows nothing of the topology.
func plainClients(t *testing.T, upstream string) map[string]*redis.Client {
	clients := map[string]*redis.Client{}
	for _, mode := range []string{"audit", "enforce"} {
		clients[mode] = harness.Serve(t, harness.Options{Upstream: upstream, Policy: clientPolicy, Mode: mode}).Client()
	}
	return clients
}

func TestAPlainClientSeesNoRedirect(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	clients := plainClients(t, cluster.URL())
	// Tag b lies on the first primary. Each step also makes a new key there, which meets ASK.
	slot, from, to := route.Slot([]byte("{b}")), cluster.Primaries[0], cluster.Primaries[1]
	for step, reshard := range []func(){
		func() {},
		func() { cluster.BeginMove(slot, from, to) },
		func() { cluster.FinishMove(slot, from, to) },
	} {
		reshard()
		for mode, client := range clients {
			for _, tag := range []string{"a", "b", "c"} {
				key := fmt.Sprintf("app:%s:{%s}", mode, tag)
				if count, err := client.Incr(t.Context(), key).Result(); count != int64(step+1) {
					t.Errorf("INCR %s in step %d: %d, %v", key, step, count, err)
				}
				if count, err := client.Incr(t.Context(), fmt.Sprint(key, step)).Result(); count != 1 {
					t.Errorf("INCR of a new key beside %s in step %d: %d, %v", key, step, count, err)
				}
			}
		}
	}
}

func TestAPlainClientFollowsAFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t, 1)
	clients := plainClients(t, sentinel.URL())
	for mode, client := range clients {
		if err := client.Incr(t.Context(), "app:"+mode).Err(); err != nil {
			t.Fatal(err)
		}
	}
	sentinel.Failover()
	promoted := sentinel.Replica.Client()
	for mode, client := range clients {
		// The connections from before the failover close, as they would without a proxy.
		redistest.Eventually(t, func() error {
			client.Set(t.Context(), "app:probe:"+mode, 1, 0)
			return promoted.Get(t.Context(), "app:probe:"+mode).Err()
		})
		for range 100 {
			client.Incr(t.Context(), "app:after:"+mode)
		}
		if count, err := promoted.Get(t.Context(), "app:after:"+mode).Int(); count != 100 {
			t.Errorf("in %s mode the new primary got %d of 100 writes (%v)", mode, count, err)
		}
	}
}
