package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/proxy/route"
)

var errResharded = errors.New("slots changed hands meanwhile, so keys may have been missed; run it again when the cluster is at rest")

// checkSlots fails unless each server says that it owns the slots that m gives
// it, and these are all slots. A key that moves to a node already walked would
// otherwise be missed without a trace.
func checkSlots(ctx context.Context, m *route.Map, servers []*redis.Client) error {
	if !m.Cluster {
		return nil
	}
	if slot := slices.Index(m.Owner, route.NoOwner); slot >= 0 {
		return fmt.Errorf("no node serves slot %d, so its keys cannot be read", slot)
	}
	if len(servers) != len(m.Primaries) {
		return errResharded
	}
	for i, server := range servers {
		id, slots := server.ClusterMyID(ctx), server.ClusterSlots(ctx)
		if err := Failure(slots); err != nil {
			return fmt.Errorf("%s: %w", m.Primaries[i], err)
		}
		if id.Err() != nil {
			continue // a user who may only ask for the slots
		}
		for _, span := range slots.Val() {
			own := len(span.Nodes) > 0 && span.Nodes[0].ID == id.Val()
			if slices.ContainsFunc(m.Owner[span.Start:span.End+1], func(owner uint16) bool { return own != (int(owner) == i) }) {
				return errResharded
			}
		}
	}
	return nil
}
