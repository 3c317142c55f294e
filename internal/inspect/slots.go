package inspect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/proxy/route"
)

var (
	errResharded = errors.New("slots are moving between nodes, so keys could be missed; run it again when the cluster is at rest")
	errFailover  = errors.New("the primaries changed, as in a failover, so keys could be missed; run it again when they are at rest")
)

// checkSlots fails unless each server says that it owns the slots that m gives
// it, and these are all slots. A key that moves to a node already walked would
// otherwise be missed without a trace.
func checkSlots(ctx context.Context, upstream *route.Upstream, m *route.Map, servers []*redis.Client) error {
	if !m.Cluster {
		return nil
	}
	if slot := slices.Index(m.Owner, route.NoOwner); slot >= 0 {
		return fmt.Errorf("no node serves slot %d, so its keys cannot be read", slot)
	}
	if !slices.EqualFunc(servers, m.Primaries, func(server *redis.Client, addr string) bool { return server.Options().Addr == addr }) {
		return errResharded
	}
	for i, server := range servers {
		nodes := server.ClusterNodes(ctx)
		switch err := Failure(nodes); {
		case Denied(err):
			// The Map has to do, though it may be a second behind.
		case err != nil:
			return fmt.Errorf("%s: %w", m.Primaries[i], err)
		case !owns(ownLine.FindString(nodes.Val()), m, i):
			return errResharded
		}
	}
	// A replica that comes or goes makes a new Map too, and moves no key.
	if now := upstream.Map(); !slices.Equal(now.Primaries, m.Primaries) || !slices.Equal(now.Owner, m.Owner) {
		return errResharded
	}
	return nil
}

// explainChange words a walk's failure by its cause, if that is a failover. All
// that the walk itself sees of one is a closed connection or a redirect.
func explainChange(ctx context.Context, upstream *route.Upstream, m *route.Map, err error) error {
	if err == nil || ctx.Err() != nil || slices.Equal(upstream.Map().Primaries, m.Primaries) {
		return err
	}
	return errFailover
}

var ownLine = regexp.MustCompile(`(?m)^\S+ \S+ myself.*$`)

// owns reports whether a node's line of CLUSTER NODES has the slots that m gives
// that primary and no others, with none on the move.
func owns(line string, m *route.Map, primary int) bool {
	const firstSlotField = 8
	fields := strings.Fields(line)
	var own [route.Slots]bool
	for _, span := range fields[min(firstSlotField, len(fields)):] {
		var first, last int
		// A slot on the move is written in brackets.
		if read, _ := fmt.Sscanf(span, "%d-%d", &first, &last); read == 0 {
			return false
		}
		for slot := first; slot <= min(max(first, last), route.Slots-1); slot++ {
			own[slot] = true
		}
	}
	for slot, owner := range m.Owner {
		if own[slot] != (int(owner) == primary) {
			return false
		}
	}
	return true
}
