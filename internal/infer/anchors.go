package infer

import "slices"

// mostAnchors is how many kinds of key may share one piece of free text.
const mostAnchors = 16

// foldToAnchors makes one variable of each stretch, up to the fixed text that many
// of them hold: the "/issues" of "<owner>/<group>/<project>/issues/<id>", at any
// depth, or the "-roster" of "<name>-roster".
func foldToAnchors(stretches []stretch) {
	for _, inStep := range []bool{false, true} {
		var found [][]stretch
		found, stretches = anchored(stretches, inStep)
		for _, before := range found {
			foldToAnchors(before)
		}
	}
	for _, s := range stretches {
		if !s.settled && (s.end > s.at+1 || s.parts[s.at].role != variable) {
			s.fold(s.at, s.end, name)
		}
	}
}

// anchor is text that may be fixed, with the stretches that hold it, each cut short of it.
type anchor struct {
	before []stretch
	// owners are the first steps of those. One project with many branches proves nothing.
	owners map[*count]bool
}

// anchored picks the commonest anchors. They stand if nearly every stretch has one,
// and else only those stand that are far commoner than a popular value would be.
func anchored(stretches []stretch, inStep bool) (found [][]stretch, rest []stretch) {
	var anchors []*anchor
	byText, owners := map[string]*anchor{}, map[*count]bool{}
	for _, s := range stretches {
		owners[s.step] = true
		for i := s.end - 2; i > s.at; i-- {
			end := min(s.end, s.stepEnd(i+1))
			if s.parts[i].role != separator || s.parts[i].endsStep() == inStep || end == i+1 {
				continue
			}
			if inStep {
				if end = i + 2; s.parts[i+1].role != word {
					continue
				}
			}
			if holdings(s.parts[i:end])&(name|token) != 0 {
				continue
			}
			text := textOf(s.parts[i:end])
			if byText[text] == nil {
				byText[text] = &anchor{owners: map[*count]bool{}}
				anchors = append(anchors, byText[text])
			}
			a, cut := byText[text], s
			if cut.end = i; len(a.before) == 0 || a.before[len(a.before)-1].cluster != s.cluster {
				a.before, a.owners[s.step] = append(a.before, cut), true
			}
		}
	}
	slices.SortStableFunc(anchors, func(a, b *anchor) int { return weight(b.before) - weight(a.before) })
	most, all := mostAnchors, weight(stretches)
	if inStep {
		most /= 3
	}
	pick := func(fits func(a *anchor, takes, left int) bool) (left int) {
		taken := map[*cluster]bool{}
		found, left = nil, all
		for _, a := range anchors {
			before := slices.DeleteFunc(slices.Clone(a.before), func(s stretch) bool { return taken[s.cluster] })
			if takes := weight(before); len(found) < most && takes >= proof && (len(a.owners) >= proof || takes > len(before)) && fits(a, takes, left) {
				found, left = append(found, before), left-takes
				for _, s := range before {
					taken[s.cluster] = true
				}
			}
		}
		rest = slices.DeleteFunc(slices.Clone(stretches), func(s stretch) bool { return taken[s.cluster] })
		return left
	}
	if pick(func(_ *anchor, takes, left int) bool { return takes*most >= left })*rarely > all {
		pick(func(a *anchor, takes, _ int) bool {
			return takes*3 >= all || (!inStep && takes*most >= all && len(a.owners)*2 >= len(owners))
		})
	}
	return found, rest
}

// weight is the number of shapes that the stretches came in.
func weight(stretches []stretch) (shapes int) {
	for _, s := range stretches {
		shapes += len(s.groups)
	}
	return shapes
}
