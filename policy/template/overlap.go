package template

import (
	"maps"
	"slices"
)

// Overlap is a key that two entries match.
type Overlap struct {
	Earlier, Later int
	// Key works out the shortest such key.
	Key func() []byte
}

// meeting is two nodes that one key reaches: the key of the meeting at parent,
// then b.
type meeting struct {
	pair   [2]nodeID
	parent int32
	b      byte
}

// Overlaps tells each pair of entries that share a key in some database, the
// shortest keys first. It reports false if there were too many to go through.
//
// It walks the trie against itself, so templates that share a start share the
// work, and those that part ways cost nothing more.
func (s *Set) Overlaps(tell func(Overlap)) (complete bool) {
	var meetings []meeting
	seen := map[[2]nodeID]bool{}
	meet := func(x, y nodeID, parent int, b byte) {
		if pair := [2]nodeID{min(x, y), max(x, y)}; !seen[pair] {
			seen[pair] = true
			meetings = append(meetings, meeting{pair, int32(parent), b})
		}
	}
	for _, root := range slices.Sorted(maps.Values(s.roots)) {
		meet(root, root, -1, 0)
		meet(root, s.roots[AnyDB], -1, 0)
	}
	budget := s.searchBudget()
	for i := 0; i < len(meetings); i++ {
		x, y := &s.nodes[meetings[i].pair[0]], &s.nodes[meetings[i].pair[1]]
		if x != y && x.accept != noEntry && y.accept != noEntry {
			tell(Overlap{int(min(x.accept, y.accept)), int(max(x.accept, y.accept)), func() []byte { return keyOf(meetings, i) }})
		}
		// A meeting is kept, so it weighs more than a look at two edges.
		if budget -= 4 + len(x.edges)*len(y.edges)/16; budget < 0 {
			return false
		}
		for _, xe := range x.edges {
			for _, ye := range y.edges {
				if b, shared := common(xe.on, ye.on); shared {
					meet(xe.to, ye.to, i, b)
				}
			}
		}
	}
	return true
}

func keyOf(meetings []meeting, last int) []byte {
	var key []byte
	for at := meetings[last]; at.parent >= 0; at = meetings[at.parent] {
		key = append(key, at.b)
	}
	slices.Reverse(key)
	return key
}
