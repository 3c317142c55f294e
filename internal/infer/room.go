package infer

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// established is the number of groups under a prefix that shows it to be a namespace.
const established = 8

// review brings up to date what new shapes and labels go by.
func (t *Templates) review() {
	t.judged, t.wide = make([]*cluster, t.Len()), map[string][]*cluster{}
	clusters := t.cluster()
	slices.SortFunc(clusters, narrowerFirst)
	for _, c := range clusters {
		for _, group := range c.groups {
			t.judged[group] = c
		}
		if at := slices.IndexFunc(c.parts, func(p part) bool { return p.open() }); at >= 0 && len(c.groups) >= established {
			if prefix := textOf(c.parts[:at]); len(t.wide[prefix]) < mostHosts {
				t.wide[prefix] = append(t.wide[prefix], c)
			}
		}
	}
}

// widen exchanges a new shape for a template that covers it, so that free text
// does not use up the groups. It judges the groups a bounded number of times.
func (t *Templates) widen(parts []part) []part {
	if t.Len() >= len(t.judged)+max(t.limit/32, len(t.judged)/4, established) {
		t.review()
	}
	if t.Len() < t.limit/32 {
		return parts
	}
	t.setting = append(t.setting[:0], t.sign...)
	for at := len(parts) - 1; at >= 0; at-- {
		t.setting = t.setting[:len(t.setting)-max(1, len(parts[at].text))]
		for _, host := range t.wide[string(t.setting)] {
			if !covers(host.parts[at:], parts[at:]) {
				continue
			}
			// What may be a new kind of key keeps its shape while there is room. Early
			// on, fixed words have few keys too, and so pass for names.
			plain := len(parts) < len(host.parts)+4 && holdings(parts[at:])&name == 0 && len(host.groups) < manySteps
			namespace := at == 0 && parts[0].role == word && !hasWord(host.parts)
			if t.Len() < t.limit*3/8 && (plain || namespace || (&shape{parts: parts}).ids() > host.ids()) {
				return parts
			}
			return append(parts[:at], host.parts[at:]...)
		}
	}
	return parts
}

// place finds or makes a group for the parts, or else for ever shorter prefixes
// of them. It returns the parts that the group stands for.
func (t *Templates) place(parts []part, key uint64) (Group, []part) {
	if group, ok := t.find(parts); ok {
		return group, parts
	}
	prefixes := [2]uint64{t.hashOf(parts[:prefixSize(parts, 1)]), ^t.hashOf(parts[:prefixSize(parts, 2)])}
	if t.hasRoom(parts, key, t.under[prefixes[0]], t.under[prefixes[1]]) {
		return t.create(parts, prefixes[:], false), parts
	}
	for words := 2; ; words-- {
		parts = append(parts[:prefixSize(parts, words)], variableOf(anything|colons))
		if group, ok := t.find(parts); ok {
			return group, parts
		}
		if len(parts) == 1 {
			return t.create(parts, nil, true), parts
		}
		// The last group is kept for any key, and the last few for whole namespaces.
		if t.Len() < t.limit-1-(words-1)*t.limit/8 && (t.under[prefixes[words-1]] >= established || (words == 1 && t.recurs(key))) {
			return t.create(parts, nil, true), parts
		}
	}
}

// hasRoom decides whether the shape in t.sign gets a group, given how many start
// with its first word and its first two. Where shapes abound it has to recur
// first, so that a flood of odd keys cannot shut out the rest.
func (t *Templates) hasRoom(parts []part, key uint64, underOne, underTwo int) bool {
	switch used := t.Len(); {
	case used >= t.limit-max(1, t.limit/8), underOne >= t.limit*5/8, underTwo >= t.limit/2:
		return false
	case used < t.limit/2:
		return true
	case underOne < established && len(parts) > 0 && parts[0].role == word && used < t.limit*3/4:
		return true
	}
	return t.recurs(key)
}

// recurs reports whether another key lately had the shape in t.sign.
func (t *Templates) recurs(key uint64) bool {
	if t.waiting == nil {
		t.waiting = make([]struct{ shape, key uint64 }, t.limit)
	}
	shape := maphash.Bytes(t.seed, t.sign)
	slot := &t.waiting[shape%uint64(len(t.waiting))]
	recurs := slot.shape == shape && slot.key != key
	slot.shape, slot.key = shape, key
	return recurs
}

// prefixSize is the number of parts in so many words and their separators. It
// always leaves a part over.
func prefixSize(parts []part, words int) (size int) {
	for i := 1; i < len(parts)-1 && words > 0; i++ {
		if parts[i].role == separator && parts[i-1].role != separator {
			size, words = i+1, words-1
		}
	}
	return size
}

func (t *Templates) hashOf(parts []part) uint64 {
	t.setting = appendSignature(t.setting[:0], parts)
	return maphash.Bytes(t.seed, t.setting)
}

// create makes a group for the shape in t.sign.
func (t *Templates) create(parts []part, prefixes []uint64, flooded bool) Group {
	own := slices.Clone(parts)
	for i := range own {
		own[i].text = bytes.Clone(own[i].text)
	}
	for _, prefix := range prefixes {
		t.under[prefix]++
	}
	group := Group(len(t.groups))
	t.groups = append(t.groups, shape{parts: own, flooded: flooded})
	t.bySign[string(t.sign)] = group
	return group
}
