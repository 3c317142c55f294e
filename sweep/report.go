package sweep

import (
	"slices"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
)

// Report is the result of a scan or a sweep. Its strings have been through render.Text.
type Report struct {
	Mode Mode      `json:"mode"`
	At   time.Time `json:"at"`
	// Took is the time that the run took.
	Took audit.Millis `json:"took_ms"`
	// Complete is false for a run that an error or an interrupt ended.
	Complete bool `json:"complete"`
	// Sampled says that a sample ended the run, so that counts are lower bounds.
	Sampled bool   `json:"sampled"`
	Match   string `json:"match,omitempty"`
	Keys    int64  `json:"keys"`
	Bytes   int64  `json:"bytes"`
	// Rules are the policy's, in order, with keys or without. Unmatched has the
	// inferred templates of the other keys, the most numerous first.
	Rules     []Usage `json:"rules"`
	Unmatched []Usage `json:"unmatched"`
	// Findings are ranked. Each counts keys.
	Findings []audit.Finding `json:"findings"`
	// Changes are those made, or in a dry run those that would be.
	Changes []Change `json:"changes"`
	// Spared is what a sweep left alone on purpose, and Unchecked what could not
	// be judged or changed.
	Spared    []Note `json:"spared"`
	Unchecked []Note `json:"unchecked"`
}

// Usage describes the keys of a rule or of an inferred template.
type Usage struct {
	// Rule is the rule's name, or the template.
	Rule  string `json:"rule"`
	Owner string `json:"owner,omitempty"`
	Keys  int64  `json:"keys"`
	// Bytes is the sum of MEMORY USAGE: zero where that is denied.
	Bytes int64            `json:"bytes"`
	DBs   []int            `json:"dbs,omitempty"`
	Types map[string]int64 `json:"types,omitempty"`
	TTLs  TTLs             `json:"ttls"`
	// LargestSize is the most elements in a key, and LargestBytes the longest string
	// under a rule.
	LargestSize  int64    `json:"largest_size"`
	LargestBytes int64    `json:"largest_bytes"`
	SampleKeys   []string `json:"sample_keys,omitempty"`
}

// TTLs counts keys by the time that they have left. Each key is counted once.
type TTLs struct {
	None int64 `json:"none"`
	// Fields counts the hashes that expire through their fields.
	Fields      int64 `json:"fields"`
	UnderMinute int64 `json:"under_1m"`
	UnderHour   int64 `json:"under_1h"`
	UnderDay    int64 `json:"under_1d"`
	UnderMonth  int64 `json:"under_30d"`
	Longer      int64 `json:"longer"`
	// Min and Max are zero if no key has a TTL.
	Min audit.Millis `json:"min_ms"`
	Max audit.Millis `json:"max_ms"`
}

// Action is a kind of change.
type Action string

// The actions.
const (
	Backfill Action = "backfill"
	Clamp    Action = "clamp"
	Trim     Action = "trim"
	Prune    Action = "prune"
)

// Change counts one action under one rule.
type Change struct {
	Rule   string `json:"rule"`
	Action Action `json:"action"`
	Keys   int64  `json:"keys"`
	// Elements counts those dropped.
	Elements   int64    `json:"elements"`
	SampleKeys []string `json:"sample_keys,omitempty"`
}

// Note counts the keys, and the elements in them, that one reason holds for.
type Note struct {
	// Rule is empty for unmatched keys, and for whole databases.
	Rule     string `json:"rule"`
	Reason   string `json:"reason"`
	Keys     int64  `json:"keys"`
	Elements int64  `json:"elements,omitempty"`
}

// Clean reports whether all was checked, and every finding is repaired or ignored.
func (r *Report) Clean() bool {
	return r.Complete && len(r.Unchecked) == 0 && !slices.ContainsFunc(r.Findings, func(f audit.Finding) bool {
		return f.Action != audit.Repaired && f.Severity != policy.P3
	})
}

// Summary is what joins the proxy's findings.
func (r *Report) Summary() audit.Scan {
	summary := audit.Scan{At: r.At, Applied: r.Mode == Apply, Findings: slices.Clone(r.Findings)}
	for _, usage := range slices.Concat(r.Rules, r.Unmatched) {
		summary.Usage = append(summary.Usage, audit.Usage{Name: usage.Rule, Keys: usage.Keys, Bytes: usage.Bytes})
	}
	return summary
}
