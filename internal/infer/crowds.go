package infer

import "slices"

const (
	// manyNamed is how many shapes with names in them show that a field is free text.
	manyNamed = 5
	// manyThin is how many shapes of a key or two each do so, whatever their words.
	manyThin = 48
)

// foldCrowds puts one variable in the place of text that comes in many shapes,
// such as slugs, search terms and URLs. It works from the end of the keys to
// their start, so that as much as possible stays fixed.
func foldCrowds(clusters []*cluster) []*cluster {
	for at := maxParts - 1; at >= 0; at-- {
		fields, tails := map[string][]*cluster{}, map[string][]*cluster{}
		for _, c := range clusters {
			if c.startsValue(at) {
				around := append(appendSignature(nil, c.parts[:at]), doubtMark)
				around = appendSignature(around, c.parts[c.fieldEnd(at):])
				fields[string(around)] = append(fields[string(around)], c)
			}
		}
		if len(fields) == 0 {
			continue
		}
		for _, rivals := range fields {
			foldField(rivals, at)
		}
		clusters = mergeEqual(clusters)
		for _, c := range clusters {
			if c.startsValue(at) {
				prefix := string(appendSignature(nil, c.parts[:at]))
				tails[prefix] = append(tails[prefix], c)
			}
		}
		for _, rivals := range tails {
			foldTail(rivals, at)
		}
		clusters = mergeEqual(clusters)
	}
	return clusters
}

func (s *shape) startsValue(at int) bool {
	return at < len(s.parts) && (at == 0 || (s.parts[at-1].role == separator && !s.parts[at].endsField()))
}

func (s *shape) fieldEnd(at int) int {
	for at < len(s.parts) && !s.parts[at].endsField() {
		at++
	}
	return at
}

// thin reports whether too few keys have the shape to show that it is meant.
func (s *shape) thin() bool { return len(s.keys) < proof }

func holdings(parts []part) (holds class) {
	for i := range parts {
		holds |= parts[i].holds
	}
	return holds
}

// foldField folds clusters that differ only from part at to the end of its field.
func foldField(rivals []*cluster, at int) {
	var whole *cluster // the one whose field is a single variable
	named, thin := 0, 0
	for _, c := range rivals {
		field := c.parts[at:c.fieldEnd(at)]
		if len(field) == 1 && field[0].role == variable && !field[0].isRest() {
			whole = c
		} else if holdings(field)&(name|anything) != 0 {
			named++
		}
		if c.thin() {
			thin++
		}
	}
	var usual class
	if whole != nil && !whole.thin() {
		usual = whole.parts[at].holds
	}
	freeText := at > 0 && named >= manyNamed && named*3 >= len(rivals)
	for _, c := range rivals {
		end := c.fieldEnd(at)
		holds := holdings(c.parts[at:end])
		switch {
		case end == at || c == whole || c.parts[end-1].isRest():
		case freeText && (c.thin() || holds&(name|anything) != 0), thin >= manyThin && c.thin() && (at > 0 || end == len(c.parts)):
			c.parts = replace(c.parts, at, end, name)
		case at > 0 && c.thin() && strayOf(usual, c.parts[at:end]):
			c.parts = replace(c.parts, at, end, usual)
		}
	}
}

// strayOf reports whether a rare field is likely one more value of a variable:
// the user "admin", or a token that happens to hold a word.
func strayOf(usual class, field []part) bool {
	holds := holdings(field)
	switch {
	case usual&name != 0:
		return true
	case usual&token != 0 && holds != 0:
		return true
	}
	return usual&(token|code) != 0 && !slices.ContainsFunc(field, func(p part) bool { return p.role == word && len(p.text) > 3 })
}

// foldTail folds clusters that share their parts before at, and little else.
func foldTail(rivals []*cluster, at int) {
	thin, flooded := 0, false
	for _, c := range rivals {
		if c.thin() {
			thin++
		}
		flooded = flooded || (c.flooded && len(c.parts) == at+1)
	}
	if thin < manyThin*2 && (!flooded || thin < manyNamed) {
		return
	}
	for _, c := range rivals {
		if c.thin() {
			c.parts = append(c.parts[:at], variableOf(anything|colons))
		}
	}
}
