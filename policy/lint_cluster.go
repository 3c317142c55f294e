package policy

import (
	"fmt"
	"regexp"

	"github.com/keybound/keybound/policy/template"
)

// hashTag is what Redis Cluster hashes in place of the whole key: the text
// between the first "{" and the next "}", if there is any.
var hashTag = regexp.MustCompile(`^[^{]*\{[^}]+\}`)

// lintCluster warns of other databases than 0, and of keys that are likely
// written together and would lie in different slots.
func (p *Policy) lintCluster(warnings *problemList) {
	x := p.index
	// A family is the templates about one thing: user:<id>:cart, user:<id>:orders.
	families := map[string][]int{}
	for entry, key := range x.keys {
		rule := x.rules[entry]
		if rule.DB > 0 {
			warnings.add(key.at, fmt.Sprintf("Redis Cluster has only database 0, and this is for database %d; remove db", rule.DB))
		}
		switch {
		case rule.Deny || hashTag.Match(key.Sample()):
		case rule.use == nil:
			if text, _, ok := stemOf(key.Template); ok {
				families[text] = append(families[text], entry)
			}
		case rule.use.preset.onCluster != "" && !hashTag.MatchString(rule.use.prefix):
			warnings.add(key.at, fmt.Sprintf("%s uses keys in different slots at once, which a cluster answers with CROSSSLOT; %s",
				rule.use.preset.Library, rule.use.preset.onCluster))
		}
	}
	for _, family := range families {
		if len(family) > 1 {
			first := x.keys[family[0]]
			text, placeholder, _ := stemOf(first.Template)
			warnings.add(first.at, fmt.Sprintf("%s has no hash tag, so a transaction or script that also touches %s gets CROSSSLOT; if one does, start each with %s{<%s>}",
				first.Text, x.describe(family[1:]), template.Quote(text), placeholder))
		}
	}
}

// stemOf gives the literal text before a template's first placeholder, and that
// placeholder's name.
func stemOf(t *template.Template) (text, placeholder string, ok bool) {
	for _, part := range t.Parts {
		if part.Kind != template.Literal {
			return text, part.Name, part.Kind != template.Rest && part.Kind != template.Choice
		}
		text = part.Words[0]
	}
	return "", "", false
}
