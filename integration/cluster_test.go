package integration

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

func onEachServer(t *testing.T, test func(t *testing.T, setup redistest.Setup)) {
	for i, binary := range redistest.Binaries() {
		t.Run("server "+strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			test(t, redistest.Setup{Binary: binary})
		})
	}
}

func clusterClient(t *testing.T, nodes ...*redistest.Server) *redis.ClusterClient {
	options := &redis.ClusterOptions{}
	for _, node := range nodes {
		options.Addrs = append(options.Addrs, node.Addr)
	}
	client := redis.NewClusterClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// ownerAtStart is the primary that a new cluster gives the key.
func ownerAtStart(cluster *redistest.Cluster, key string) *redistest.Server {
	for _, node := range cluster.Primaries {
		if node.Client().Exists(context.Background(), key).Err() == nil {
			return node
		}
	}
	return nil
}

func TestAPlainClientSeesAClusterAsOneRedis(t *testing.T) {
	onEachServer(t, func(t *testing.T, setup redistest.Setup) {
		cluster := setup.StartCluster(t, 0)
		proxy := harness.Serve(t, harness.Options{Upstream: cluster.URL(), Policy: faultPolicy})
		splitting := harness.Serve(t, harness.Options{Upstream: cluster.URL(), Policy: faultPolicy, Flags: []string{"--split-mset"}})
		client, ctx := redistest.Dial(t, proxy.Addr), t.Context()
		const sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
		// a, b and c lie on three nodes.
		for _, step := range [][2]string{
			{"SET a 1", "+OK"}, {"SET b 2", "+OK"}, {"SET c 3", "+OK"}, {"DBSIZE", ":3"},
			{"MGET c x a b a", "*5 $1 3 $-1 $1 1 $1 2 $1 1"}, {"EXISTS a b c a x", ":4"}, {"TOUCH a b x", ":2"},
			{"MSET a 1 b 2", "-CROSSSLOT"}, {"MSETNX x 1 y 2", "-CROSSSLOT"}, {"RENAME a b", "-CROSSSLOT"}, {"MSET {a}1 1 {a}2 2", "+OK"},
			{"MULTI", "+OK"}, {"INCR a", "+QUEUED"}, {"INCR b", "+QUEUED"}, {"EXEC", "-CROSSSLOT"}, {"GET a", "$1 1"},
			{"WATCH b", "+OK"}, {"MULTI", "+OK"}, {"RPUSH capped:{b} 1 2 3 4", "+QUEUED"}, {"LLEN capped:{b}", "+QUEUED"}, {"EXEC", "*2 :4 :3"},
			{"WATCH c", "+OK"}, {"INCR c", ":4"}, {"MULTI", "+OK"}, {"INCR c", "+QUEUED"}, {"EXEC", "*-1"},
			{"MULTI", "+OK"}, {"FLUSHDB", "-ERR FLUSHDB concerns the whole cluster"}, {"EXEC", "-EXECABORT"},
			{"BLMOVE capped:{b} journal:{b} LEFT LEFT 0", "$1 2"}, {"TTL journal:{b}", ":3"}, {"BLPOP a b 0", "-CROSSSLOT"},
			{"SCRIPT LOAD return\t1", "$40"}, {"EVAL return(1) 1 a", ":1"}, {"SCRIPT EXISTS " + sha + " x", "*2 :0 :0"}, {"SCRIPT FLUSH", "+OK"},
			{"FUNCTION LOAD #!lua\tname=one\nredis.register_function('one',function()return(1)end)", "$3 one"},
			{"FCALL one 1 a", ":1"}, {"FCALL one 1 b", ":1"}, {"FCALL one 1 c", ":1"},
			{"KEYS [abc]", "*3"}, {"DEL a b x", ":2"}, {"UNLINK c {a}1", ":2"}, {"FLUSHDB", "+OK"}, {"DBSIZE", ":0"}, {"SELECT 0", "+OK"},
		} {
			words := strings.Split(step[0], " ")
			words[len(words)-1] = strings.Replace(words[len(words)-1], "#!lua\t", "#!lua ", 1)
			if got := strings.ReplaceAll(client.Do(words...), "\r\n", " "); !strings.HasPrefix(got, step[1]) {
				t.Errorf("%q: got %q, want %q", step[0], got, step[1])
			}
		}

		var pairs, want []string
		for i := range 500 {
			want = append(want, "string:"+strconv.Itoa(i))
			pairs = append(pairs, want[i], "v")
		}
		plain := proxy.Client()
		must(t, splitting.Client().MSet(ctx, pairs).Err())
		script := plain.ScriptLoad(ctx, "return redis.call('TTL', KEYS[1])").Val()
		var got []string
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			page := plain.Scan(ctx, cursor, "string:*", 37)
			must(t, page.Err())
			var keys []string
			keys, cursor = page.Val()
			got = append(got, keys...)
		}
		for _, key := range got {
			if ttl, err := plain.EvalSha(ctx, script, []string{key}).Int(); ttl <= 0 {
				t.Fatalf("%s has the TTL %d (%v)", key, ttl, err)
			}
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
			t.Errorf("SCAN found %d of %d keys", len(got), len(want))
		}

		// A client that speaks Cluster learns of keybound alone, and so is policed.
		aware := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{proxy.Addr}})
		defer aware.Close()
		must(t, aware.RPush(ctx, "capped:aware", 1, 2, 3, 4, 5).Err())
		if length := aware.LLen(ctx, "capped:aware").Val(); length != 3 {
			t.Errorf("a cluster client's list has %d elements", length)
		}
		if shards, err := plain.ClusterShards(ctx).Result(); err != nil || len(shards) != 1 {
			t.Errorf("CLUSTER SHARDS: %+v, %v", shards, err)
		}
		for _, subcommand := range []string{"SLOTS", "NODES", "SHARDS", "LINKS"} {
			reply := client.Do("CLUSTER", subcommand)
			if slices.ContainsFunc(cluster.Primaries, func(node *redistest.Server) bool { return strings.Contains(reply, ":"+node.Port()) }) {
				t.Errorf("CLUSTER %s names a node: %q", subcommand, reply)
			}
		}
	})
}

func TestAReshardingShowsNoRedirectAndKeepsOrder(t *testing.T) {
	onEachServer(t, func(t *testing.T, setup redistest.Setup) {
		cluster := setup.StartCluster(t, 0)
		proxy := harness.Serve(t, harness.Options{Upstream: cluster.URL(), Policy: faultPolicy})
		fresh, plain, ctx := cluster.AddNode(), proxy.Client(), t.Context()
		load := startJournal(t, proxy.Addr)

		// These name a key that has moved and one that has not, and so are told to try again.
		counters := startWorkers(t, 4, func(worker, n int) error {
			old, added := fmt.Sprintf("string:{journal:0:0}:%d", worker), fmt.Sprintf("string:{journal:0:0}:%d:%d", worker, n)
			pipe := plain.Pipeline()
			if n%2 == 0 {
				pipe = plain.TxPipeline()
			}
			pipe.MSet(ctx, added, n, old+":last", n)
			count, last := pipe.Incr(ctx, old), pipe.Get(ctx, old+":last")
			if _, err := pipe.Exec(ctx); err != nil || count.Val() != int64(n+1) || last.Val() != strconv.Itoa(n) {
				return fmt.Errorf("step %d counted %d and read %q: %w", n, count.Val(), last.Val(), err)
			}
			return nil
		})
		blocked, listener := redistest.Dial(t, proxy.Addr), redistest.Dial(t, proxy.Addr)
		blocked.Send("BLPOP", "{journal:0:0}:jobs", "0")
		listener.Do("SSUBSCRIBE", "{journal:0:0}:news")
		if got := listener.Do("SSUBSCRIBE", "{b}:news") + listener.Do("SUBSCRIBE", "all"); !strings.Contains(got, "news\r\n:2\r\n") {
			t.Errorf("the subscriptions were confirmed with %q", got)
		}
		counters.advance(t, 20)

		for worker := range 8 {
			key := fmt.Sprintf("journal:%d:0", worker)
			from, slot := ownerAtStart(cluster, key), route.Slot([]byte(key))
			cluster.BeginMove(slot, from, fresh)
			load.advance(t, 50)
			cluster.FinishMove(slot, from, fresh)
			load.advance(t, 50)
		}
		counters.advance(t, 20)
		counters.stop()
		must(t, counters.failure())
		if lost := load.verify(t, clusterClient(t, fresh)); lost > 0 || load.failure() != nil {
			t.Errorf("%d writes are gone; %v", lost, load.failure())
		}
		for _, key := range fresh.Client().Keys(ctx, "*").Val() {
			if ttl := plain.TTL(ctx, key).Val(); ttl <= 0 {
				t.Fatalf("%s has the TTL %v", key, ttl)
			}
		}

		plain.RPush(ctx, "{journal:0:0}:jobs", "job")
		if got := blocked.Read(); got != redistest.Encode("{journal:0:0}:jobs", "job") {
			t.Errorf("the blocked client got %q", got)
		}
		for _, publish := range [][]string{{"SPUBLISH", "{journal:0:0}:news", "smessage"}, {"SPUBLISH", "{b}:news", "smessage"}, {"PUBLISH", "all", "message"}} {
			must(t, plain.Do(ctx, publish[0], publish[1], "hello").Err())
			if got := listener.Read(); got != redistest.Encode(publish[2], publish[1], "hello") {
				t.Errorf("the subscriber got %q", got)
			}
		}
	})
}

func TestOneNodeDownFailsOnlyItsSlotsUntilItsReplicaTakesOver(t *testing.T) {
	onEachServer(t, func(t *testing.T, setup redistest.Setup) {
		cluster := setup.StartCluster(t, 1)
		proxy := harness.Serve(t, harness.Options{Upstream: cluster.URL(), Policy: faultPolicy})
		load := startJournal(t, proxy.Addr)
		load.advance(t, 300)

		// b lies on the first primary, and a on the last.
		client := redistest.Dial(t, proxy.Addr)
		if got := client.Do("RPUSH", "capped:{b}", "1", "2", "3", "4") + client.Do("WAIT", "1", "0"); got != ":4\r\n:1\r\n" {
			t.Fatalf("got %q", got)
		}
		cluster.Primaries[0].Kill()
		for range 10 {
			client := redistest.Dial(t, proxy.Addr)
			if got := client.Do("HELLO", "3")[:1] + client.Do("GET", "b") + client.Do("SET", "a", "1"); !strings.HasPrefix(got, "%") || !strings.HasSuffix(got, "+OK\r\n") {
				t.Errorf("with a node down: %q", got)
			}
		}
		plain := proxy.Client()
		redistest.Eventually(t, func() error { return plain.RPush(t.Context(), "capped:{b}", 5).Err() })
		if got := fmt.Sprint(plain.LRange(t.Context(), "capped:{b}", 0, -1).Val(), plain.TTL(t.Context(), "capped:{b}").Val() > 0); got != "[3 4 5] true" {
			t.Errorf("on the new primary: %s", got)
		}
		load.advance(t, 300)
		// What the primary had not replicated when it died is Redis's loss.
		t.Logf("%d acknowledged writes had not reached the replica", load.verify(t, clusterClient(t, cluster.Replicas[0])))
		if failure := fmt.Sprint(load.failure()); strings.Contains(failure, "MOVED") || strings.Contains(failure, "ASK ") {
			t.Error(failure)
		}
	})
}

func TestAPlannedClusterFailoverLosesNothing(t *testing.T) {
	cluster := redistest.StartCluster(t, 1)
	proxy := harness.Serve(t, harness.Options{Upstream: cluster.URL(), Policy: faultPolicy})
	load := startJournal(t, proxy.Addr)
	load.advance(t, 300)
	cluster.Replicas[0].Do("CLUSTER", "FAILOVER")
	cluster.Replicas[0].Await("master", "ROLE")
	cluster.Primaries[0].Await("slave", "ROLE")
	load.advance(t, 300)
	if lost := load.verify(t, clusterClient(t, cluster.Replicas[0])); lost > 0 || load.failure() != nil {
		t.Errorf("%d writes are gone; %v", lost, load.failure())
	}
}

func TestEventsComeFromEveryNodeAndAHungOneFailsOnlyItsSlots(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0, "--notify-keyspace-events", "E$")
	proxy := harness.Serve(t, harness.Options{Upstream: cluster.URL(), Policy: faultPolicy})
	listener, writer := redistest.Dial(t, proxy.Addr), redistest.Dial(t, proxy.Addr)
	listener.Do("SUBSCRIBE", "__keyevent@0__:set")
	for _, key := range []string{"a", "b", "c"} {
		writer.Do("SET", key, "1")
		if got := listener.Read(); got != redistest.Encode("message", "__keyevent@0__:set", key) {
			t.Errorf("after SET %s: %q", key, got)
		}
	}

	must(t, ownerAtStart(cluster, "b").Process().Signal(syscall.SIGSTOP))
	writer.Write(redistest.Encode("GET", "a") + redistest.Encode("GET", "b"))
	if got := writer.Rest(); got != "$1\r\n1\r\n" {
		t.Errorf("a client that waited on the hung node got %q", got)
	}
	client := redistest.Dial(t, proxy.Addr)
	if got := client.Do("PING") + client.Do("GET", "a") + client.Do("GET", "b"); !strings.HasPrefix(got, "+PONG\r\n$1\r\n1\r\n-CLUSTERDOWN") {
		t.Errorf("a new client got %q", got)
	}
}
