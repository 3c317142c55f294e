package infer

import "slices"

const (
	// manyNamed is how many shapes with names in them show that a field is free
	// text, if it is sometimes a name alone. Otherwise it takes thrice as many.
	manyNamed = 5
	// manyThin is how many shapes of a key or two each do so, whatever their words.
	manyThin = 48
	// rarely is how many times rarer than a variable its odd values are.
	rarely = 20
)

// foldCrowds puts one variable in the place of text that comes in many shapes,
// such as slugs, search terms and URLs. It works from the end of the keys to
// their start, so that as much as possible stays fixed.
func foldCrowds(clusters []*cluster) []*cluster {
	for at := maxParts - 1; at >= 0; at-- {
		for _, fold := range []struct {
			end   func(*shape, int) int
			apply func([]stretch)
		}{
			{(*shape).lastWordOfField, foldField}, {(*shape).fieldEnd, foldField}, {(*shape).tokenEnd, foldField},
			{(*shape).pathEnd, foldPath}, {(*shape).keyEnd, foldTail},
		} {
			rivals := map[string][]stretch{}
			for _, c := range clusters {
				if at >= len(c.parts) || (at > 0 && c.parts[at-1].role != separator) {
					continue
				}
				if end := fold.end(&c.shape, at); end > at {
					around := string(appendSignature(append(appendSignature(nil, c.parts[:at]), doubtMark), c.parts[end:]))
					rivals[around] = append(rivals[around], stretch{c, at, end})
				}
			}
			for _, stretches := range rivals {
				fold.apply(stretches)
			}
			if slices.ContainsFunc(clusters, func(c *cluster) bool { return c.folded }) {
				clusters = mergeEqual(clusters)
			}
		}
	}
	return clusters
}

// stretch is the parts in which a cluster differs from its rivals.
type stretch struct {
	*cluster
	at, end int
}

func (s stretch) text() []part { return s.parts[s.at:s.end] }

func (s stretch) fold(holds class) {
	s.parts, s.folded = replace(s.parts, s.at, s.end, holds), true
}

func (s *shape) keyEnd(int) int { return len(s.parts) }

func (s *shape) fieldEnd(at int) int {
	for at < len(s.parts) && !s.parts[at].endsField() && !s.parts[at].is('/') {
		at++
	}
	return at
}

// tokenEnd is the end of a field that may be one token, slashes and all, or 0.
func (s *shape) tokenEnd(at int) int {
	end := s.pathEnd(at)
	if holdings(s.parts[at:end])&token == 0 || slices.ContainsFunc(s.parts[at:end], func(p part) bool { return len(p.text) > 3 }) {
		return 0
	}
	return end
}

// pathEnd is the end of a field with all its slashes.
func (s *shape) pathEnd(at int) int {
	for at < len(s.parts) && !s.parts[at].endsField() {
		at++
	}
	return at
}

// lastWordOfField is where "-roster" starts in "guild-<name>-roster", or 0.
func (s *shape) lastWordOfField(at int) int {
	if end := s.fieldEnd(at); end >= 2 && s.parts[end-1].role == word && s.parts[end-2].role == separator {
		return end - 2
	}
	return 0
}

// thin reports whether too few keys have the shape to show that it is meant.
func (s *shape) thin() bool { return len(s.keys) < proof }

func holdings(parts []part) (holds class) {
	for i := range parts {
		holds |= parts[i].holds
	}
	return holds
}

// foldField folds clusters that differ in one field only.
func foldField(rivals []stretch) {
	var whole *cluster // the one that has a single variable there
	var usual class
	named, thinNamed, thin := 0, 0, 0
	for _, s := range rivals {
		switch holds := holdings(s.text()); {
		case s.end == s.at+1 && holds != 0 && !s.parts[s.at].isRest():
			whole, usual = s.cluster, holds
		case holds&name != 0 && s.thin():
			named, thinNamed, thin = named+1, thinNamed+1, thin+1
		case holds&name != 0:
			named++
		case s.thin():
			thin++
		}
	}
	first := rivals[0]
	if first.at == 0 && (thin < manyThin || first.end < len(first.parts)) {
		return
	}
	ownField := first.at > 0 && first.parts[first.at-1].isOneOf(":|{/")
	freeText := ownField && usual&name != 0 && named >= manyNamed && named*3 >= len(rivals)
	for _, s := range rivals {
		switch {
		case s.cluster == whole || s.parts[s.end-1].isRest():
		case freeText && (s.thin() || holdings(s.text())&name != 0 || s.added < whole.added),
			s.thin() && (thin >= manyThin || (thinNamed >= 3*manyNamed && thinNamed*3 >= len(rivals))):
			s.fold(name)
		case s.at > 0 && whole != nil && !whole.thin() && s.straysFrom(whole, usual):
			s.fold(usual)
		}
	}
}

// straysFrom reports whether the stretch is likely one more value of a variable:
// the user "admin", or a token that happens to hold a word.
func (s stretch) straysFrom(whole *cluster, usual class) bool {
	varies, rare := holdings(s.text()) != 0, s.added*rarely <= whole.added
	wordless := !slices.ContainsFunc(s.text(), func(p part) bool { return p.role == word })
	switch {
	case usual&name != 0 && (rare || (s.thin() && !varies)), usual&token != 0 && rare && varies,
		usual&name != 0 && s.thin() && len(whole.keys) == plenty && s.added*plenty <= whole.added:
		return true
	}
	return usual&(name|token|code) != 0 && wordless && s.thin()
}

// foldPath folds a path in which several steps are free text, so that no one
// step has rivals enough.
func foldPath(rivals []stretch) {
	named := func(s stretch) bool { return holdings(s.text())&name != 0 && !s.parts[s.end-1].isRest() }
	thinNamed := 0
	for _, s := range rivals {
		if s.thin() && named(s) {
			thinNamed++
		}
	}
	if first := rivals[0]; first.at == 0 || !first.parts[first.at-1].endsField() || thinNamed < 3*manyNamed || thinNamed*3 < len(rivals) {
		return
	}
	for _, s := range rivals {
		if named(s) || (s.thin() && slices.ContainsFunc(s.text(), func(p part) bool { return p.is('/') })) {
			s.fold(name)
		}
	}
}

// foldTail folds clusters that share a prefix, and little else.
func foldTail(rivals []stretch) {
	var flood *cluster // the one that took the keys for which there was no group
	thin := 0
	for _, s := range rivals {
		if s.thin() {
			thin++
		}
		if s.flooded && s.at > 0 && s.end == s.at+1 {
			flood = s.cluster
		}
	}
	for _, s := range rivals {
		// Free text that overflowed has been folded in part already.
		spilt := flood != nil && holdings(s.text())&(name|token|anything) != 0 && (s.end == s.at+1 || s.added <= flood.added)
		if spilt || (s.thin() && thin >= 2*manyThin) {
			s.fold(anything | colons)
		}
	}
}
