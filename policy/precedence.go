package policy

import (
	"fmt"
	"slices"

	"github.com/keybound/keybound/policy/internal/document"
	"github.com/keybound/keybound/policy/template"
)

// ruleIndex finds the first rule for a key. Its slices run parallel to the
// entries of the set.
type ruleIndex struct {
	set   *template.Set
	rules []*Rule
	keys  []placedTemplate
}

func newRuleIndex(rules []*Rule) ruleIndex {
	var index ruleIndex
	var entries []template.Entry
	for _, rule := range rules {
		for _, key := range rule.keys {
			entries = append(entries, template.Entry{Template: key.Template, DB: rule.DB})
			index.rules, index.keys = append(index.rules, rule), append(index.keys, key)
		}
	}
	index.set = template.NewSet(entries)
	return index
}

// Match returns the first rule that matches a key in a database, or nil. It is
// safe for concurrent use, and takes time linear in the key however many rules
// there are.
func (p *Policy) Match(db int, key []byte) *Rule {
	return p.index.rule(p.index.set.Match(db, key))
}

func (index *ruleIndex) rule(entry int) *Rule {
	if entry < 0 {
		return nil
	}
	return index.rules[entry]
}

// warm reads from the rules that were found. Among thousands, those are seldom in the
// processor's cache: this loop has it fetch many at once, where judge would wait for each.
func (index *ruleIndex) warm(found []template.Lookup) (sum int64) {
	for i := range found {
		if r := index.rule(found[i].Entry); r != nil {
			sum += int64(r.MaxMode) + int64(r.MaxTTL) + r.Cap + int64(r.Ignore)
		}
	}
	return sum
}

// maxTemplateBytes bounds the memory of a ruleIndex.
const maxTemplateBytes = 2 << 20

func (f *fileDraft) checkTemplateBytes() bool {
	total := 0
	for _, rule := range f.Rules {
		for _, key := range rule.keys {
			if total += key.Size(); total > maxTemplateBytes {
				f.problems.add(key.at, fmt.Sprintf("the templates up to here spell out more than the limit of %d MiB; cover more keys with each", maxTemplateBytes>>20))
				return false
			}
		}
	}
	return true
}

// checkPrecedence complains of each rule, and each preset, that can never match.
// One template of several that cannot is only a warning.
func (f *fileDraft) checkPrecedence() {
	shadows := f.index.set.Shadowed()
	// A preset is judged whole: a file may replace some of its rules.
	open := map[document.Place]int{}
	placeOf := func(entry int) document.Place { return f.rules[f.index.rules[entry].Index].whole.At }
	for entry := range f.index.keys {
		open[placeOf(entry)]++
	}
	for _, shadow := range shadows {
		open[placeOf(shadow.Entry)]--
	}
	f.shadowed = map[int]bool{}
	for _, shadow := range shadows {
		f.shadowed[shadow.Entry] = true
		rule, key := f.index.rules[shadow.Entry], f.index.keys[shadow.Entry]
		by := f.index.describe(shadow.By)
		switch place := placeOf(shadow.Entry); {
		case open[place] == 0 && rule.use != nil:
			f.problems.add(key.at, fmt.Sprintf("the preset %s can never match, since its keys go to %s first; narrow that, or drop the preset", rule.use.preset.Name, by))
			open[place] = -1
		case open[place] == 0:
			f.problems.add(key.at, fmt.Sprintf("%s can never match, since its keys go to %s first; move this rule up, or remove it", key.Text, by))
		case rule.use == nil:
			f.warnings.add(key.at, fmt.Sprintf("%s can never match, since its keys go to %s first; remove the template, or move it up", key.Text, by))
		}
	}
}

// describe names some entries for a message.
func (x ruleIndex) describe(entries []int) string {
	const most = 3
	var names []string
	for _, entry := range entries[:min(len(entries), most)] {
		name := x.keys[entry].Text
		if rule := x.rules[entry]; rule.use != nil {
			name = rule.Name
		}
		names = append(names, fmt.Sprintf("%s (line %d)", name, x.keys[entry].at.Line))
	}
	if len(entries) > most {
		names = append(names, fmt.Sprintf("%d more", len(entries)-most))
	}
	return document.Or(slices.Compact(names))
}
