package route

import (
	"math"
	"slices"
)

const (
	// Slots is the number of hash slots in a cluster.
	Slots = 16384
	// NoOwner stands in Map.Owner for a slot that no primary serves.
	NoOwner = math.MaxUint16

	blockSlots = 128
)

// Map says where commands go. It never changes: a new one is published when,
// and only when, the servers do, so comparing pointers finds a change.
type Map struct {
	Cluster bool
	// Primaries are addresses for Dial. Outside a cluster there is one, or none
	// while Sentinel knows no primary. A cluster's are sorted, so that every
	// keybound before it has them in the same order.
	Primaries []string
	// Owner holds an index into Primaries, or NoOwner, for each of a cluster's slots.
	Owner []uint16

	// blocks holds the owner of each block of slots that has only one, else NoOwner.
	blocks [Slots / blockSlots]uint16
	// nodes has, sorted, every address that a cluster's nodes go by.
	nodes []string
	// failed has those that the cluster has agreed are down.
	failed []string
}

// OwnerOf is Owner[slot]. It mostly reads a table small enough to stay in the processor's cache.
func (m *Map) OwnerOf(slot int) uint16 {
	if owner := m.blocks[slot/blockSlots]; owner != NoOwner {
		return owner
	}
	return m.Owner[slot]
}

func (m *Map) withBlocks() *Map {
	for i := range m.blocks {
		block := m.Owner[i*blockSlots:][:blockSlots]
		if m.blocks[i] = block[0]; !slices.Equal(block[1:], block[:blockSlots-1]) {
			m.blocks[i] = NoOwner
		}
	}
	return m
}

// Failed reports whether the cluster has given a node up.
func (m *Map) Failed(addr string) bool { return slices.Contains(m.failed, addr) }

// Knows reports whether addr is a node of the cluster: a primary, also one that
// has no slot yet, or a replica.
func (m *Map) Knows(addr string) bool {
	_, found := slices.BinarySearch(m.nodes, addr)
	return found || slices.Contains(m.Primaries, addr)
}

// span is a run of slots, both ends included, and the primary that serves it.
type span struct {
	first, last int
	addr        string
}

// clusterMap builds a Map from spans; where they overlap, the later one wins.
func clusterMap(spans []span, nodes, failed []string) *Map {
	served := make([]string, Slots)
	for _, s := range spans {
		for slot := max(s.first, 0); slot <= min(s.last, Slots-1); slot++ {
			served[slot] = s.addr
		}
	}
	primaries := slices.Compact(slices.Clone(served))
	primaries = slices.DeleteFunc(primaries, func(addr string) bool { return addr == "" })
	slices.Sort(primaries)

	m := &Map{Cluster: true, Primaries: slices.Clone(slices.Compact(primaries)), Owner: make([]uint16, Slots), nodes: nodes, failed: failed}
	for slot, addr := range served {
		if slot > 0 && addr == served[slot-1] {
			m.Owner[slot] = m.Owner[slot-1]
		} else if i, found := slices.BinarySearch(m.Primaries, addr); found {
			m.Owner[slot] = uint16(i)
		} else {
			m.Owner[slot] = NoOwner
		}
	}
	return m.withBlocks()
}

// with returns a cluster's Map with one slot given to addr.
func (m *Map) with(slot int, addr string) *Map {
	if i, known := slices.BinarySearch(m.Primaries, addr); known {
		next := &Map{Cluster: true, Primaries: m.Primaries, Owner: slices.Clone(m.Owner), nodes: m.nodes, failed: m.failed}
		next.Owner[slot] = uint16(i)
		return next.withBlocks()
	}
	return clusterMap(append(m.spans(), span{slot, slot, addr}), m.nodes, m.failed)
}

func (m *Map) spans() []span {
	var spans []span
	for slot, owner := range m.Owner {
		switch {
		case owner == NoOwner:
		case slot > 0 && owner == m.Owner[slot-1]:
			spans[len(spans)-1].last = slot
		default:
			spans = append(spans, span{slot, slot, m.Primaries[owner]})
		}
	}
	return spans
}

func (m *Map) equal(other *Map) bool {
	return slices.Equal(m.Primaries, other.Primaries) && slices.Equal(m.Owner, other.Owner) &&
		slices.Equal(m.nodes, other.nodes) && slices.Equal(m.failed, other.failed)
}
