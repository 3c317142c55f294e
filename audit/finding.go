package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/keybound/keybound/policy"
)

// Finding is one kind of violation, under one rule, by one command of one client.
// Its strings have been through render.Text.
type Finding struct {
	Kind string `json:"kind"`
	// Rule is the rule's name, an unmatched key's inferred template, or DenyCommands.
	Rule    string `json:"rule"`
	Command string `json:"command"`
	// Client is the client's name, else its ACL user or library.
	Client string `json:"client"`
	// Addr, Action and Would are those of the last occurrence.
	Addr   string `json:"addr"`
	Action Action `json:"action"`
	// Would is what enforce mode does, or would have done.
	Would     Action          `json:"would"`
	Severity  policy.Severity `json:"severity"`
	Count     uint64          `json:"count"`
	FirstSeen time.Time       `json:"first_seen"`
	LastSeen  time.Time       `json:"last_seen"`
	Fix       string          `json:"fix"`
	// Size is the most elements seen, for over-cap, and TTL the last one seen, for
	// ttl-too-long and ttl-too-short.
	Size int64  `json:"size,omitempty"`
	TTL  Millis `json:"ttl_ms,omitempty"`
	// SampleKeys is filled only under Options.ShowKeys.
	SampleKeys []string `json:"sample_keys,omitempty"`
}

// Action is what keybound did about a violation.
type Action string

// The actions.
const (
	Reported Action = "reported"
	Repaired Action = "repaired"
	Rejected Action = "rejected"
)

// Names that stand where there is no rule, command or client to name.
const (
	// DenyCommands is the Rule of a finding about a denied command.
	DenyCommands = "deny_commands"
	// ScanCommand is the Command of what a scan or sweep found. No command of a
	// client is lower case.
	ScanCommand = "scan"
	// Unnamed is a client that gave no name, user or library.
	Unnamed = "(unnamed)"
	// Others stands for the clients past the limit on their number.
	Others = "(others)"
)

// FindingID is what makes two findings the same one.
type FindingID struct{ Kind, Rule, Command, Client string }

// ID returns the finding's identity.
func (f *Finding) ID() FindingID { return FindingID{f.Kind, f.Rule, f.Command, f.Client} }

// Rank sorts findings: the worst severity first, then the most frequent.
func Rank(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Severity, b.Severity), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Command, b.Command), cmp.Compare(a.Client, b.Client),
		)
	})
}
