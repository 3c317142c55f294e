package redistest

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

const slotCount = 16384

// replicationArgs let a replica sync at once, and know its primary's offset soon.
var replicationArgs = []string{"--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"}

// Cluster is a running Redis Cluster that ends with its test.
type Cluster struct {
	// Primaries share the slots evenly, in order. Replicas[i] follows Primaries[i].
	// Both keep the roles of the start.
	Primaries, Replicas []*Server

	tb    testing.TB
	setup Setup
	nodes []*Server
	bus   map[*Server]int
}

// StartCluster runs three primaries, the first few of them with a replica.
func StartCluster(tb testing.TB, replicas int, args ...string) *Cluster {
	tb.Helper()
	return Setup{Args: args}.StartCluster(tb, replicas)
}

// StartCluster runs three primaries, the first few of them with a replica. A
// node that is down fails only its own slots, and is given up after two seconds.
func (setup Setup) StartCluster(tb testing.TB, replicas int) *Cluster {
	tb.Helper()
	setup.Args = slices.Concat(replicationArgs, []string{
		"--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--cluster-require-full-coverage", "no",
		"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no",
	}, setup.Args)
	c := &Cluster{tb: tb, setup: setup, bus: map[*Server]int{}}
	const primaries = 3
	for i := range primaries {
		node := c.startNode()
		node.Do("cluster", "addslotsrange", i*slotCount/primaries, (i+1)*slotCount/primaries-1)
		c.Primaries = append(c.Primaries, node)
	}
	for range replicas {
		c.Replicas = append(c.Replicas, c.startNode())
	}
	c.introduce()
	for i, replica := range c.Replicas {
		replica.Do("cluster", "replicate", c.Primaries[i].ID())
	}
	for i, replica := range c.Replicas {
		replica.Await("master_link_status:up", "info", "replication")
		for _, node := range c.nodes {
			node.Await(replica.ID(), "cluster", "replicas", c.Primaries[i].ID())
		}
	}
	c.awaitUp()
	return c
}

// URL is the cluster's upstream URL, with the first primaries as its seeds.
func (c *Cluster) URL() string { return c.setup.url("+cluster", c.Primaries...) }

// ID is a cluster node's name.
func (s *Server) ID() string {
	s.tb.Helper()
	return fmt.Sprint(s.Do("cluster", "myid"))
}

// AddNode joins a new primary, which has no slots.
func (c *Cluster) AddNode() *Server {
	c.tb.Helper()
	node := c.startNode()
	c.introduce()
	c.awaitUp()
	return node
}

// BeginMove opens a slot's migration: from then answers ASK for keys it lacks.
func (c *Cluster) BeginMove(slot int, from, to *Server) {
	c.tb.Helper()
	to.Do("cluster", "setslot", slot, "importing", from.ID())
	from.Do("cluster", "setslot", slot, "migrating", to.ID())
}

// FinishMove migrates the slot's keys, and makes to its owner.
func (c *Cluster) FinishMove(slot int, from, to *Server) {
	c.tb.Helper()
	migrate := []any{"migrate", "127.0.0.1", to.Port(), "", 0, Patience.Milliseconds()}
	if c.setup.Password != "" {
		migrate = append(migrate, "auth", c.setup.Password)
	}
	for {
		keys, _ := from.Do("cluster", "getkeysinslot", slot, 100).([]any)
		if len(keys) == 0 {
			break
		}
		from.Do(slices.Concat(migrate, []any{"keys"}, keys)...)
	}
	id := to.ID()
	to.Do("cluster", "setslot", slot, "node", id)
	from.Do("cluster", "setslot", slot, "node", id)
}

func (c *Cluster) startNode() *Server {
	c.tb.Helper()
	bus := FreePort(c.tb)
	node := c.setup.Start(c.tb, "--cluster-port", strconv.Itoa(bus))
	c.nodes, c.bus[node] = append(c.nodes, node), bus
	// Equal epochs would have to be told apart by gossip, which takes seconds.
	node.Do("cluster", "set-config-epoch", len(c.nodes))
	return node
}

// introduce has every pair meet, which is quicker than gossip.
func (c *Cluster) introduce() {
	c.tb.Helper()
	for i, node := range c.nodes {
		for _, other := range c.nodes[:i] {
			node.Do("cluster", "meet", "127.0.0.1", other.Port(), c.bus[other])
		}
	}
	for _, other := range c.nodes {
		id := other.ID()
		for _, node := range c.nodes {
			node.Await(id, "cluster", "nodes")
		}
	}
}

func (c *Cluster) awaitUp() {
	c.tb.Helper()
	for _, node := range c.nodes {
		node.Await(fmt.Sprintf("cluster_state:ok\r\ncluster_slots_assigned:%d", slotCount), "cluster", "info")
	}
}
