package sweep_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/sweep"
)

// filledCluster holds 900 keys with no TTL, and 60 stale cursors of which 20 have an owner.
func filledCluster(t *testing.T) (*site, *redistest.Cluster, *redis.ClusterClient) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Primaries[0].Addr}})
	t.Cleanup(func() { _ = client.Close() })
	pipe := client.Pipeline()
	for i := range 900 {
		pipe.Set(t.Context(), fmt.Sprint("key:", i), 1, 0)
	}
	for i := range 30 {
		for _, channel := range []string{"a", "{b}"} {
			pipe.ZAdd(t.Context(), "cursor:"+channel, redis.Z{Score: float64(time.Now().AddDate(0, 0, -31).Unix()), Member: i})
			if i%3 == 0 {
				pipe.Set(t.Context(), fmt.Sprint("online:", channel, ":", i), 1, time.Hour)
			}
		}
	}
	if _, err := pipe.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
	s := at(t, cluster.Primaries[0])
	s.url = cluster.URL()
	return s, cluster, client
}

func clusterRules(t *testing.T) *policy.Policy {
	return rules(t, `{key: "key:<id>", ttl: 1h, max_keys: 899}`, `{key: "online:<id...>", ttl: required}`,
		`{key: "cursor:<c>", type: zset, ttl: none, reason: r, retention: {max_age: 30d, score: unix_s, keep_while: "online:<c>:<member>"}}`)
}

func TestASweepCoversTheWholeCluster(t *testing.T) {
	s, _, client := filledCluster(t)
	report := s.sweep(clusterRules(t), "backfill key:<id> 900 0", "prune cursor:<c> 2 40")
	wantLines(t, "findings", findingsOf(report), "P1 missing-ttl key:<id> 900 repaired", "P1 too-many-keys key:<id> 900 reported")
	for _, key := range []string{"cursor:a", "cursor:{b}"} {
		wantLines(t, key, client.ZRange(t.Context(), key, 0, -1).Val(), strings.Fields("0 3 6 9 12 15 18 21 24 27")...)
	}
	if sampled := s.runWith(policy.Empty(), sweep.Options{Mode: sweep.Scan, Sample: 30}); sampled.Keys != 30 {
		t.Errorf("a sample of %d keys", sampled.Keys)
	}
}

func TestANodeThatIsDownIsAnError(t *testing.T) {
	s, cluster, _ := filledCluster(t)
	cluster.Primaries[2].Kill()
	if _, err := s.try(clusterRules(t), sweep.Options{Mode: sweep.Scan}); err == nil || !strings.Contains(err.Error(), cluster.Primaries[2].Addr) {
		t.Errorf("got %v", err)
	}
}

func TestOneNodeOfAClusterDoesNotPassForAllOfIt(t *testing.T) {
	s, cluster, _ := filledCluster(t)
	s.url = cluster.Primaries[0].URL()
	if _, err := s.try(clusterRules(t), sweep.Options{Mode: sweep.Scan}); err == nil || !strings.Contains(err.Error(), "redis+cluster://") {
		t.Errorf("got %v", err)
	}
}

func TestASlotThatMovesDuringAScanIsAnError(t *testing.T) {
	for _, finished := range []bool{true, false} {
		t.Run(fmt.Sprint("finished ", finished), func(t *testing.T) {
			s, cluster, _ := filledCluster(t)
			upstream := open(t, s.url)
			// The key goes from the node that is walked last to the one that is walked first.
			byAddr := map[string]*redistest.Server{}
			for _, server := range cluster.Primaries {
				byAddr[server.Addr] = server
			}
			from, to := byAddr[upstream.Map().Primaries[2]], byAddr[upstream.Map().Primaries[0]]
			key := from.Client().RandomKey(t.Context()).Val()
			slot := route.Slot([]byte(key))
			move := sync.OnceFunc(func() {
				if cluster.BeginMove(slot, from, to); finished {
					cluster.FinishMove(slot, from, to)
				} else {
					at(t, from).want("MIGRATE "+strings.Replace(to.Addr, ":", " ", 1)+" "+key+" 0 5000", "OK")
				}
			})
			_, err := sweep.Run(t.Context(), upstream, policy.Empty(), sweep.Options{Mode: sweep.Scan, Progress: func(_, _ int64) { move() }})
			if err == nil || !strings.Contains(err.Error(), "at rest") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestASweepFindsThePrimaryThroughSentinel(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	s := at(t, group.Primary)
	s.url = group.URL()
	s.lua(`r('SET', 'key:1', 1) r('SELECT', 3) r('SET', 'key:2', 1)`)
	s.sweep(rules(t, anyKey), "backfill key:<id> 2 0")
}

// scanWhile scans slowly, and calls meantime after the first batch.
func scanWhile(t *testing.T, upstream *route.Upstream, meantime func()) (*sweep.Report, error) {
	once := sync.OnceFunc(meantime)
	return sweep.Run(t.Context(), upstream, policy.Empty(), sweep.Options{Mode: sweep.Scan, Rate: 2000, Progress: func(_, _ int64) { once() }})
}

func awaitChange(t *testing.T, upstream *route.Upstream, change func()) {
	before := upstream.Map()
	change()
	redistest.Eventually(t, func() error {
		if upstream.Map() == before {
			return errors.New("keybound has not seen the change")
		}
		return nil
	})
}

func TestANodeWithoutSlotsThatJoinsDuringAScanIsNoError(t *testing.T) {
	s, cluster, _ := filledCluster(t)
	upstream := open(t, s.url)
	report, err := scanWhile(t, upstream, func() { awaitChange(t, upstream, func() { cluster.AddNode() }) })
	if err != nil || report.Keys != 922 {
		t.Errorf("%d keys, %v", report.Keys, err)
	}
}

func TestAFailoverDuringAScanIsNamed(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	group.Primary.Do("debug", "populate", 5000)
	upstream := open(t, group.URL())
	if _, err := scanWhile(t, upstream, func() { awaitChange(t, upstream, group.Failover) }); err == nil || !strings.Contains(err.Error(), "failover") {
		t.Errorf("got %v", err)
	}
}
