package infer

import (
	"bytes"
	"cmp"
	"slices"
)

// Template is what some groups have in common.
type Template struct {
	// Text is a policy template that matches every key of the groups.
	Text string
	// Groups is in ascending order.
	Groups []Group
}

// cluster is groups on their way to one template.
type cluster struct {
	shape
	groups []Group
	// folded says that the parts have changed since clusters were last merged.
	folded bool
}

// Resolve returns the templates of the keys so far. Each group is in exactly one.
// Where one template covers another, the narrower comes first, as a policy needs.
// Resolve changes nothing, so more keys may follow.
//
// A template shows a word that conceal would hide only if several keys share it,
// and few other words take its place.
func (t *Templates) Resolve() []Template {
	clusters := t.cluster()
	slices.SortFunc(clusters, narrowerFirst)
	templates := make([]Template, len(clusters))
	for i, c := range clusters {
		slices.Sort(c.groups)
		templates[i] = Template{string(appendTemplate(nil, c.parts)), c.groups}
	}
	return templates
}

// cluster judges all groups by all the evidence.
func (t *Templates) cluster() []*cluster {
	clusters := make([]*cluster, len(t.groups))
	for i, s := range t.groups {
		s.parts, s.keys = slices.Clone(s.parts), slices.Clone(s.keys)
		clusters[i] = &cluster{shape: s, groups: []Group{Group(i)}}
	}
	// Free text hides that words are rivals, and names split the evidence for free text.
	for _, pass := range []struct{ down, up []judge }{
		{down: []judge{foldCrowd}},
		{down: []judge{judgeWords, foldStrays}},
		{down: []judge{foldCrowd}, up: []judge{foldScraps}},
		{down: []judge{judgeWords, foldStrays}, up: []judge{foldTails}},
	} {
		clusters = walk(clusters, 0, pass.down, pass.up)
		for _, c := range clusters {
			c.parts = coalesce(c.parts)
		}
		clusters = mergeEqual(clusters)
	}
	return clusters
}

// judge may fold the clusters of a place, which are equal up to the start of a word.
type judge func(clusters []*cluster, at int)

// walk shows each place to some judges on its way down to the ends of the keys,
// and to others on its way back up.
func walk(clusters []*cluster, at int, down, up []judge) (ended []*cluster) {
	clusters = slices.DeleteFunc(clusters, func(c *cluster) bool {
		if len(c.parts) == at {
			ended = append(ended, c)
		}
		return len(c.parts) == at
	})
	if len(clusters) == 0 {
		return ended
	}
	visit := func(judges []judge) {
		if at > 0 && clusters[0].parts[at-1].role != separator {
			return
		}
		for _, judge := range judges {
			if judge(clusters, at); slices.ContainsFunc(clusters, func(c *cluster) bool { return c.folded }) {
				clusters = mergeEqual(clusters)
			}
		}
	}
	visit(down)
	order := func(a, b *cluster) int { return bytes.Compare(a.parts[at].text, b.parts[at].text) }
	slices.SortStableFunc(clusters, order)
	kept := clusters[:0]
	for rest := clusters; len(rest) > 0; {
		size := 1
		for size < len(rest) && order(rest[0], rest[size]) == 0 {
			size++
		}
		kept, rest = append(kept, walk(rest[:size:size], at+1, down, up)...), rest[size:]
	}
	clusters = kept
	visit(up)
	return append(clusters, ended...)
}

func (c *cluster) fold(first, end int, holds class) {
	c.parts, c.folded = replace(c.parts, first, end, holds), true
}

// mergeEqual makes one cluster of those with the same signature.
func mergeEqual(clusters []*cluster) []*cluster {
	bySign := make(map[string]*cluster, len(clusters))
	var sign []byte
	return slices.DeleteFunc(clusters, func(c *cluster) bool {
		sign, c.folded = appendSignature(sign[:0], c.parts), false
		twin, ok := bySign[string(sign)]
		if !ok {
			bySign[string(sign)] = c
			return false
		}
		twin.absorb(c.parts, c.added, c.keys...)
		twin.groups = append(twin.groups, c.groups...)
		twin.flooded, twin.settled = twin.flooded || c.flooded, twin.settled || c.settled
		return true
	})
}

// narrowerFirst orders by fixed text: a template has no more of it than any that
// it covers.
func narrowerFirst(a, b *cluster) int {
	fixedA, wideA := a.measure()
	fixedB, wideB := b.measure()
	if order := cmp.Or(fixedB-fixedA, wideA-wideB); order != 0 {
		return order
	}
	return cmp.Compare(textOf(a.parts), textOf(b.parts))
}

func (s *shape) measure() (fixed, wide int) {
	for _, p := range s.parts {
		fixed += len(p.text)
		if p.holds&colons != 0 {
			wide++
		}
	}
	return fixed, wide
}
