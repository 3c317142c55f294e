package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// upstream is one Redis or a cluster.
type upstream struct {
	lab *lab
	// addr is the first node's.
	addr, url string
	client    redis.UniversalClient
	nodes     []node
}

type node struct {
	*process
	client *redis.Client
}

func (l *lab) startNode(args ...string) node {
	addr := l.freeAddr()
	p := l.start(l.Redis, append([]string{
		"--bind", "127.0.0.1", "--port", portOf(addr), "--save", "", "--enable-debug-command", "yes",
	}, args...)...)
	return node{process: p.listening(addr), client: l.connect(addr)}
}

// connect returns a client that never retries, and waits as long as it takes.
func (l *lab) connect(addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, ReadTimeout: cellLimit})
	l.cleanup(func() { _ = client.Close() })
	return client
}

func (l *lab) startRedis(args ...string) *upstream {
	n := l.startNode(args...)
	addr := n.client.Options().Addr
	return &upstream{lab: l, addr: addr, url: "redis://" + addr, client: n.client, nodes: []node{n}}
}

func (l *lab) startCluster(primaries int) *upstream {
	const slots = 16384
	u := &upstream{lab: l}
	for i := range primaries {
		bus := portOf(l.freeAddr())
		n := l.startNode("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-config-file", bus+".conf")
		l.check(n.client.ClusterAddSlotsRange(l.ctx, i*slots/primaries, (i+1)*slots/primaries-1).Err())
		for _, earlier := range u.nodes {
			l.check(earlier.client.Do(l.ctx, "CLUSTER", "MEET", "127.0.0.1", portOf(n.client.Options().Addr), bus).Err())
		}
		u.nodes = append(u.nodes, n)
	}
	for _, n := range u.nodes {
		l.await(func() error {
			if info, err := n.client.ClusterInfo(l.ctx).Result(); !strings.Contains(info, "cluster_state:ok") {
				return fmt.Errorf("the cluster has not formed: %s %w", info, err)
			}
			return nil
		})
	}
	u.addr = u.nodes[0].client.Options().Addr
	u.url = "redis+cluster://" + u.addr
	u.client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{u.addr}})
	l.cleanup(func() { _ = u.client.Close() })
	return u
}

// fill sends the commands that write queues for each number below count.
func (l *lab) fill(client redis.Cmdable, count int, write func(pipe redis.Pipeliner, i int)) {
	pipe := client.Pipeline()
	for i := range count {
		if write(pipe, i); pipe.Len() >= 2000 || i == count-1 {
			_, err := pipe.Exec(l.ctx)
			l.check(err)
		}
	}
}

func (u *upstream) cpu() (total time.Duration) {
	for _, n := range u.nodes {
		total += n.cpu()
	}
	return total
}

// stat adds up a counter of INFO stats over the nodes.
func (u *upstream) stat(name string) (total int) {
	for _, n := range u.nodes {
		info := n.client.InfoMap(u.lab.ctx, "stats")
		u.lab.check(info.Err())
		count, err := strconv.Atoi(info.Item("Stats", name))
		u.lab.check(err)
		total += count
	}
	return total
}
