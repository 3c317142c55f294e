package learn

import (
	"slices"
	"strings"

	"github.com/keybound/keybound/policy/template"
)

// joinTails makes one rule of "deny:<id>", "deny:<id>:<id2>" and those that go
// on from the latter, if their keys are used alike: that is one id with colons.
func joinTails(rules []*rule) []*rule {
	single, double := map[string]*rule{}, map[string][]*rule{}
	others := map[string][]*rule{}
	for _, r := range rules {
		parts := r.templates[0].Parts
		if len(parts) < 2 || parts[0].Kind != template.Literal || !strings.HasSuffix(parts[0].Words[0], ":") {
			continue
		}
		switch prefix := parts[0].Words[0]; {
		case len(parts) == 2:
			single[prefix] = r
		case len(parts) >= 4 && parts[2].Kind == template.Literal && parts[2].Words[0] == ":":
			double[prefix] = append(double[prefix], r)
		default:
			others[prefix] = append(others[prefix], r)
		}
	}
	joined := map[*rule]bool{}
	var open []*rule
	for _, first := range rules {
		prefix := strings.Join(first.templates[0].Parts[0].Words, "")
		own := first.bounds()
		// Without a TTL in common, nothing shows that the keys are of one kind.
		if single[prefix] != first || len(double[prefix]) == 0 || len(others[prefix]) > 0 || own.audit ||
			slices.ContainsFunc(double[prefix], func(r *rule) bool { return !r.bounds().equal(own) }) {
			continue
		}
		parsed, err := template.Parse(template.Quote(prefix) + "<id...>")
		if err != nil {
			continue
		}
		whole := &rule{templates: []*template.Template{parsed}}
		for _, r := range append(double[prefix], first) {
			whole.merge(&r.evidence)
			joined[r] = true
		}
		open = append(open, whole)
	}
	// A template has no more fixed text than any that it covers.
	rules = append(slices.DeleteFunc(rules, func(r *rule) bool { return joined[r] }), open...)
	slices.SortStableFunc(rules, func(a, b *rule) int { return fixedBytes(b.templates[0]) - fixedBytes(a.templates[0]) })
	return rules
}

func fixedBytes(t *template.Template) (size int) {
	for _, part := range t.Parts {
		if part.Kind == template.Literal {
			size += len(part.Words[0])
		}
	}
	return size
}

func (b bounds) equal(other bounds) bool {
	return b.keyType == other.keyType && b.ttl == other.ttl && b.cap == other.cap && b.audit == other.audit
}
