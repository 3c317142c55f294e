// Package policy reads policy files and decides what a write needs. It does no
// network I/O.
package policy

import "time"

// Policy is a loaded policy file. It never changes once loaded.
type Policy struct {
	Mode      Mode
	Unmatched UnmatchedWrites
	// Grace is the file's grace; each rule carries its own.
	Grace time.Duration
	// DenyCommands holds upper-case names: "KEYS", "CONFIG", "CONFIG SET".
	DenyCommands []string
	// Rules are the file's rules, then those of its presets.
	Rules []*Rule
	// Hash identifies the file's content in logs and metrics.
	Hash string
}

// Mode is how far keybound goes. A higher mode does all that a lower one does.
type Mode uint8

// The modes.
const (
	Audit Mode = iota
	Repair
	Enforce
)

// UnmatchedWrites is what happens to a write that matches no rule.
type UnmatchedWrites uint8

// The values of the file's "unmatched".
const (
	ReportUnmatched UnmatchedWrites = iota
	AllowUnmatched
	RejectUnmatched
)

// ModeOf is the mode in force for a rule, or for unmatched keys if rule is nil.
func (p *Policy) ModeOf(rule *Rule) Mode {
	if rule == nil {
		return p.Mode
	}
	return min(p.Mode, rule.MaxMode)
}
