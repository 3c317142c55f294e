package template

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// state is a state of the deterministic automaton: the set of nodes that a key
// has reached. All but next is fixed before other goroutines can see it.
type state struct {
	// The templates here most likely go on with text[:ahead], or with a UUID,
	// which leads to after: one comparison in place of a step for each byte.
	text      [maxAhead]byte
	ahead     uint8
	uuidAhead bool
	// exit is the only byte that leaves this state, or noExit, or manyExits.
	exit int16
	// winner is the entry that a key ending here matches, or -1.
	winner int32
	after  *state
	// columns groups the bytes that lead to the same state, and indexes next.
	columns *[256]uint8
	next    []atomic.Pointer[state]
	// fewNext holds next where it fits, which saves a cache miss.
	fewNext [4]atomic.Pointer[state]
	nodes   []nodeID
}

const (
	manyExits = -1
	noExit    = -2
)

// Match returns the index of the first entry that matches the key, or -1. It
// takes time linear in the key, and allocates only to remember a state that no
// key has reached before.
func (s *Set) Match(db int, key []byte) int {
	cache := s.automaton.cache.Load()
	return s.entryOf(s.walk(cache, cache.startOf(db), key, len(key)))
}

func (c *stateCache) startOf(db int) *state {
	if len(c.startOfDB) > 0 {
		if own := c.startOfDB[db]; own != nil {
			return own
		}
	}
	return c.start
}

// walk goes through at most so many states, and returns the rest of the key. It stops early where the cache is full.
func (s *Set) walk(cache *stateCache, at *state, key []byte, hops int) (*state, []byte) {
	for ; len(key) > 0 && hops > 0; hops-- {
		if n := int(at.ahead); n > 0 && n <= len(key) && bytes.Equal(key[:n], at.text[:n]) {
			at, key = at.after, key[n:]
			continue
		}
		if at.uuidAhead && startsWithUUID(key) {
			at, key = at.after, key[len(uuidShape):]
			continue
		}
		if at.exit != manyExits {
			skip := -1
			if at.exit != noExit {
				skip = bytes.IndexByte(key, byte(at.exit))
			}
			if skip < 0 {
				return at, nil
			}
			key = key[skip:]
		}
		columns := at.columns
		column := columns[key[0]]
		next := at.next[column].Load()
		if next == nil {
			if next = s.extend(cache, at, key[0]); next == nil {
				break
			}
		}
		taken := 1
		for next == at && taken < len(key) && at.next[columns[key[taken]]].Load() == at {
			taken++
		}
		at, key = next, key[taken:]
	}
	return at, key
}

// entryOf ends a match that has walked as far as it can.
func (s *Set) entryOf(at *state, rest []byte) int {
	if len(rest) > 0 {
		return s.simulate(at.nodes, rest)
	}
	return int(at.winner)
}

// uuidLetters maps each byte to what uuidShape has in its place.
var uuidLetters = func() (letters [256]byte) {
	for b := range letters {
		if hexDigit.has(byte(b)) {
			letters[b] = 'x'
		}
	}
	letters['-'] = '-'
	return letters
}()

func startsWithUUID(key []byte) bool {
	if len(key) < len(uuidShape) {
		return false
	}
	var wrong byte
	for i, b := range key[:len(uuidShape)] {
		wrong |= uuidLetters[b] ^ uuidShape[i]
	}
	return wrong == 0
}

type scratch struct{ at, next []nodeID }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// simulate finishes a match on the trie itself, once the cache is full.
func (s *Set) simulate(from []nodeID, key []byte) int {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	buffers.at = append(buffers.at[:0], from...)
	steps := 0
	for ; steps < len(key) && len(buffers.at) > 0; steps++ {
		buffers.at, buffers.next = s.step(buffers.next[:0], buffers.at, key[steps]), buffers.at
	}
	// Today's keys may need other states than those that filled the cache.
	if done := s.automaton.simulated.Add(int64(steps)); done > s.automaton.budget && s.automaton.simulated.CompareAndSwap(done, 0) {
		s.forgetStates()
	}
	return s.winner(buffers.at)
}
