package template

import (
	"math"
	"slices"
	"strings"
)

// AnyDB is the database of an entry that holds in all of them.
const AnyDB = -1

// Entry is a template that holds in one database, or in AnyDB.
type Entry struct {
	*Template
	DB int
}

// Set finds the first of its entries that matches a key. It is safe for
// concurrent use.
//
// The entries share a trie for each database, which is a nondeterministic
// automaton: a key may be at several of its nodes at once. Match runs a
// deterministic one, whose states are built as keys first reach them.
type Set struct {
	entries []Entry
	nodes   []node
	// roots always has AnyDB.
	roots map[int]nodeID
	// ends has the node where each entry ends.
	ends []nodeID

	automaton automaton
}

type nodeID = int32

// noEntry sorts after every entry.
const noEntry = math.MaxInt32

type node struct {
	edges []edge
	// accept is the first entry that ends here, and best the first that ends
	// here or further on.
	accept, best int32
	// settled says that accept matches whatever follows.
	settled bool
	// beforeUUID says that a <name:uuid> starts here.
	beforeUUID bool
}

type edge struct {
	on class
	to nodeID
}

// NewSet compiles the entries, in time linear in their text.
func NewSet(entries []Entry) *Set {
	s := newTrie(entries)
	s.automaton.budget = cacheBytes
	s.forgetStates()
	return s
}

// newTrie returns a Set that cannot Match.
func newTrie(entries []Entry) *Set {
	s := &Set{entries: entries, roots: map[int]nodeID{}}
	b := trieBuilder{Set: s, placeholders: map[placeholderEdge]nodeID{}}
	s.roots[AnyDB] = b.newNode()
	for i, entry := range entries {
		b.entry = int32(i)
		b.add(entry)
	}
	return s
}

// rootsOf lists the roots from which a key in the database starts.
func (s *Set) rootsOf(dst []nodeID, db int) []nodeID {
	dst = append(dst, s.roots[AnyDB])
	if root, own := s.roots[db]; own && db != AnyDB {
		dst = append(dst, root)
	}
	return dst
}

// step appends to dst, in order, the nodes that b leads to. It drops those
// that can no longer win, which keeps rules such as <a...>x<b...> from
// multiplying the states.
func (s *Set) step(dst, from []nodeID, b byte) []nodeID {
	limit := int32(noEntry)
	for _, id := range from {
		for _, e := range s.nodes[id].edges {
			if e.on.has(b) {
				dst = append(dst, e.to)
				if to := &s.nodes[e.to]; to.settled {
					limit = min(limit, to.accept)
				}
			}
		}
	}
	if limit != noEntry {
		dst = slices.DeleteFunc(dst, func(id nodeID) bool { return s.nodes[id].best > limit })
	}
	slices.Sort(dst)
	return slices.Compact(dst)
}

// winner is the first entry that ends at one of the nodes, or -1.
func (s *Set) winner(at []nodeID) int {
	first := int32(noEntry)
	for _, id := range at {
		first = min(first, s.nodes[id].accept)
	}
	if first == noEntry {
		return -1
	}
	return int(first)
}

type trieBuilder struct {
	*Set
	// entry is the one being added. Entries come in order, so the one that makes
	// a node is that node's best.
	entry        int32
	placeholders map[placeholderEdge]nodeID
	// literal marks the nodes of literal bytes, which only such bytes may share.
	literal []bool
}

type placeholderEdge struct {
	from   nodeID
	kind   Kind
	digits int
	words  string
}

func (b *trieBuilder) add(entry Entry) {
	at, known := b.roots[entry.DB]
	if !known {
		at = b.newNode()
		b.roots[entry.DB] = at
	}
	for _, part := range entry.Parts {
		if part.Kind != Literal {
			at = b.placeholder(at, part)
			continue
		}
		for _, c := range []byte(part.Words[0]) {
			at = b.literalByte(at, class(c))
		}
	}
	end := &b.nodes[at]
	end.accept = min(end.accept, b.entry)
	end.settled = entry.Parts[len(entry.Parts)-1].Kind == Rest
	b.ends = append(b.ends, at)
}

func (b *trieBuilder) literalByte(from nodeID, on class) nodeID {
	for _, e := range b.nodes[from].edges {
		if e.on == on && b.literal[e.to] {
			return e.to
		}
	}
	to := b.newNode()
	b.literal[to] = true
	b.link(from, on, to)
	return to
}

func (b *trieBuilder) placeholder(from nodeID, part Part) nodeID {
	quoted := make([]string, len(part.Words))
	for i, word := range part.Words {
		quoted[i] = Quote(word)
	}
	key := placeholderEdge{from, part.Kind, part.Digits, strings.Join(quoted, "><")}
	if end, known := b.placeholders[key]; known {
		return end
	}
	end := b.newNode()
	b.placeholders[key] = end
	b.nodes[from].beforeUUID = b.nodes[from].beforeUUID || part.Kind == UUID
	for _, spelling := range part.spellings() {
		at := from
		for _, on := range spelling[:len(spelling)-1] {
			next := b.newNode()
			b.link(at, on, next)
			at = next
		}
		b.link(at, spelling[len(spelling)-1], end)
	}
	if run, open := runs[part.Kind]; open {
		b.link(end, run, end)
	}
	return end
}

func (b *trieBuilder) newNode() nodeID {
	b.nodes = append(b.nodes, node{accept: noEntry, best: b.entry})
	b.literal = append(b.literal, false)
	return nodeID(len(b.nodes) - 1)
}

func (b *trieBuilder) link(from nodeID, on class, to nodeID) {
	b.nodes[from].edges = append(b.nodes[from].edges, edge{on, to})
}
