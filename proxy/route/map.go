package route

import (
	"bytes"
	"math"
	"slices"
)

const (
	// Slots is the number of hash slots in a cluster.
	Slots = 16384
	// NoOwner stands in Map.Owner for a slot that no primary serves.
	NoOwner = math.MaxUint16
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

	// nodes has, sorted, every address that a cluster's nodes go by.
	nodes []string
	// failed has those that the cluster has agreed are down.
	failed []string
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
	return m
}

// with returns a cluster's Map with one slot given to addr.
func (m *Map) with(slot int, addr string) *Map {
	if i, known := slices.BinarySearch(m.Primaries, addr); known {
		next := &Map{Cluster: true, Primaries: m.Primaries, Owner: slices.Clone(m.Owner), nodes: m.nodes, failed: m.failed}
		next.Owner[slot] = uint16(i)
		return next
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

// Slot is the hash slot of a key: that of its {hash tag}, if it has one.
func Slot(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if n := bytes.IndexByte(key[open+1:], '}'); n > 0 {
			key = key[open+1 : open+1+n]
		}
	}
	// Four bytes a step, as their look-ups do not wait for one another.
	var crc uint16
	for ; len(key) >= 4; key = key[4:] {
		crc = crc16[3][key[0]^byte(crc>>8)] ^ crc16[2][key[1]^byte(crc)] ^ crc16[1][key[2]] ^ crc16[0][key[3]]
	}
	for _, b := range key {
		crc = crc<<8 ^ crc16[0][b^byte(crc>>8)]
	}
	return int(crc % Slots)
}

// crc16[n][b] is the CRC-16/XMODEM of byte b followed by n zero bytes.
var crc16 = func() (tables [4][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ (crc>>15)*polynomial
			}
			tables[n][b] = crc
		}
	}
	return tables
}()
