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
	// keys counts the distinct keys of each doubtful word.
	keys map[string]int
	// known counts fixed words, and the rest the doubtful ones by role.
	known, shorts, unknowns int
	// named says that a name, or a flood of words, has been seen here.
	named bool
}

// judgeWords decides, from left to right, which doubtful words are fixed. The
// others become variables.
func judgeWords(clusters []*cluster) []*cluster {
	for i := range maxParts {
		settings := map[string]*setting{}
		// shared counts the keys that start with the same parts, up to and with part i.
		shared := map[string]int{}
		for _, c := range clusters {
			if i < len(c.parts) && c.parts[i].role != separator {
				at := string(appendSetting(nil, c.parts, i))
				if settings[at] == nil {
					settings[at] = &setting{keys: map[string]int{}}
				}
				settings[at].count(&c.parts[i], len(c.keys))
				shared[string(appendSignature(nil, c.parts[:i+1]))] += len(c.keys)
			}
		}
		// A word that is a name in one setting is one in all that start alike.
		names := map[string]bool{}
		for _, c := range clusters {
			if i < len(c.parts) && c.parts[i].doubtful() {
				prefix := string(appendSignature(nil, c.parts[:i+1]))
				if !settings[string(appendSetting(nil, c.parts, i))].fixes(c.parts, i, shared[prefix]) {
					names[prefix] = true
				}
			}
		}
		for _, c := range clusters {
			if i < len(c.parts) && c.parts[i].doubtful() && names[string(appendSignature(nil, c.parts[:i+1]))] {
				c.parts[i] = variableOf(name)
			}
		}
	}
	for _, c := range clusters {
		c.parts = coalesce(c.parts)
	}
	return mergeEqual(clusters)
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
		return (leading && proven) || (s.shorts <= fewAbbreviated && !(s.named && !leading))
	case parts[i].sense&mailbox != 0:
		return keys >= plenty && !s.named && s.unknowns <= fewRivals
	case leading && !hasWord(parts[i+1:]):
		// Nothing else says what these keys are, so this must be their namespace.
		return proven || (showable(parts, i) && !s.named && s.unknowns <= fewNamespaces)
	case s.named || s.unknowns > max(fewRivals, s.known):
		return false
	case leading:
		return proven || showable(parts, i)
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
