package template

import "slices"

// searchBudget bounds the steps of Shadowed and of Overlaps, so that both stay
// linear in the templates even where their answers are not.
func (s *Set) searchBudget() int { return 1<<22 + 16*len(s.nodes) }

// Shadow is an entry that no key can reach, since earlier ones match them all.
type Shadow struct {
	Entry int
	// By are earlier entries that together match its keys, in order.
	By []int
}

// Shadowed lists the entries that can never match. An entry whose proof would
// take too long is taken to be reachable.
func (s *Set) Shadowed() []Shadow {
	var shadows []Shadow
	budget := s.searchBudget()
	for i, entry := range s.entries {
		if first := int(s.nodes[s.ends[i]].accept); first != i {
			shadows = append(shadows, Shadow{i, []int{first}})
		} else if !s.matchesOwnSample(i, &budget) {
			if by, covered := s.cover(entry, i, &budget); covered {
				shadows = append(shadows, Shadow{i, by})
			}
		}
	}
	return shadows
}

// matchesOwnSample settles nearly every entry with one key. It walks the trie,
// so that the cache holds only the states of real keys.
func (s *Set) matchesOwnSample(i int, budget *int) bool {
	at := s.rootsOf(nil, s.entries[i].DB)
	var next []nodeID
	for _, b := range s.entries[i].Sample() {
		if *budget -= len(at); *budget < 0 {
			return true
		}
		at, next = s.step(next[:0], at, b), at
	}
	return s.winner(at) == i
}

// Sample returns a key that the template matches.
func (t *Template) Sample() []byte {
	var key []byte
	for _, part := range t.Parts {
		for _, on := range part.spellings()[0] {
			b, _ := common(on, on)
			key = append(key, b)
		}
	}
	return key
}

// cover tries every way through the entry's template for a key that it wins.
// If there is none, it returns the entries that won.
func (s *Set) cover(entry Entry, index int, budget *int) (by []int, covered bool) {
	type pair struct {
		own nodeID
		all []nodeID
	}
	own := newTrie([]Entry{{entry.Template, AnyDB}})
	queue := []pair{{own.roots[AnyDB], s.rootsOf(nil, entry.DB)}}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if own.nodes[at.own].accept != noEntry {
			winner := s.winner(at.all)
			if winner == index {
				return nil, false
			}
			by = append(by, winner)
		}
		for _, e := range own.nodes[at.own].edges {
			for _, b := range s.samplesOf(e.on, at.all) {
				if *budget -= len(at.all); *budget < 0 {
					return nil, false
				}
				next := slices.DeleteFunc(s.step(nil, at.all, b), func(id nodeID) bool { return int(s.nodes[id].best) > index })
				if name := nameOf([]nodeID{e.to}) + nameOf(next); !seen[name] {
					seen[name] = true
					queue = append(queue, pair{e.to, next})
				}
			}
		}
	}
	slices.Sort(by)
	return slices.Compact(by), true
}

// samplesOf gives a byte for each way in which the nodes treat those of a class.
func (s *Set) samplesOf(on class, nodes []nodeID) (samples []byte) {
	if on.single() {
		return []byte{byte(on)}
	}
	columns, _ := s.columnsOf(nodes)
	var taken [256]bool
	for _, b := range plainestFirst {
		if on.has(b) && !taken[columns[b]] {
			taken[columns[b]] = true
			samples = append(samples, b)
		}
	}
	return samples
}
