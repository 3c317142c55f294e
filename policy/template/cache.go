package template

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// cacheBytes bounds the states of a Set. Ten thousand usual rules fill under
	// half of it; past it, matching is slower and as right.
	cacheBytes = 32 << 20
	// stateBytes is a state and its entry in the cache's map, without its slices.
	stateBytes = 176
	// maxAhead is the text that makes a state two cache lines.
	maxAhead = 24
)

// automaton is the part of a Set that changes as keys are matched.
type automaton struct {
	cache  atomic.Pointer[stateCache]
	budget int64
	// simulated counts the bytes matched without the cache since it was new.
	simulated atomic.Int64
}

// stateCache holds the states built so far. Match reads it without the lock.
type stateCache struct {
	start     *state
	startOfDB map[int]*state
	full      atomic.Bool

	mu      sync.Mutex
	states  map[string]*state
	columns map[[256]uint8]*[256]uint8
	bytes   int64
}

// forgetStates starts a new cache. A Match under way keeps to the old one.
func (s *Set) forgetStates() {
	cache := &stateCache{startOfDB: map[int]*state{}, states: map[string]*state{}, columns: map[[256]uint8]*[256]uint8{}}
	for db := range s.roots {
		if start := s.stateOf(cache, s.rootsOf(nil, db)); db == AnyDB {
			cache.start = start
		} else {
			cache.startOfDB[db] = start
		}
	}
	s.automaton.cache.Store(cache)
}

// extend builds the transition from a state on b, unless the cache is full.
func (s *Set) extend(cache *stateCache, from *state, b byte) *state {
	if cache.full.Load() {
		return nil
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	to := s.stateOf(cache, s.step(nil, from.nodes, b))
	from.next[from.columns[b]].Store(to)
	cache.full.Store(cache.bytes > s.automaton.budget)
	return to
}

func (s *Set) stateOf(cache *stateCache, nodes []nodeID) *state {
	name := nameOf(nodes)
	if known := cache.states[name]; known != nil {
		return known
	}
	columns, samples := s.columnsOf(nodes)
	if cache.columns[columns] == nil {
		shared := columns
		cache.columns[columns] = &shared
		cache.bytes += 3 * int64(len(columns))
	}
	at := &state{
		columns: cache.columns[columns],
		exit:    s.exitOf(nodes, &columns, samples),
		winner:  int32(s.winner(nodes)),
		nodes:   nodes,
	}
	if at.next = at.fewNext[:]; len(samples) > len(at.next) {
		at.next = make([]atomic.Pointer[state], len(samples))
		cache.bytes += 8 * int64(len(samples))
	}
	cache.states[name] = at
	if cache.bytes += int64(stateBytes + len(name) + 4*cap(nodes)); cache.bytes > s.automaton.budget {
		return at
	}
	if after, ok := s.afterUUID(nodes); ok {
		at.uuidAhead, at.after = true, s.stateOf(cache, after)
	} else if text, after := s.aheadOf(nodes); len(text) > 1 {
		at.ahead, at.after = uint8(copy(at.text[:], text)), s.stateOf(cache, after)
	}
	return at
}

func nameOf(nodes []nodeID) string {
	name := make([]byte, 0, 4*len(nodes))
	for _, id := range nodes {
		name = binary.LittleEndian.AppendUint32(name, uint32(id))
	}
	return string(name)
}

// columnsOf groups the bytes that the nodes' edges do not tell apart, and gives
// a byte of each group.
func (s *Set) columnsOf(nodes []nodeID) (columns [256]uint8, samples []byte) {
	var used [anyByte + 1]bool
	for _, id := range nodes {
		for _, e := range s.nodes[id].edges {
			used[e.on] = true
		}
	}
	var columnOf [anyByte + 1]int
	for _, b := range plainestFirst {
		group := class(b)
		if !used[group] {
			for group = narrowest(b); group < anyByte && !used[group]; group++ {
			}
		}
		if columnOf[group] == 0 {
			samples = append(samples, b)
			columnOf[group] = len(samples)
		}
		columns[b] = uint8(columnOf[group] - 1)
	}
	return columns, samples
}

// exitOf finds whether a run of bytes can be skipped whole: within <name> up to
// the next colon, within <name...> or after a mismatch to the end.
func (s *Set) exitOf(nodes []nodeID, columns *[256]uint8, samples []byte) int16 {
	if len(samples) > 2 {
		return manyExits
	}
	exit := int16(noExit)
	for column, b := range samples {
		if slices.Equal(s.step(nil, nodes, b), nodes) {
			continue
		}
		alone := slices.Index(columns[:], uint8(column)) == int(b) && !slices.Contains(columns[int(b)+1:], uint8(column))
		if exit != noExit || !alone {
			return manyExits
		}
		exit = int16(b)
	}
	return exit
}

// aheadOf follows the literal text of the nodes for as long as there is no fork
// in it.
func (s *Set) aheadOf(nodes []nodeID) (ahead []byte, after []nodeID) {
	for after = nodes; len(ahead) < maxAhead; {
		only := anyByte
		for _, id := range after {
			for _, e := range s.nodes[id].edges {
				// A placeholder's run is no text to expect: its end is searched for.
				if s.loops(id) || (!e.on.single() && len(s.nodes[id].edges) == 1) {
					continue
				}
				// Nor is the sign that may stand in place of a number's first digit.
				if !e.on.single() || (only != anyByte && only != e.on) {
					return ahead, after
				}
				only = e.on
			}
		}
		if only == anyByte {
			break
		}
		ahead, after = append(ahead, byte(only)), s.step(nil, after, byte(only))
	}
	return ahead, after
}

// afterUUID gives the nodes that a UUID leads to, if a template expects one
// here and its digits make no difference.
func (s *Set) afterUUID(nodes []nodeID) ([]nodeID, bool) {
	if !slices.ContainsFunc(nodes, func(id nodeID) bool { return s.nodes[id].beforeUUID }) {
		return nil, false
	}
	for _, on := range (Part{Kind: UUID}).spellings()[0] {
		samples := s.samplesOf(on, nodes)
		if len(samples) > 1 {
			return nil, false
		}
		nodes = s.step(nil, nodes, samples[0])
	}
	return nodes, true
}

// loops reports whether the node is within a placeholder's run. Such a node's
// first edge is its own.
func (s *Set) loops(id nodeID) bool {
	edges := s.nodes[id].edges
	return len(edges) > 0 && edges[0].to == id
}
