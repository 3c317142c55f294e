package report

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/render/rendertest"
	"github.com/keybound/keybound/policy"
)

func TestTableAndMarkdownSayTheSame(t *testing.T) {
	for format, text := range map[render.Format]string{
		render.Plain:    written(t, New(shop()), render.Plain),
		render.Markdown: rendertest.TextOf(rendertest.HTML(t, written(t, New(shop()), render.Markdown))),
	} {
		t.Run(string(format), func(t *testing.T) {
			wantText(t, text,
				"12,345 commands in 2h", "cart:<id>", "idle:<id>",
				"hash web HSET, EXPIRE, DEL 4m30s to 5m30s ttl 7d expiry, DEL 900 0",
				"list worker, web RPUSH none cap 256 (trim) nothing seen 1,300 3",
				"RPUSH from worker, 744 times; enforce mode would repair it. RPUSH from web, 300 times",
				"Largest key seen: 1,300 elements. The rule: cap 256 (trim). Fix: Mend over-cap.",
				"4 commands under tmp:<n>, as unmatched.", "7 script calls",
			)
			if !regexp.MustCompile(`(?s)P1 +over-cap.*P2 +unmatched.*P3 +missing-ttl`).MatchString(text) {
				t.Errorf("the risks are out of order:\n%s", text)
			}
		})
	}
}

func TestARuleIsNotBlamedForTheUnmatchedKeysThatItWasDraftedFrom(t *testing.T) {
	s := empty()
	s.Rows = []audit.Row{{Name: "cart:<id>", Rule: rule("cart:<id>", "", "ttl 1h")}, {Name: "cart:<id>", TTLs: audit.TTLs{Without: 1}}}
	s.Findings = []audit.Finding{{Kind: "unmatched", Rule: "cart:<id>", Severity: policy.P1, Count: 1, Fix: "add a rule"}}
	r := New(s)
	if lines := r.lines(); lines[0].Risk != "" || lines[1].Risk != policy.P1 {
		t.Errorf("the rule's row has risk %q, and the unmatched one %q", lines[0].Risk, lines[1].Risk)
	}
	if risk := r.Risks[0]; !slices.Contains(risk.Evidence, "TTLs seen: none.") || !slices.Equal(risk.Fixes, []string{hasRuleNow}) {
		t.Errorf("got %+v", risk)
	}
}

func TestCells(t *testing.T) {
	for _, c := range []struct {
		name   string
		row    audit.Row
		column string
		want   string
	}{
		{"a TTL that never varies is one figure", audit.Row{TTLs: audit.TTLs{Min: 60_000, Max: 60_000}}, "TTLs seen", "1m"},
		{"a TTL is rounded to two units", audit.Row{TTLs: audit.TTLs{Min: 250, Max: 2_591_999_000}}, "TTLs seen", "250ms to 30d"},
		{"writes left without a TTL show beside the others", audit.Row{TTLs: audit.TTLs{Min: 1000, Max: 1000, Missing: 2}}, "TTLs seen", "1s, none on 2 writes"},
		{"TTLs of hash fields are not none", audit.Row{TTLs: audit.TTLs{Without: 1, Fields: 1}}, "TTLs seen", "on fields"},
		{"a PERSIST shows", audit.Row{TTLs: audit.TTLs{Persists: 1}}, "TTLs seen", "persisted once"},
		{"the application's own trim shows", audit.Row{Trims: audit.Trims{Counted: 1, Min: 1000, Max: 1000, Approximate: true}}, "Bound", "no rule; app trims to about 1,000"},
		{"deletes that never hit show", audit.Row{Removals: audit.Counts{"DEL": 25}, DeleteMisses: 25}, "Removed by", "DEL (0 of 25 hit)"},
		{"the type written wins over the rule's", audit.Row{Rule: rule("k", "list", ""), Types: audit.Counts{"set": 1}}, "Type", "set"},
		{"many writers are cut short", audit.Row{Writers: audit.Counts{"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "f": 1, "g": 1, "h": 9}}, "Writers", "h, a, b, c, d, e and 2 more"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := New(empty()).line(&c.row, "").Cells[slices.Index(columns, c.column)]; got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARowNamesItsRuleOwnerModeAndDatabase(t *testing.T) {
	s := empty()
	s.Rows = []audit.Row{{Name: "caches", DBs: []int{2}, Rule: &audit.RuleSummary{Templates: []string{"a:<id>", "b:<id>"}, Owner: "web", Mode: "repair"}}}
	wantText(t, written(t, New(s), render.Plain), "a:<id> b:<id> (rule caches; owner web; repair mode; db 2)")
}

func TestWhatWentUncheckedIsNeverShownAsClean(t *testing.T) {
	for _, c := range []struct {
		name string
		s    audit.Snapshot
		want []string
	}{
		{"all was checked", audit.Snapshot{Commands: 1}, []string{"No findings.", "Gate passed"}},
		{"no traffic came", audit.Snapshot{}, []string{"No findings in what was checked.", "No command reached keybound", "No traffic was checked."}},
		{"writes are still in grace", audit.Snapshot{Commands: 9, Pending: 2}, []string{"in what was checked", "2 writes still in grace", "Unchecked: 2."}},
		{"a reason is new", audit.Snapshot{Commands: 9, Unchecked: audit.Counts{"new_reason": 3}}, []string{"in what was checked", "new reason: 3", "Unchecked: 3."}},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantText(t, written(t, Gate{FailOn: policy.P1}.Judge(&c.s), render.Plain), c.want...)
		})
	}
}

func TestADeniedCommandCountsAsARefusal(t *testing.T) {
	s := empty()
	s.Findings = []audit.Finding{finding(policy.P1, policy.Denied, audit.DenyCommands, "KEYS", "web", 3)}
	s.Findings[0].Would = audit.Rejected
	wantText(t, written(t, New(s), render.Plain), "3 commands under deny_commands, as denied.")
}

func TestARiskOfManyClientsStaysShort(t *testing.T) {
	s := empty()
	for i := range 100 {
		s.Findings = append(s.Findings, finding(policy.P1, policy.MissingTTL, "k", "SET", fmt.Sprint("client", i), 2))
	}
	risks := New(s).Risks
	if len(risks) != 1 || risks[0].Count != 200 || len(risks[0].Evidence) != linesInRisk+1 || len(risks[0].Fixes) != 1 {
		t.Fatalf("got %+v", risks)
	}
	wantText(t, risks[0].Evidence[linesInRisk], "95 more findings")
}

func TestAScanIsEvidenceAndCountsOnlyWhereTrafficShowedNothing(t *testing.T) {
	scanned := finding(policy.P1, policy.MissingTTL, "k", audit.ScanCommand, "", 9)
	scanned.Fix = "the scan's wording"
	both := risks([]audit.Finding{scanned, finding(policy.P1, policy.MissingTTL, "k", "SET", "web", 2)}, nil, nil)[0]
	if both.Count != 2 || len(both.Fixes) != 1 || !slices.Contains(both.Evidence, "A scan found 9 keys.") {
		t.Errorf("with traffic: %+v", both)
	}
	if alone := risks([]audit.Finding{scanned}, nil, nil)[0]; alone.Count != 9 || len(alone.Fixes) != 1 {
		t.Errorf("alone: %+v", alone)
	}
}

func TestTheMatrixFitsItsTerminalAndLosesNothing(t *testing.T) {
	s := shop()
	s.Rows[0].Writers = audit.Counts{strings.Repeat("#", 200): 1}
	for _, width := range []int{leastWidth, 100, pipedWidth} {
		var out strings.Builder
		if err := lay(&out, render.Plain, func(page layout) { terminal{page.(terminal).out, width}.matrix(New(s).lines()) }); err != nil {
			t.Fatal(err)
		}
		for text := range strings.Lines(out.String()) {
			if utf8.RuneCountInString(text)-1 > width {
				t.Errorf("over %d columns: %s", width, text)
			}
		}
		wantText(t, out.String(), "EXPIRE,", "5m30s", "(trim)", "1,300")
		if got := strings.Count(out.String(), "#"); got != 200 {
			t.Errorf("%d columns keep %d of the name's 200 characters", width, got)
		}
	}
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	for _, name := range rendertest.Awkward {
		r := New(named(name))
		table := written(t, r, render.Plain)
		rendertest.Printable(t, table)
		page := rendertest.HTML(t, written(t, r, render.Markdown))
		for _, text := range []string{table, rendertest.TextOf(page)} {
			wantText(t, text, "SET from "+render.Text(name)+", once", "Stop writing "+render.Text(name))
		}
		if cells, headings := strings.Count(page, "<td>"), strings.Count(page, "<h3>"); cells != len(columns)+2 || headings != 1 {
			t.Errorf("%q makes %d cells and %d headings", name, cells, headings)
		}
		rendertest.Printable(t, written(t, r, render.JSON))
	}
}

func TestJSONHoldsTheRisksAndReadsBackAsASnapshot(t *testing.T) {
	text := written(t, Gate{FailOn: policy.P2}.Judge(shop()), render.JSON)
	if s, err := audit.ReadSnapshot(strings.NewReader(text)); err != nil || len(s.Rows) != 4 || len(s.Findings) != 4 {
		t.Errorf("got %+v, %v", s, err)
	}
	var got struct {
		Risks []struct {
			Kind  string `json:"kind"`
			Count int    `json:"count"`
		} `json:"risks"`
		Gate struct {
			Failing int `json:"failing"`
		} `json:"gate"`
	}
	if err := json.Unmarshal([]byte(text), &got); err != nil || fmt.Sprint(got) != "{[{over-cap 1044} {unmatched 4} {missing-ttl 2000}] {3}}" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWriteFindings(t *testing.T) {
	for _, c := range []struct {
		name     string
		format   render.Format
		findings []audit.Finding
		want     string
	}{
		{"a table has the fix", render.Plain, shop().Findings, "P2 unmatched tmp:<n> SET from cron, 4 times; enforce mode would refuse it. Fix: Mend unmatched."},
		{"none is said", render.Markdown, nil, "No findings."},
		{"none is an empty list", render.JSON, nil, `"findings": []`},
	} {
		t.Run(c.name, func(t *testing.T) {
			var out strings.Builder
			if err := WriteFindings(&out, c.format, c.findings); err != nil {
				t.Fatal(err)
			}
			wantText(t, out.String(), c.want)
		})
	}
}
