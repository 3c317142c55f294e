package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// linesInRisk is the most findings, and the most fixes, that a risk spells out.
const linesInRisk = 5

const hasRuleNow = "A rule has this template now. Unless its db leaves these keys out, the finding is older than the rule; " +
	"a restart without the old state file clears it."

// Risk is the findings of one kind under one rule, whichever command and client raised them.
type Risk struct {
	Severity policy.Severity `json:"severity"`
	Kind     string          `json:"kind"`
	Rule     string          `json:"rule"`
	Owner    string          `json:"owner,omitempty"`
	Count    uint64          `json:"count"`
	LastSeen time.Time       `json:"last_seen"`
	Evidence []string        `json:"evidence"`
	Fixes    []string        `json:"fixes"`
	// Accepted says that the baseline holds these findings.
	Accepted bool `json:"accepted"`
}

// risks gathers the findings: new before accepted, then the worst and the most frequent first.
func risks(findings []audit.Finding, rows []audit.Row, baseline *Baseline) []Risk {
	type riskID struct {
		severity   policy.Severity
		kind, rule string
		accepted   bool
	}
	groups := map[riskID][]audit.Finding{}
	for _, f := range findings {
		id := riskID{f.Severity, f.Kind, f.Rule, baseline.accepts(&f)}
		groups[id] = append(groups[id], f)
	}
	byID, ruled := make(map[rowID]*audit.Row, len(rows)), map[string]bool{}
	for i := range slices.Backward(rows) {
		byID[idOfRow(&rows[i])] = &rows[i]
		for _, template := range templates(&rows[i]) {
			ruled[template] = ruled[template] || rows[i].Rule != nil
		}
	}
	all := make([]Risk, 0, len(groups))
	for id, group := range groups {
		row := idOfFinding(&group[0])
		risk := newRisk(group, byID[row])
		if row.unmatched && ruled[id.rule] {
			risk.Fixes = []string{hasRuleNow}
		}
		risk.Accepted = id.accepted
		all = append(all, risk)
	}
	slices.SortFunc(all, func(a, b Risk) int {
		return cmp.Or(trueFirst(b.Accepted, a.Accepted), cmp.Compare(a.Severity, b.Severity),
			cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func newRisk(findings []audit.Finding, row *audit.Row) Risk {
	audit.Rank(findings)
	first := findings[0]
	risk := Risk{
		Severity: policy.Severity(render.Text(string(first.Severity))), Kind: render.Text(first.Kind), Rule: render.Text(first.Rule),
		Fixes: []string{},
	}
	inTraffic := slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Command != audit.ScanCommand })
	for i, f := range findings {
		if i < linesInRisk {
			risk.Evidence = append(risk.Evidence, render.Text(sighting(&f)))
		}
		// A scan finds what the traffic left behind, so it would count the same faults again.
		if inTraffic && f.Command == audit.ScanCommand {
			continue
		}
		risk.Count += f.Count
		if f.LastSeen.After(risk.LastSeen) {
			risk.LastSeen = f.LastSeen
		}
		if fix := sentence(render.Text(f.Fix)); fix != "" && len(risk.Fixes) < linesInRisk && !slices.Contains(risk.Fixes, fix) {
			risk.Fixes = append(risk.Fixes, fix)
		}
	}
	if more := len(findings) - linesInRisk; more > 0 {
		risk.Evidence = append(risk.Evidence, "And "+render.Counted(more, "more finding")+", from other clients or commands.")
	}
	if row != nil {
		if row.Rule != nil {
			risk.Owner = render.Text(row.Rule.Owner)
		}
		if fact := measured(first.Kind, row); fact != "" {
			risk.Evidence = append(risk.Evidence, render.Text(fact))
		}
	}
	return risk
}

// sighting says who did what, how often, and what came of it.
func sighting(f *audit.Finding) string {
	words := fmt.Sprintf("%s from %s, %s", f.Command, f.Client, times(f.Count))
	if f.Command == audit.ScanCommand {
		words = "A scan found " + render.Counted(f.Count, "key")
	}
	if len(f.SampleKeys) > 0 {
		words += ", such as " + strings.Join(f.SampleKeys, ", ")
	}
	switch {
	case f.Action == audit.Repaired:
		return words + "; repaired."
	case f.Action == audit.Rejected:
		return words + "; refused."
	case f.Command == audit.ScanCommand:
		return words + "."
	case f.Would == audit.Repaired:
		return words + "; enforce mode would repair it."
	case f.Would == audit.Rejected:
		return words + "; enforce mode would refuse it."
	default:
		return words + "."
	}
}

// measured is what the row adds to a finding of the kind.
func measured(kind string, row *audit.Row) string {
	var fact string
	switch k, _ := policy.ParseKind(kind); k {
	case policy.MissingTTL, policy.TTLTooLong, policy.TTLTooShort, policy.Unmatched:
		if ttls := ttlsSeen(row); ttls != "" {
			fact = "TTLs seen: " + ttls
		}
	case policy.OverCap, policy.WrongEndTrim:
		if row.LargestSize > 0 {
			fact = "Largest key seen: " + render.Counted(row.LargestSize, "element")
		}
	case policy.ValueTooBig:
		if row.LargestBytes > 0 {
			fact = "Largest value seen: " + render.Size(row.LargestBytes)
		}
	case policy.WrongType:
		if len(row.Types) > 0 {
			return "Types written: " + typeOf(row) + "."
		}
	case policy.DeadInvalidation:
		return fmt.Sprintf("None of %s found a key, and no write was seen.", render.Counted(row.DeleteMisses, "delete"))
	}
	switch {
	case fact == "":
		return ""
	case row.Rule == nil:
		return fact + "."
	default:
		return fact + ". The rule: " + row.Rule.Bound + "."
	}
}
