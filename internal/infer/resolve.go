package infer

import (
	"cmp"
	"slices"
	"strings"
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
	clusters := make([]*cluster, len(t.groups))
	for i, s := range t.groups {
		clusters[i] = &cluster{shape{slices.Clone(s.parts), slices.Clone(s.keys), s.added, s.flooded}, []Group{Group(i)}, false}
	}
	clusters = foldCrowds(judgeWords(clusters))
	slices.SortFunc(clusters, narrowerFirst)
	templates := make([]Template, len(clusters))
	for i, c := range clusters {
		slices.Sort(c.groups)
		templates[i] = Template{string(appendTemplate(nil, c.parts)), c.groups}
	}
	return templates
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
		twin.flooded = twin.flooded || c.flooded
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
	return strings.Compare(string(appendSignature(nil, a.parts)), string(appendSignature(nil, b.parts)))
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
