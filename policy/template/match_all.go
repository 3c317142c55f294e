package template

import "slices"

// Lookup is a key for MatchAll, which takes the Key away and gives the Entry that Match would.
type Lookup struct {
	DB, Entry int
	Key       []byte
}

const (
	// fewEntries have states that stay in the processor's cache.
	fewEntries = 512
	abreast    = 32
)

// MatchAll matches several keys, which in a large set is faster than one at a time.
func (s *Set) MatchAll(lookups []Lookup) {
	if len(s.entries) > fewEntries && len(lookups) > 1 {
		for some := range slices.Chunk(lookups, abreast) {
			s.matchAbreast(some)
		}
		return
	}
	for i := range lookups {
		l := &lookups[i]
		l.Entry, l.Key = s.Match(l.DB, l.Key), nil
	}
}

// matchAbreast takes each key one state further in turn, so that the processor fetches their states together.
func (s *Set) matchAbreast(lookups []Lookup) {
	cache := s.automaton.cache.Load()
	var at [abreast]*state
	for i := range lookups {
		at[i] = cache.startOf(lookups[i].DB)
	}
	for moved := true; moved; {
		moved = false
		for i := range lookups {
			l := &lookups[i]
			left := len(l.Key)
			at[i], l.Key = s.walk(cache, at[i], l.Key, 1)
			moved = moved || len(l.Key) < left
		}
		for i := range lookups {
			// This only fetches both halves of each state, with no branch to hold up the next.
			lookups[i].Entry = int(at[i].winner) + len(at[i].nodes)
		}
	}
	for i := range lookups {
		lookups[i].Entry, lookups[i].Key = s.entryOf(at[i], lookups[i].Key), nil
	}
}
