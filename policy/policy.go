// Package policy reads policy files and decides what a write needs. It does no
// network I/O.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keybound/keybound/policy/internal/document"
)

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

	index ruleIndex
	// shadowed holds the entries of index that can never match.
	shadowed map[int]bool
	file     string
	// notes are the warnings that reading the file gave.
	notes []Problem
}

// Mode is how far keybound goes. A higher mode does all that a lower one does.
type Mode uint8

// The modes.
const (
	Audit Mode = iota
	Repair
	Enforce
)

var modeNames = []string{Audit: "audit", Repair: "repair", Enforce: "enforce"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode reads a mode's name, in any letter case.
func ParseMode(name string) (Mode, error) {
	i := slices.Index(modeNames, strings.ToLower(name))
	if i < 0 {
		return Audit, fmt.Errorf("unknown mode %q; %s", name, document.Suggest(name, modeNames))
	}
	return Mode(i), nil
}

// UnmatchedWrites is what happens to a write that matches no rule.
type UnmatchedWrites uint8

// The values of the file's "unmatched".
const (
	ReportUnmatched UnmatchedWrites = iota
	AllowUnmatched
	RejectUnmatched
)

var unmatchedNames = []string{ReportUnmatched: "report", AllowUnmatched: "allow", RejectUnmatched: "reject"}

func (u UnmatchedWrites) String() string { return unmatchedNames[u] }

// WithMode returns the same policy, with the same rules, in another mode.
func (p *Policy) WithMode(mode Mode) *Policy {
	other := *p
	other.Mode = mode
	return &other
}

// ModeOf is the mode in force for a rule, or for unmatched keys if rule is nil.
func (p *Policy) ModeOf(rule *Rule) Mode {
	if rule == nil {
		return p.Mode
	}
	return min(p.Mode, rule.MaxMode)
}
