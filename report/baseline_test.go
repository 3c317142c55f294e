package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/render/rendertest"
	"github.com/keybound/keybound/policy"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func baselineOf(t *testing.T, findings []audit.Finding) (baseline *Baseline, text string) {
	t.Helper()
	path := file(t, "what was there before")
	if err := WriteBaseline(path, findings); err != nil {
		t.Fatal(err)
	}
	baseline, err := LoadBaseline(path)
	if err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	return baseline, string(data)
}

func TestABaselineChangesOnlyWithTheFaults(t *testing.T) {
	const want = `{
  "version": 1,
  "findings": [
    {"rule":"jobs:<queue>","kind":"missing-ttl","command":"RPUSH","severity":"P3"},
    {"rule":"jobs:<queue>","kind":"over-cap","command":"RPUSH","severity":"P1"},
    {"rule":"tmp:<n>","kind":"unmatched","command":"SET","severity":"P2"}
  ]
}
`
	later := shop().Findings
	slices.Reverse(later)
	for i := range later {
		f := &later[i]
		f.Count, f.Addr, f.Client, f.LastSeen, f.Fix = 1, "127.0.0.1:1", f.Client+"-2", now.Add(time.Hour), "another"
	}
	for _, findings := range [][]audit.Finding{shop().Findings, later} {
		if _, got := baselineOf(t, findings); got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestGate(t *testing.T) {
	known, _ := baselineOf(t, shop().Findings)
	none, _ := baselineOf(t, nil)
	for _, c := range []struct {
		name   string
		gate   Gate
		change func(findings []audit.Finding)
		want   Outcome
	}{
		{"P1 fails on P1 alone", Gate{FailOn: policy.P1}, nil, Outcome{Failing: 2}},
		{"P2 fails on P1 too", Gate{FailOn: policy.P2}, nil, Outcome{Failing: 3}},
		{"an empty baseline accepts nothing", Gate{FailOn: policy.P3, Baseline: none}, nil, Outcome{Failing: 4}},
		{"a baseline accepts what it was made from", Gate{FailOn: policy.P3, Baseline: known}, nil, Outcome{Accepted: 4}},
		{"another client is accepted", Gate{FailOn: policy.P3, Baseline: known}, func(f []audit.Finding) { f[0].Client = "worker-77" }, Outcome{Accepted: 4}},
		{"another command is new", Gate{FailOn: policy.P1, Baseline: known}, func(f []audit.Finding) { f[0].Command = "LPUSH" }, Outcome{Failing: 1, Accepted: 3}},
		{"another kind is new", Gate{FailOn: policy.P1, Baseline: known}, func(f []audit.Finding) { f[0].Kind = "wrong-type" }, Outcome{Failing: 1, Accepted: 3}},
		{"another rule is new, and its entry unseen", Gate{FailOn: policy.P2, Baseline: known}, func(f []audit.Finding) { f[2].Rule = "x" }, Outcome{Failing: 1, Accepted: 3, Unseen: 1}},
		{"a finding that got worse is new", Gate{FailOn: policy.P1, Baseline: known}, func(f []audit.Finding) { f[2].Severity = policy.P1 }, Outcome{Failing: 1, Accepted: 3}},
		{"a finding that got milder is accepted", Gate{FailOn: policy.P3, Baseline: known}, func(f []audit.Finding) { f[0].Severity = policy.P3 }, Outcome{Accepted: 4}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := shop()
			if c.change != nil {
				c.change(s.Findings)
			}
			c.want.FailOn = c.gate.FailOn
			if r := c.gate.Judge(s); *r.Gate != c.want || r.Failed() != (c.want.Failing > 0) {
				t.Errorf("got %+v, want %+v", *r.Gate, c.want)
			}
		})
	}
	if New(shop()).Failed() {
		t.Error("a report with no gate failed")
	}
}

func TestNewRisksComeBeforeAcceptedOnes(t *testing.T) {
	baseline, _ := baselineOf(t, shop().Findings[:1])
	r := Gate{FailOn: policy.P2, Baseline: baseline}.Judge(shop())
	if r.Risks[0].Kind != "unmatched" || !r.Risks[2].Accepted {
		t.Errorf("got %+v", r.Risks)
	}
	wantText(t, written(t, r, render.Plain), "jobs:<queue> (in the baseline)", "Gate failed: 1 new finding at P2 or worse. The baseline accepts 2 findings.")
}

func TestAReportsJSONIsABaselineForItsOwnClients(t *testing.T) {
	baseline, err := LoadBaseline(file(t, written(t, New(shop()), render.JSON)))
	if err != nil {
		t.Fatal(err)
	}
	s := shop()
	s.Findings[0].Client = "stranger"
	if got := *(Gate{FailOn: policy.P3, Baseline: baseline}).Judge(s).Gate; got.Failing != 1 || got.Accepted != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestABaselineHoldsAnyName(t *testing.T) {
	var names []string
	for _, name := range rendertest.Awkward {
		names = append(names, render.Text(name))
	}
	baseline, text := baselineOf(t, named(names...).Findings)
	if r := (Gate{FailOn: policy.P1, Baseline: baseline}).Judge(named(names...)); r.Failed() || strings.Count(text, "\n") != len(names)+5 {
		t.Errorf("got %+v from %s", r.Gate, text)
	}
}

func TestABadBaselineIsRefused(t *testing.T) {
	for _, c := range []struct{ name, path, want string }{
		{"it is missing", filepath.Join(t.TempDir(), "none"), "--write-baseline"},
		{"it is empty", file(t, ""), "is damaged"},
		{"it has a merge conflict", file(t, "<<<<<<< HEAD\n{}"), "is damaged"},
		{"it is some other JSON", file(t, `{"name": "x"}`), "is no baseline"},
		{"it is newer", file(t, `{"version": 2, "findings": {}}`), "newer keybound"},
		{"an entry is incomplete", file(t, `{"version": 1, "findings": [{"rule": "k", "kind": "denied", "command": "SET"}]}`), "finding 1 needs"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := LoadBaseline(c.path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.path) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestOnlyASuitesGateFailsOnWhatRedisWasNotAsked(t *testing.T) {
	for reason, fails := range map[string]bool{noRights: true, redisDown: true, "script": false} {
		s := &audit.Snapshot{Commands: 1, Unchecked: audit.Counts{reason: 1}}
		if (Gate{FailOn: policy.P1, Suite: policy.Empty()}).Judge(s).Failed() != fails || (Gate{FailOn: policy.P1}).Judge(s).Failed() {
			t.Errorf("%s should fail a suite's gate: %v, and no other", reason, fails)
		}
	}
}
