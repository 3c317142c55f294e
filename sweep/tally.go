package sweep

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/infer"
	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// tally counts what a run sees and does, in memory that the number of keys does not raise.
type tally struct {
	policy   *policy.Policy
	showKeys bool
	// rules is by Rule.Index, and groups by infer.Group.
	rules, groups     []Usage
	templates         *infer.Templates
	violations        map[violationID]*violation
	changes           map[changeID]*Change
	spared, unchecked notes
	// keyBytes is a key on its way to templates.
	keyBytes []byte
}

type changeID struct {
	rule   *policy.Rule
	action Action
}

type noteID struct {
	rule   *policy.Rule
	reason string
}

type notes map[noteID]*Note

func newTally(p *policy.Policy, showKeys bool) *tally {
	return &tally{
		policy: p, showKeys: showKeys, rules: make([]Usage, len(p.Rules)), templates: infer.New(infer.DefaultLimit),
		violations: map[violationID]*violation{}, changes: map[changeID]*Change{}, spared: notes{}, unchecked: notes{},
	}
}

func (t *tally) count(db int, key string, rule *policy.Rule, state *inspect.State) {
	usage := t.usageOf(key, rule)
	usage.add(db, state)
	t.sample(&usage.SampleKeys, key)
}

func (t *tally) usageOf(key string, rule *policy.Rule) *Usage {
	if rule != nil {
		return &t.rules[rule.Index]
	}
	t.keyBytes = append(t.keyBytes[:0], key...)
	group := int(t.templates.Add(t.keyBytes))
	for len(t.groups) <= group {
		t.groups = append(t.groups, Usage{})
	}
	return &t.groups[group]
}

func (t *tally) sample(samples *[]string, key string) {
	if t.showKeys {
		*samples = withSample(*samples, key)
	}
}

// changed counts one step of a change. first is true for a key's first.
func (t *tally) changed(rule *policy.Rule, action Action, key string, first bool, elements int64) {
	id := changeID{rule, action}
	if t.changes[id] == nil {
		t.changes[id] = &Change{Rule: nameOf(rule), Action: action}
	}
	change := t.changes[id]
	if change.Elements += elements; first {
		change.Keys++
		t.sample(&change.SampleKeys, key)
	}
}

func (n notes) add(rule *policy.Rule, reason string, keys, elements int64) {
	id := noteID{rule, reason}
	if n[id] == nil {
		n[id] = &Note{Rule: nameOf(rule), Reason: render.Text(reason)}
	}
	n[id].Keys += keys
	n[id].Elements += elements
}

func (n notes) sorted() []Note {
	return sortedValues(n, func(a, b *Note) int { return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Reason, b.Reason)) })
}

// sortedValues is never nil, so that JSON has a list.
func sortedValues[K comparable, V any](m map[K]*V, compare func(a, b *V) int) []V {
	values := make([]V, 0, len(m))
	for _, value := range slices.SortedFunc(maps.Values(m), compare) {
		values = append(values, *value)
	}
	return values
}

func nameOf(rule *policy.Rule) string {
	if rule == nil {
		return ""
	}
	return render.Text(rule.Name)
}

func (t *tally) report(started time.Time, coverage inspect.Coverage) *Report {
	report := &Report{At: time.Now(), Took: audit.Millis(time.Since(started).Milliseconds()), Sampled: coverage.Sampled}
	report.Rules, report.Unmatched = t.rules, t.unmatched()
	for i, rule := range t.policy.Rules {
		report.Rules[i].Rule, report.Rules[i].Owner = nameOf(rule), render.Text(rule.Owner)
	}
	for _, usage := range slices.Concat(report.Rules, report.Unmatched) {
		report.Keys += usage.Keys
		report.Bytes += usage.Bytes
	}
	report.Findings = t.findings(report.Unmatched)
	for i := range report.Findings {
		finding := &report.Findings[i]
		finding.Command, finding.FirstSeen, finding.LastSeen = audit.ScanCommand, started, report.At
	}
	for _, gap := range coverage.Gaps {
		t.unchecked.add(nil, gap, 0, 0)
	}
	report.Changes = sortedValues(t.changes, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Action, b.Action))
	})
	report.Spared, report.Unchecked = t.spared.sorted(), t.unchecked.sorted()
	return report
}

func (t *tally) unmatched() []Usage {
	all := []Usage{}
	for _, template := range t.templates.Resolve() {
		usage := Usage{Rule: cmp.Or(render.Text(template.Text), "(the empty key)")}
		for _, group := range template.Groups {
			if int(group) < len(t.groups) {
				usage.merge(&t.groups[group])
			}
		}
		if usage.Keys > 0 {
			all = append(all, usage)
		}
	}
	slices.SortFunc(all, func(a, b Usage) int { return cmp.Or(cmp.Compare(b.Keys, a.Keys), cmp.Compare(a.Rule, b.Rule)) })
	return all
}
