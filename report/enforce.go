package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// refusal counts the commands under one rule that enforce mode refuses for one reason.
type refusal struct {
	Rule, Kind string
	Count      uint64
	// LastSeen is zero where the commands raised no finding: their follow-up came
	// within grace, which a refusal cannot wait for.
	LastSeen time.Time
}

// refusals lists what enforce mode refuses, the most frequent first.
func (r *Report) refusals() []refusal {
	type ruleKind struct{ rule, kind string }
	counts, lastSeen := map[ruleKind]uint64{}, map[ruleKind]time.Time{}
	for _, row := range r.Rows {
		for kind, n := range row.Refusable {
			counts[ruleKind{row.Name, kind}] += n
		}
	}
	for _, f := range r.Findings {
		if f.Would != audit.Rejected || f.Command == audit.ScanCommand {
			continue
		}
		id := ruleKind{f.Rule, f.Kind}
		// A denied command has no key, and so no row.
		if f.Rule == audit.DenyCommands {
			counts[id] += f.Count
		}
		if f.LastSeen.After(lastSeen[id]) {
			lastSeen[id] = f.LastSeen
		}
	}
	all := make([]refusal, 0, len(counts))
	for id, n := range counts {
		all = append(all, refusal{render.Text(id.rule), render.Text(id.kind), n, lastSeen[id]})
	}
	slices.SortFunc(all, func(a, b refusal) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}

// repairs says what enforce mode changes instead of refusing. Trims come first,
// since they drop data.
func (r *Report) repairs() []string {
	counts := audit.Counts{}
	for _, f := range r.Findings {
		if f.Would == audit.Repaired && f.Command != audit.ScanCommand {
			counts[f.Kind] += f.Count
		}
	}
	var all []string
	for _, repair := range []struct {
		kind  policy.Kinds
		words string
	}{
		{policy.OverCap, "Drop the oldest elements after "},
		{policy.TTLTooLong, "Shorten the TTL of "},
		{policy.MissingTTL, "Add a TTL to "},
	} {
		if n := counts[repair.kind.String()]; n > 0 {
			all = append(all, repair.words+render.Counted(n, "write"))
		}
	}
	return all
}
