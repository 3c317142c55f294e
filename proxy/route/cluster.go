package route

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// hedgeAfter is how long one node has to answer before the next is asked too.
const hedgeAfter = 150 * time.Millisecond

// layout is one node's view of the cluster.
type layout struct {
	failed   []string
	spans    []span
	replicas []string
	nodes    []string
}

// Moved applies a MOVED redirect at once, and has the whole Map checked soon.
func (u *Upstream) Moved(slot int, addr string) {
	if u.target.topology != cluster || slot < 0 || slot >= Slots {
		return
	}
	u.publishing.Lock()
	defer u.publishing.Unlock()
	m := u.Map()
	owner, from := m.Owner[slot], u.target.addrs[0]
	if owner != NoOwner {
		from = m.Primaries[owner]
	}
	if addr = Redirect(from, addr); owner != NoOwner && addr == from {
		return
	}
	u.moves++
	u.publish(m.with(slot, addr))
	u.Refresh()
}

// Redirect turns the endpoint in a MOVED or ASK error of the node at from into
// an address for Dial. Redis writes IPv6 without brackets, and leaves out a
// host that it does not know.
func Redirect(from, endpoint string) string {
	colon := strings.LastIndexByte(endpoint, ':')
	host := strings.Trim(endpoint[:max(colon, 0)], "[]")
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(from)
	}
	return net.JoinHostPort(host, endpoint[colon+1:])
}

func (u *Upstream) followCluster() {
	var replicas []string
	discover := func() {
		u.publishing.Lock()
		moves := u.moves
		u.publishing.Unlock()

		// A different node comes first each time, lest one that is cut off from
		// the rest keep its old view in force.
		nodes := slices.Clone(u.Map().Primaries)
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		for _, addr := range slices.Concat(replicas, u.target.addrs) {
			if !slices.Contains(nodes, addr) {
				nodes = append(nodes, addr)
			}
		}
		found, err := u.firstLayout(nodes)
		if u.discovered(err); err != nil {
			return
		}
		replicas = found.replicas

		u.publishing.Lock()
		defer u.publishing.Unlock()
		// A redirect that came meanwhile is newer, and has asked for another round.
		if moves == u.moves {
			u.publish(clusterMap(found.spans, found.nodes, found.failed))
		}
	}
	waker := u.wakers.add(u.ctx)
	discover()
	u.workers.Go(func() { poll(u.ctx, waker, discover) })
}

// firstLayout asks the nodes in turn, without waiting long for any.
func (u *Upstream) firstLayout(nodes []string) (layout, error) {
	type answer struct {
		layout
		err error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(u.ctx)
	defer cancel()

	answers := make(chan answer, len(nodes))
	var errs []error
	for next := 0; len(errs) < len(nodes); {
		if next < len(nodes) {
			addr := nodes[next]
			next++
			asking.Go(func() {
				found, err := u.askLayout(ctx, addr)
				answers <- answer{found, err}
			})
		}
		select {
		case a := <-answers:
			if a.err == nil {
				return a.layout, nil
			}
			errs = append(errs, a.err)
		case <-time.After(hedgeAfter):
		}
	}
	return layout{}, mostTelling(errs)
}

func (u *Upstream) askLayout(ctx context.Context, addr string) (layout, error) {
	ctx, cancel := context.WithTimeout(ctx, u.options.DialTimeout)
	defer cancel()
	var listing string
	slots, err := ask(ctx, u, u.server(addr), func(ctx context.Context, client *redis.Client) ([]redis.ClusterSlot, error) {
		pipe := client.Pipeline()
		slots, nodes := pipe.ClusterSlots(ctx), pipe.ClusterNodes(ctx)
		if _, err := pipe.Exec(ctx); err != nil && !isReply(err) || isAuthError(err) {
			return nil, err
		}
		// Without the right to CLUSTER NODES, only a node that has no slot yet stays unknown.
		listing = nodes.Val()
		return slots.Result()
	})
	switch {
	case redis.HasErrorPrefix(err, "This instance has cluster support disabled"), isUnknownCommand(err):
		return layout{}, misconfigured("%s is not a cluster node: begin the URL with %s://", addr, u.plainScheme())
	case redis.HasErrorPrefix(err, "NOAUTH"), redis.HasErrorPrefix(err, "NOPERM"):
		return layout{}, misconfigured("the cluster at %s shows its slots only to a user who may run CLUSTER SLOTS: put one's credentials in the upstream URL", addr)
	case err != nil:
		return layout{}, u.explain(addr, err)
	}

	var found layout
	for _, s := range slots {
		for i, node := range s.Nodes {
			if i == 0 {
				found.spans = append(found.spans, span{s.Start, s.End, nodeAddr(addr, node)})
			} else if replica := nodeAddr(addr, node); !slices.Contains(found.replicas, replica) {
				found.replicas = append(found.replicas, replica)
			}
		}
	}
	if len(found.spans) == 0 {
		return layout{}, fmt.Errorf("the cluster node at %s knows of no slots yet", addr)
	}
	found.nodes, found.failed = listedNodes(addr, listing)
	found.nodes = append(found.nodes, found.replicas...)
	slices.Sort(found.failed)
	slices.Sort(found.nodes)
	found.nodes = slices.Compact(found.nodes)
	return found, nil
}

// listedNodes reads CLUSTER NODES, whose second field is ip:port@bus[,hostname[,...]].
// A redirect may name a node by either.
func listedNodes(from, listing string) (nodes, failed []string) {
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		endpoint, rest, _ := strings.Cut(fields[1], "@")
		port := endpoint[strings.LastIndexByte(endpoint, ':')+1:]
		first := len(nodes)
		nodes = append(nodes, Redirect(from, endpoint))
		if names := strings.Split(rest, ","); len(names) > 1 && names[1] != "" {
			nodes = append(nodes, net.JoinHostPort(names[1], port))
		}
		if slices.Contains(strings.Split(fields[2], ","), "fail") {
			failed = append(failed, nodes[first:]...)
		}
	}
	return nodes, failed
}

// nodeAddr is the address of a node that the one at from lists. A node that
// should be known by its hostname and has none is listed as "?".
func nodeAddr(from string, node redis.ClusterNode) string {
	if host, port, err := net.SplitHostPort(node.Addr); err == nil && host == "?" {
		return Redirect(from, node.NetworkingMetadata["ip"]+":"+port)
	}
	return Redirect(from, node.Addr)
}
