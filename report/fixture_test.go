package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

var now = time.Date(2026, time.August, 3, 9, 30, 30, 0, time.UTC)

func finding(severity policy.Severity, kind policy.Kinds, rule, command, client string, count uint64) audit.Finding {
	return audit.Finding{
		Kind: kind.String(), Rule: rule, Command: command, Client: client, Addr: "127.0.0.1:50000", Severity: severity, Count: count,
		Action: audit.Reported, Would: audit.Repaired, FirstSeen: now.Add(-time.Hour), LastSeen: now, Fix: "mend " + kind.String(),
	}
}

func rule(template, kind, bound string) *audit.RuleSummary {
	return &audit.RuleSummary{Templates: []string{template}, Type: kind, Mode: "audit", Bound: bound}
}

func empty() *audit.Snapshot {
	return audit.Merge(&audit.Snapshot{Since: now.Add(-2 * time.Hour), At: now, Mode: "audit", PolicyHash: "5e1f00d2"})
}

// shop is a small service with one fault of each severity.
func shop() *audit.Snapshot {
	s := empty()
	s.Commands, s.Unchecked = 12345, audit.Counts{"script": 7}
	s.Rows = []audit.Row{
		{
			Name: "cart:<id>", Rule: rule("cart:<id>", "hash", "ttl 7d"), Writes: 900, Writers: audit.Counts{"web": 900},
			Types: audit.Counts{"hash": 900}, Commands: audit.Counts{"HSET": 900, "EXPIRE": 800, "DEL": 5}, Removals: audit.Counts{"DEL": 5},
			TTLs: audit.TTLs{Without: 900, Expires: 800, Min: 270_000, Max: 330_000}, DeleteHits: 5,
		},
		{
			Name: "jobs:<queue>", Rule: rule("jobs:<queue>", "list", "cap 256 (trim)"), Writes: 1300, Writers: audit.Counts{"web": 300, "worker": 1000},
			Types: audit.Counts{"list": 1300}, Commands: audit.Counts{"RPUSH": 1300}, TTLs: audit.TTLs{Without: 1300}, LargestSize: 1300, Unchecked: 3,
		},
		{Name: "idle:<id>", Rule: rule("idle:<id>", "set", "ttl 1h")},
		{Name: "tmp:<n>", Writes: 4, Writers: audit.Counts{"cron": 4}, Commands: audit.Counts{"SET": 4}, Refusable: audit.Counts{"unmatched": 4}},
	}
	s.Findings = []audit.Finding{
		finding(policy.P1, policy.OverCap, "jobs:<queue>", "RPUSH", "worker", 744),
		finding(policy.P1, policy.OverCap, "jobs:<queue>", "RPUSH", "web", 300),
		finding(policy.P2, policy.Unmatched, "tmp:<n>", "SET", "cron", 4),
		finding(policy.P3, policy.MissingTTL, "jobs:<queue>", "RPUSH", "web", 2000),
	}
	s.Findings[2].Would, s.Findings[3].Would = audit.Rejected, audit.Reported
	s.History = []audit.Minute{
		{At: now.Truncate(time.Minute).Add(-90 * time.Minute), Violations: map[policy.Severity]uint64{policy.P3: 2000}},
		{At: now.Truncate(time.Minute), Violations: map[policy.Severity]uint64{policy.P1: 1044, policy.P2: 4}},
	}
	s.Scan = &audit.Scan{At: now.Add(-time.Minute), Usage: []audit.Usage{
		{Name: "cart:<id>", Keys: 895, Bytes: 1 << 19}, {Name: "jobs:<queue>", Keys: 1, Bytes: 1 << 20},
	}}
	return s
}

// named is a snapshot that has the name wherever a key or a client can put one.
func named(names ...string) *audit.Snapshot {
	s := empty()
	s.Commands, s.Scan = 1, &audit.Scan{At: now}
	for _, name := range names {
		s.Rows = append(s.Rows, audit.Row{
			Name: name, Rule: rule(name, "", name), Writes: 1, Writers: audit.Counts{name: 1},
			SampleKeys: []string{name}, Refusable: audit.Counts{"denied": 1},
		})
		s.Rows[len(s.Rows)-1].Rule.Owner = name
		f := finding(policy.P1, policy.Denied, name, "SET", name, 1)
		f.Fix, f.SampleKeys = "stop writing "+name, []string{name}
		s.Findings = append(s.Findings, f)
		s.Scan.Usage = append(s.Scan.Usage, audit.Usage{Name: name, Keys: 1, Bytes: 1})
	}
	return s
}

// large has that many rules, each with a finding.
func large(rules int) *audit.Snapshot {
	names := make([]string, rules)
	for i := range names {
		names[i] = fmt.Sprintf("service%05d:<id>", i)
	}
	return named(names...)
}

func written(t *testing.T, r *Report, format render.Format) string {
	t.Helper()
	var out strings.Builder
	if err := r.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// wantText fails unless the text has each part, however it is spaced or wrapped.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	flat := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(flat, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
