package infer

const (
	// proof is how many distinct keys must share an unknown word for it to be fixed.
	proof = 3
	// fewRivals is how many unknown words may share a setting and still be fixed.
	// Namespaces and abbreviations come in greater numbers than other words.
	fewRivals      = 2
	fewNamespaces  = 8
	fewAbbreviated = 12
)

// setting is the words that stand in one place of keys that are otherwise alike.
type setting struct {
	// keys counts the distinct keys of each word, and names has those judged to vary.
	keys  map[string]int
	names map[string]bool
	// known counts fixed words, and the rest the doubtful ones by role.
	known, shorts, unknowns int
	// named says that a name, or a flood of words, has been seen here.
	named bool
}

// judgeWords decides, from left to right, which doubtful words are fixed. The
// others become variables.
func judgeWords(clusters []*cluster) []*cluster {
	for i := range maxParts {
		// A place is all the settings that start alike, however they go on.
		settings, places := tally{}, tally{}
		type doubt struct {
			*cluster
			setting, place *setting
		}
		var doubts []doubt
		for _, c := range clusters {
			if i < len(c.parts) && c.parts[i].role != separator {
				d := doubt{c, settings.count(appendSetting(nil, c.parts, i), c, i), places.count(appendSignature(nil, c.parts[:i]), c, i)}
				if c.parts[i].doubtful() {
					doubts = append(doubts, d)
				}
			}
		}
		// A word that is a name in one setting is one throughout its place.
		for _, d := range doubts {
			text := string(d.parts[i].text)
			crowded := d.parts[i].role == unknown && i != leadingWord(d.parts) && d.place.unknowns > max(fewNamespaces, d.place.known)
			if crowded || !d.setting.fixes(d.parts, i, d.place.keys[text]) {
				d.place.names[text] = true
			}
		}
		for _, d := range doubts {
			if d.place.names[string(d.parts[i].text)] {
				d.parts[i] = variableOf(name)
			}
		}
	}
	for _, c := range clusters {
		c.parts = coalesce(c.parts)
	}
	return mergeEqual(clusters)
}

// tally holds settings by signature.
type tally map[string]*setting

// count adds part i of the cluster to a setting.
func (t tally) count(signature []byte, c *cluster, i int) *setting {
	s := t[string(signature)]
	if s == nil {
		s = &setting{keys: map[string]int{}, names: map[string]bool{}}
		t[string(signature)] = s
	}
	s.count(&c.parts[i], len(c.keys))
	return s
}

func (s *setting) count(p *part, keys int) {
	if p.role == variable {
		s.named = s.named || p.holds&name != 0
		return
	}
	if _, counted := s.keys[string(p.text)]; !counted {
		switch p.role {
		case short:
			s.shorts++
		case unknown:
			s.unknowns++
		default:
			s.known++
		}
	}
	s.keys[string(p.text)] += keys
}

// fixes reports whether doubtful part i, which so many keys share, is a fixed word.
func (s *setting) fixes(parts []part, i, keys int) bool {
	leading, proven := i == leadingWord(parts), keys >= proof
	switch {
	case parts[i].role == short:
		return (leading && proven) || (s.shorts <= fewAbbreviated && (leading || !s.named))
	case parts[i].sense&mailbox != 0:
		return keys >= plenty && !s.named && s.unknowns <= fewRivals
	case leading && !hasWord(parts[i+1:]):
		// Nothing else says what these keys are, so this must be their namespace.
		return proven || (showable(parts, i) && !s.named && s.unknowns <= fewNamespaces)
	case s.named || s.unknowns > max(fewRivals, s.known):
		return false
	case leading:
		return proven || showable(parts, i)
	case i >= 2 && parts[i-2].holds&name != 0 && parts[i-1].isOneOf("._- ") && hasFields(parts):
		// The second half of a full name.
		return false
	case i >= 2 && parts[i-2].sense&actor != 0:
		return proven && s.known > 0
	}
	return proven
}

func hasWord(parts []part) bool {
	for i := range parts {
		if parts[i].role == word {
			return true
		}
	}
	return false
}
