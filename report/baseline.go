package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

const baselineVersion = 1

// Baseline is the findings that a project has accepted for now. A nil Baseline accepts none.
type Baseline struct {
	// worst holds the worst severity accepted. An ID without a client stands for every client.
	worst map[audit.FindingID]policy.Severity
}

// accepted is a line of a baseline file. Its fields are named as a finding's are,
// so a report's JSON can serve as a baseline too.
type accepted struct {
	Rule    string `json:"rule"`
	Kind    string `json:"kind"`
	Command string `json:"command"`
	// Client is never written: names often hold a host, a process id or a version.
	Client   string          `json:"client,omitempty"`
	Severity policy.Severity `json:"severity"`
}

// LoadBaseline reads a baseline file.
func LoadBaseline(path string) (*Baseline, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("baseline: %w (--write-baseline makes one)", err)
	}
	var file struct {
		Version  int        `json:"version"`
		Findings []accepted `json:"findings"`
	}
	err = json.Unmarshal(data, &file)
	switch {
	case file.Version > baselineVersion:
		return nil, fmt.Errorf("baseline %s was written by a newer keybound (format %d; this one reads up to %d)", path, file.Version, baselineVersion)
	case err != nil:
		return nil, fmt.Errorf("baseline %s is damaged: %w", path, err)
	case file.Findings == nil:
		return nil, fmt.Errorf(`%s is no baseline: it lacks "findings" (--write-baseline makes one)`, path)
	}
	baseline := &Baseline{worst: map[audit.FindingID]policy.Severity{}}
	for i, entry := range file.Findings {
		if entry.Rule == "" || entry.Kind == "" || entry.Command == "" || !slices.Contains(severities, entry.Severity) {
			return nil, fmt.Errorf("baseline %s: finding %d needs a rule, a kind, a command, and a severity from P1 to P3", path, i+1)
		}
		id := audit.FindingID{Kind: entry.Kind, Rule: entry.Rule, Command: entry.Command, Client: entry.Client}
		baseline.worst[id] = min(entry.Severity, cmp.Or(baseline.worst[id], entry.Severity))
	}
	return baseline, nil
}

// WriteBaseline accepts the findings, in a file that changes only when they do:
// one sorted line each, with no count, client, address or time.
func WriteBaseline(path string, findings []audit.Finding) error {
	entries := make([]accepted, len(findings))
	for i, f := range findings {
		entries[i] = accepted{Rule: f.Rule, Kind: f.Kind, Command: f.Command, Severity: f.Severity}
	}
	slices.SortFunc(entries, func(a, b accepted) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Command, b.Command), cmp.Compare(a.Severity, b.Severity))
	})
	entries = slices.CompactFunc(entries, func(a, b accepted) bool {
		a.Severity = b.Severity
		return a == b
	})
	var out, indented bytes.Buffer
	fmt.Fprintf(&out, "{\n  \"version\": %d,\n  \"findings\": [", baselineVersion)
	for i, entry := range entries {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString("\n    ")
		indented.Reset()
		if err := cmp.Or(render.WriteJSON(&indented, entry), json.Compact(&out, indented.Bytes())); err != nil {
			return err
		}
	}
	out.WriteString("\n  ]\n}\n")
	if err := os.WriteFile(path, out.Bytes(), 0o644); err != nil {
		return fmt.Errorf("baseline: %w", err)
	}
	return nil
}

// baselineIDs are the entries that can accept the finding.
func baselineIDs(f *audit.Finding) [2]audit.FindingID {
	return [2]audit.FindingID{f.ID(), {Kind: f.Kind, Rule: f.Rule, Command: f.Command}}
}

// accepts reports whether the baseline holds the finding, and it has got no worse.
func (b *Baseline) accepts(f *audit.Finding) bool {
	if b == nil {
		return false
	}
	for _, id := range baselineIDs(f) {
		if worst, ok := b.worst[id]; ok && f.Severity >= worst {
			return true
		}
	}
	return false
}

// unseen counts the entries that stand for none of the findings.
func (b *Baseline) unseen(findings []audit.Finding) int {
	if b == nil {
		return 0
	}
	seen := map[audit.FindingID]bool{}
	for i := range findings {
		for _, id := range baselineIDs(&findings[i]) {
			if _, ok := b.worst[id]; ok {
				seen[id] = true
			}
		}
	}
	return len(b.worst) - len(seen)
}
