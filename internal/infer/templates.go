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

// crowd is how many unknown words one setting may hold before they are taken
// for names at once, rather than by Resolve.
const crowd = 32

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
	// rivals counts the distinct words of each setting; met holds those counted.
	rivals map[uint64]int
	met    map[uint64]bool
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
}

// plenty is the number of distinct keys past which more prove nothing.
const plenty = 8

// New returns Templates that make at most limit groups. As they run short, keys
// in new shapes share a group for their prefix, and at last one for any key.
func New(limit int) *Templates {
	return &Templates{
		limit: max(limit, 2), seed: maphash.MakeSeed(),
		bySign: map[string]Group{}, rivals: map[uint64]int{}, met: map[uint64]bool{}, under: map[uint64]int{},
	}
}

// Len is the number of groups so far.
func (t *Templates) Len() int { return len(t.groups) }

// Add takes a key, and returns its group. It keeps no hold on key, and allocates
// only for a new shape. The same key may get another group later, once its words
// have turned out to be names.
func (t *Templates) Add(key []byte) Group {
	parts, hash := split(&t.buffer, key), maphash.Bytes(t.seed, key)
	group, ok := t.find(parts)
	if !ok {
		group, parts = t.place(t.maskCrowds(parts), hash)
	}
	t.groups[group].absorb(parts, 1, hash)
	return group
}

// Label is a template for the keys of a group that is safe to log at first
// sight. Several groups may have the same label.
func (t *Templates) Label(group Group) string {
	return string(appendTemplate(nil, conceal(slices.Clone(t.groups[group].parts))))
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

// maskCrowds turns into variables the unknown words that have too many rivals.
func (t *Templates) maskCrowds(parts []part) []part {
	for i := range parts {
		if parts[i].role != unknown {
			continue
		}
		t.setting = appendSetting(t.setting[:0], parts, i)
		setting := maphash.Bytes(t.seed, t.setting)
		rival := setting ^ maphash.Bytes(t.seed, parts[i].text)
		switch {
		case t.met[rival]:
		case t.rivals[setting] >= crowd:
			parts[i] = variableOf(name)
		case len(t.met) < 4*t.limit:
			t.met[rival] = true
			t.rivals[setting]++
		}
	}
	return coalesce(parts)
}
