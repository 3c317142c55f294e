package learn

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/keybound/keybound/internal/infer"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/policy/template"
)

// rule is some templates, with what has been seen of their keys.
type rule struct {
	templates []*template.Template
	evidence
	// contested names a later template or preset whose keys this rule may take.
	contested string
}

// plan is the rules and presets of a draft, in the order of the file.
type plan struct {
	rules   []*rule
	presets []*policy.Preset
	// shapeless is the keys for which only a rule for every key would do.
	shapeless evidence
}

func (d *Draft) plan() (*plan, error) {
	p := &plan{presets: d.libraries.inUse()}
	for _, given := range d.given {
		if !given.empty() {
			own := &rule{templates: given.templates}
			own.merge(&given.evidence)
			p.rules = append(p.rules, own)
		}
	}
	var found []*rule
	for _, inferred := range d.templates.Resolve() {
		r, needed := &rule{}, false
		for _, group := range inferred.Groups {
			if e := &d.groups[group]; d.libraries.used&^e.foreign == 0 {
				needed = true
			}
			r.merge(&d.groups[group])
		}
		if !needed {
			continue
		}
		if inferred.Text == "" {
			p.shapeless.merge(&r.evidence)
			continue
		}
		parsed, err := template.Parse(inferred.Text)
		if err != nil {
			return nil, fmt.Errorf("inferred %s: %w", inferred.Text, err)
		}
		if len(parsed.Parts) == 1 && parsed.Parts[0].Kind == template.Rest {
			p.shapeless.merge(&r.evidence)
			continue
		}
		r.templates = []*template.Template{parsed}
		found = append(found, r)
	}
	p.rules = append(p.rules, joinTails(found)...)
	p.foldShadowed()
	p.arrange()
	return p, p.yieldToPresets()
}

func entriesOf(rules []*rule) (entries []template.Entry) {
	for _, r := range rules {
		for _, t := range r.templates {
			entries = append(entries, template.Entry{Template: t, DB: template.AnyDB})
		}
	}
	return entries
}

// ownersOf runs parallel to entriesOf.
func ownersOf(rules []*rule) (owners []*rule) {
	for _, r := range rules {
		for range r.templates {
			owners = append(owners, r)
		}
	}
	return owners
}

// foldShadowed drops each template that can never match. The rules that get its
// keys get its evidence too.
func (p *plan) foldShadowed() {
	entries, owners := entriesOf(p.rules), ownersOf(p.rules)
	for _, shadow := range template.NewSet(entries).Shadowed() {
		loser := owners[shadow.Entry]
		for _, by := range shadow.By {
			if owners[by] != loser {
				owners[by].merge(&loser.evidence)
			}
		}
		loser.templates = slices.DeleteFunc(slices.Clone(loser.templates), func(t *template.Template) bool { return t == entries[shadow.Entry].Template })
	}
	p.rules = slices.DeleteFunc(p.rules, func(r *rule) bool { return len(r.templates) == 0 })
}

// arrange sorts the rules by name, as far as that changes no key's rule, and
// marks those that may take the keys of a later one.
func (p *plan) arrange() {
	entries, owners := entriesOf(p.rules), ownersOf(p.rules)
	before := map[*rule][]*rule{}
	complete := template.NewSet(entries).Overlaps(func(o template.Overlap) {
		earlier, later := owners[o.Earlier], owners[o.Later]
		if earlier == later {
			return
		}
		before[later] = append(before[later], earlier)
		if mayTake(entries[o.Earlier].Template, entries[o.Later].Template) && !earlier.suits(&later.evidence) {
			earlier.contested = entries[o.Later].Text
		}
	})
	if !complete {
		for _, r := range p.rules {
			r.contested = "a later rule"
		}
		return
	}
	byName := slices.SortedStableFunc(slices.Values(p.rules), func(a, b *rule) int {
		return strings.Compare(a.templates[0].Text, b.templates[0].Text)
	})
	p.rules = p.rules[:0]
	placed := map[*rule]bool{}
	var place func(rules []*rule)
	place = func(rules []*rule) {
		for _, r := range rules {
			if !placed[r] {
				placed[r] = true
				place(before[r])
				p.rules = append(p.rules, r)
			}
		}
	}
	place(byName)
}

// mayTake reports whether a key that was seen under one template may match an
// earlier one that overlaps it. It cannot if that takes a word where it had an id.
func mayTake(earlier, later *template.Template) bool {
	if len(earlier.Parts) == 1 && earlier.Parts[0].Kind == template.Literal {
		return false
	}
	return infer.HoldsText(later) || letters(earlier) <= letters(later)
}

// letters counts the fixed letters that no hex id has.
func letters(t *template.Template) (count int) {
	for _, part := range t.Parts {
		if part.Kind == template.Literal {
			for _, r := range part.Words[0] {
				if unicode.IsLetter(r) && !unicode.Is(unicode.ASCII_Hex_Digit, r) {
					count++
				}
			}
		}
	}
	return count
}

// yieldToPresets marks the rules that may take a library's keys, as the file's
// rules come first, and drops a preset that they leave nothing to.
func (p *plan) yieldToPresets() error {
	own, owners := entriesOf(p.rules), ownersOf(p.rules)
	var kept []*policy.Preset
	for _, preset := range p.presets {
		entries := slices.Clone(own)
		for _, r := range preset.Policy().Rules {
			for _, text := range r.Templates {
				parsed, err := template.Parse(text)
				if err != nil {
					return fmt.Errorf("preset %s: %w", preset.Name, err)
				}
				entries = append(entries, template.Entry{Template: parsed, DB: template.AnyDB})
			}
		}
		set := template.NewSet(entries)
		set.Overlaps(func(o template.Overlap) {
			// A preset's template with no namespace overlaps much that is not the library's.
			if o.Earlier < len(own) && o.Later >= len(own) && (own[o.Earlier].StartsOpen() || !entries[o.Later].StartsOpen()) {
				owners[o.Earlier].contested = preset.Library
			}
		})
		if len(set.Shadowed()) < len(entries)-len(own) {
			kept = append(kept, preset)
		}
	}
	p.presets = kept
	return nil
}
