package infer

import "slices"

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
	// keys counts the distinct keys of each word.
	keys map[string]int
	// known counts fixed words, and the rest the doubtful ones by role.
	known, shorts, unknowns int
	// named says that a name, or a flood of words, has been seen here.
	named bool
}

// judgeWords decides which doubtful words at a place are fixed. The others become variables.
func judgeWords(clusters []*cluster, at int) {
	if !slices.ContainsFunc(clusters, func(c *cluster) bool { return c.parts[at].doubtful() }) {
		return
	}
	place, bySetting, settings := newSetting(), map[string]*setting{}, make([]*setting, len(clusters))
	for i, c := range clusters {
		if c.parts[at].role == separator {
			continue
		}
		after := string(appendSetting(nil, c.parts[at+1:]))
		if bySetting[after] == nil {
			bySetting[after] = newSetting()
		}
		settings[i] = bySetting[after]
		settings[i].count(&c.parts[at], len(c.keys))
		place.count(&c.parts[at], len(c.keys))
	}
	// A word that is a name in one setting is one throughout its place.
	names := map[string]bool{}
	for i, c := range clusters {
		if p := &c.parts[at]; p.doubtful() {
			keys := place.keys[string(p.text)]
			namespace := at == leadingWord(c.parts) && keys >= plenty && settings[i].unknowns == 1
			crowded := p.role == unknown && !namespace && place.unknowns > max(fewNamespaces, place.known)
			if crowded || !settings[i].fixes(&c.shape, at, keys) {
				names[string(p.text)] = true
			}
		}
	}
	for _, c := range clusters {
		if names[string(c.parts[at].text)] {
			c.fold(at, at+1, name)
		}
	}
}

func newSetting() *setting { return &setting{keys: map[string]int{}} }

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
func (s *setting) fixes(c *shape, i, keys int) bool {
	parts := c.parts
	leading, proven := i == leadingWord(parts), keys >= proof
	switch {
	case parts[i].role == short:
		return (leading && proven) || (s.shorts <= fewAbbreviated && (leading || !s.named))
	case parts[i].sense&mailbox != 0:
		return keys >= plenty && !s.named && s.unknowns <= fewRivals
	case leading && !hasWord(parts[i+1:]):
		// Nothing else says what these keys are, so this must be their namespace.
		return !s.named && ((proven && s.unknowns <= max(fewNamespaces, s.known)) || (showable(parts, i) && s.unknowns <= fewRivals))
	case s.named || s.unknowns > max(fewRivals, s.known):
		return false
	case leading:
		// Two programs seldom have the same keys, but two users or tenants do.
		return (proven || showable(parts, i)) && (s.unknowns == 1 || c.wordBehind(i+1) == "")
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
