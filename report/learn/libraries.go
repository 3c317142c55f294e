package learn

import (
	"slices"
	"strings"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/policy/template"
)

// presetSet has a bit for each of policy.Presets.
type presetSet uint64

// libraries finds out which presets a keyspace needs.
type libraries struct {
	presets []*policy.Preset
	used    presetSet
}

func newLibraries() libraries { return libraries{presets: policy.Presets()} }

// meet notes the library that a key gives away, and returns the presets that
// have a rule for it.
func (l *libraries) meet(key []byte, keyType string) (covering presetSet) {
	for i, preset := range l.presets {
		rule := preset.Policy().Match(0, key)
		if rule == nil || (rule.Type != "" && rule.Type != keyType) {
			continue
		}
		covering |= 1 << i
		if l.used&(1<<i) == 0 && preset.Recognises(key) {
			l.used |= 1 << i
		}
	}
	return covering
}

// meetRule reports whether the row is that of a preset's rule, and notes the preset.
func (l *libraries) meetRule(row *audit.Row) bool {
	for i, preset := range l.presets {
		for _, rule := range preset.Policy().Rules {
			if rule.Name == row.Name && slices.Equal(rule.Templates, row.Rule.Templates) {
				l.used |= 1 << i
				return true
			}
		}
	}
	return false
}

func (l *libraries) inUse() (used []*policy.Preset) {
	for i, preset := range l.presets {
		if l.used&(1<<i) != 0 {
			used = append(used, preset)
		}
	}
	return used
}

// sampleOf stands in for the keys of an inferred template, which traffic does not keep.
func sampleOf(inferred *template.Template) []byte {
	values := map[string][]byte{}
	for _, part := range inferred.Parts {
		if values[part.Name] = []byte("1"); strings.HasPrefix(part.Name, "date") {
			values[part.Name] = []byte("2001-01-01")
		}
	}
	return inferred.Fill(values)
}
