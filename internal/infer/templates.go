package infer

import (
	"hash/maphash"
	"slices"
)

// Group stands for keys of one shape. Groups count up from 0, stay below the
// limit given to [New], and never change their meaning, so a caller can keep its
// statistics in a slice.
type Group int32

// DefaultLimit is a number of groups that real keyspaces stay far below. That
// many take a few megabytes.
const DefaultLimit = 4096

// Templates infers templates from keys given one by one, in bounded memory. It
// is not safe for concurrent use.
//
// A caller adds each key, and files what it knows of the key under the group
// that it gets. For a result it calls [Templates.Resolve], and sums for each
// template the statistics of its groups. It keeps the statistics by group, as
// more keys may resolve the groups differently.
type Templates struct {
	limit  int
	groups []shape
	bySign map[string]Group
	// judged has each group's cluster, as of when the groups were last judged.
	// wide has those of them that take in new shapes, by the text before their variable.
	judged []*cluster
	wide   map[string][]*cluster
	// under counts the groups that start with each prefix of one word, or of two.
	under map[uint64]int
	// waiting remembers shapes that were refused a group, with one key of each.
	waiting []struct{ shape, key uint64 }

	seed          maphash.Seed
	buffer        [maxParts]part
	sign, setting []byte
}

// shape is a template in the making.
type shape struct {
	parts []part
	// keys holds the hashes of distinct keys, up to plenty.
	keys []uint64
	// added counts keys as often as they were added.
	added int64
	// flooded marks a shape made because there were too many to keep apart.
	flooded bool
	// settled marks a template whose free text was found earlier, from keys that are gone.
	settled bool
}

// plenty is the number of distinct keys past which more prove nothing.
const plenty = 8

// New returns Templates that make at most limit groups. As they run short, keys
// in new shapes share a group for their prefix, and at last one for any key.
func New(limit int) *Templates {
	return &Templates{
		limit: max(limit, 2), seed: maphash.MakeSeed(),
		bySign: map[string]Group{}, under: map[uint64]int{},
	}
}

// Len is the number of groups so far.
func (t *Templates) Len() int { return len(t.groups) }

// Add takes a key, and returns its group. It keeps no hold on key, and allocates
// only for a new group. The same key may get another group later, once its words
// have turned out to be names.
func (t *Templates) Add(key []byte) Group {
	parts, hash := split(&t.buffer, key), maphash.Bytes(t.seed, key)
	group, ok := t.find(parts)
	if !ok {
		group, parts = t.place(t.widen(parts), hash)
	}
	t.groups[group].absorb(parts, 1, hash)
	return group
}

// Label is a template for the keys of a group that is safe to log at first
// sight. Several groups may have the same label.
func (t *Templates) Label(group Group) string {
	if int(group) >= len(t.judged) {
		t.review()
	}
	return string(appendTemplate(nil, conceal(slices.Clone(t.judged[group].parts))))
}

func (t *Templates) find(parts []part) (Group, bool) {
	t.sign = appendSignature(t.sign[:0], parts)
	group, ok := t.bySign[string(t.sign)]
	return group, ok
}

func (s *shape) absorb(parts []part, added int64, keys ...uint64) {
	s.added += added
	for i := range min(len(parts), len(s.parts)) {
		s.parts[i].holds |= parts[i].holds
	}
	for _, key := range keys {
		if len(s.keys) < plenty && !slices.Contains(s.keys, key) {
			s.keys = append(s.keys, key)
		}
	}
}

// thin reports whether too few keys have the shape to show that it is meant.
func (s *shape) thin() bool { return len(s.keys) < proof }

func (s *shape) fieldEnd(at int) int {
	for at < len(s.parts) && !s.parts[at].endsField() {
		at++
	}
	return at
}

func (s *shape) stepEnd(at int) int {
	for at < len(s.parts) && !s.parts[at].endsStep() {
		at++
	}
	return at
}

// wordBehind is the common word that the separators at a place lead to, if any.
func (s *shape) wordBehind(at int) string {
	for at < len(s.parts) && s.parts[at].role == separator {
		at++
	}
	if at == len(s.parts) || s.parts[at].role != word {
		return ""
	}
	return string(s.parts[at].text)
}
