package report

import (
	"fmt"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

var severities = []policy.Severity{policy.P1, policy.P2, policy.P3}

// Gate says which findings fail a command.
type Gate struct {
	// FailOn is the mildest severity that fails. If it is empty, none does.
	FailOn   policy.Severity
	Baseline *Baseline
	// Suite is the policy, where the snapshot covers one whole run of a test suite.
	// Then the gate also fails if a write could not be judged, and tells of the
	// faults that the suite's cleanup may have hidden.
	Suite *policy.Policy
}

// Outcome is what a Gate made of the findings.
type Outcome struct {
	FailOn policy.Severity `json:"fail_on"`
	// Failing counts the findings at or above FailOn that the baseline lacks, and
	// Accepted all those that it holds.
	Failing  int `json:"failing"`
	Accepted int `json:"accepted"`
	// Unseen counts the baseline's entries that no finding matched.
	Unseen int `json:"unseen"`
	// Unjudged counts the writes of a suite that could not be judged.
	Unjudged uint64 `json:"unjudged"`
}

// Judge reports on the snapshot.
func (g Gate) Judge(snapshot *audit.Snapshot) *Report {
	r := &Report{Snapshot: snapshot, Risks: risks(snapshot.Findings, snapshot.Rows, g.Baseline)}
	if g.Suite != nil {
		r.Unconfirmed = unconfirmed(snapshot, g.Suite)
	}
	if g.FailOn == "" {
		return r
	}
	r.Gate = &Outcome{FailOn: g.FailOn, Unseen: g.Baseline.unseen(snapshot.Findings)}
	if g.Suite != nil {
		r.Gate.Unjudged = Unjudged(snapshot)
	}
	for _, f := range snapshot.Findings {
		if g.Baseline.accepts(&f) {
			r.Gate.Accepted++
		} else if f.Severity <= g.FailOn {
			r.Gate.Failing++
		}
	}
	return r
}

// unconfirmed lists the rows that need a TTL and never got one from the
// application, yet raised no finding: a suite that cleans up within grace leaves
// no key for Redis to confirm the fault with.
func unconfirmed(s *audit.Snapshot, p *policy.Policy) []Unconfirmed {
	settled := map[string]bool{}
	for _, rule := range p.Rules {
		settled[render.Text(rule.Name)] = rule.Lifetime == policy.Persistent || rule.Ignore.Has(policy.MissingTTL)
	}
	for _, f := range s.Findings {
		settled[f.Rule] = settled[f.Rule] || f.Kind == policy.MissingTTL.String()
	}
	var all []Unconfirmed
	for _, row := range s.Rows {
		ttls := row.TTLs
		// Writes beyond Without brought an expiry, or were scripts, which may have set one.
		never := ttls.Without > 0 && ttls.Without == row.Writes && ttls.Expires+ttls.Fields+ttls.Missing == 0
		if never && s.Pending == 0 && row.Unchecked == 0 && !settled[row.Name] && (row.Rule != nil || p.Unmatched != policy.AllowUnmatched) {
			all = append(all, Unconfirmed{row.Name, ttls.Without})
		}
	}
	return all
}

// Unjudged counts the writes that could not be looked up in Redis, or have not been yet.
func Unjudged(s *audit.Snapshot) uint64 {
	return s.Unchecked[noRights] + s.Unchecked[redisDown] + uint64(max(s.Pending, 0))
}

// Failed reports whether the gate fails.
func (r *Report) Failed() bool { return r.Gate != nil && (r.Gate.Failing > 0 || r.Gate.Unjudged > 0) }

// GateLine sums up the outcome of a report that has a gate.
func (r *Report) GateLine() string {
	level := string(r.Gate.FailOn)
	if r.Gate.FailOn != policy.P1 {
		level += " or worse"
	}
	words := "Gate passed: no new finding at " + level + "."
	if r.Gate.Failing > 0 {
		words = fmt.Sprintf("Gate failed: %s at %s.", render.Counted(r.Gate.Failing, "new finding"), level)
	} else if r.Gate.Unjudged > 0 {
		words = "Gate failed: " + render.Counted(r.Gate.Unjudged, "write") + " could not be judged."
	}
	if r.Gate.Accepted > 0 {
		words += " The baseline accepts " + render.Counted(r.Gate.Accepted, "finding") + "."
	}
	if r.Gate.Unseen > 0 {
		words += " Not seen this time: " + render.Counted(r.Gate.Unseen, "baseline finding") + "."
	}
	if r.Commands == 0 {
		words += " No traffic was checked."
	} else if n := r.unchecked(); n > 0 {
		words += " Unchecked: " + render.Number(n) + "."
	}
	return words
}
