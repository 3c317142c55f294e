package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// namesInCell is the most clients or commands that a cell names. The JSON has them all.
const namesInCell = 6

// columns are the headings of line.Cells.
var columns = []string{"Type", "Writers", "Commands", "TTLs seen", "Bound", "Removed by", "Writes", "Unchecked"}

// line is a row of the matrix in words.
type line struct {
	Templates []string
	// Note holds the rule's name where it is not the template, its owner, and the like.
	Note string
	// Risk is the worst severity found under the row, or empty.
	Risk  policy.Severity
	Cells []string
	// Idle says that no command has changed, or tried to change, one of its keys.
	Idle bool
}

// rowID tells a rule's row from that of the unmatched keys which it was drafted
// from: both have the template as their name.
type rowID struct {
	name      string
	unmatched bool
}

func idOfRow(row *audit.Row) rowID {
	return rowID{row.Name, row.Rule == nil && row.Name != audit.DenyCommands}
}

func idOfFinding(f *audit.Finding) rowID { return rowID{f.Rule, f.Kind == policy.Unmatched.String()} }

// worstByRow gives the worst severity under each row that has a finding.
func (r *Report) worstByRow() map[rowID]policy.Severity {
	worst := map[rowID]policy.Severity{}
	for _, f := range r.Findings {
		id := idOfFinding(&f)
		worst[id] = min(f.Severity, cmp.Or(worst[id], f.Severity))
	}
	return worst
}

func (r *Report) lines() []line {
	worst := r.worstByRow()
	lines := make([]line, len(r.Rows))
	for i := range r.Rows {
		lines[i] = r.line(&r.Rows[i], worst[idOfRow(&r.Rows[i])])
	}
	return lines
}

func (r *Report) line(row *audit.Row, risk policy.Severity) line {
	l := line{Note: render.Text(r.note(row)), Risk: risk, Idle: idle(row), Cells: []string{
		typeOf(row), some(mostFirst(row.Writers), namesInCell), some(mostFirst(row.Commands), namesInCell),
		ttlsSeen(row), bound(row), removedBy(row), render.Number(row.Writes), render.Number(row.Unchecked),
	}}
	for i, cell := range l.Cells {
		l.Cells[i] = render.Text(cmp.Or(cell, blank))
	}
	for _, template := range templates(row) {
		l.Templates = append(l.Templates, render.Text(template))
	}
	return l
}

func idle(row *audit.Row) bool { return row.Writes == 0 && len(row.Commands) == 0 }

func templates(row *audit.Row) []string {
	if row.Rule == nil || len(row.Rule.Templates) == 0 {
		return []string{row.Name}
	}
	return row.Rule.Templates
}

func (r *Report) note(row *audit.Row) string {
	var notes []string
	if rule := row.Rule; rule != nil {
		if row.Name != templates(row)[0] {
			notes = append(notes, "rule "+row.Name)
		}
		if rule.Owner != "" {
			notes = append(notes, "owner "+rule.Owner)
		}
		if rule.Mode != "" && rule.Mode != r.Mode {
			notes = append(notes, rule.Mode+" mode")
		}
	}
	if len(row.DBs) > 1 || (len(row.DBs) == 1 && row.DBs[0] != 0) {
		notes = append(notes, "db "+strings.Trim(fmt.Sprint(row.DBs), "[]"))
	}
	if len(row.SampleKeys) > 0 {
		notes = append(notes, "such as "+strings.Join(row.SampleKeys, ", "))
	}
	return strings.Join(notes, "; ")
}

// typeOf is the types written, or the rule's where no write told one.
func typeOf(row *audit.Row) string {
	if len(row.Types) == 0 && row.Rule != nil {
		return row.Rule.Type
	}
	return strings.Join(mostFirst(row.Types), ", ")
}

func ttlsSeen(row *audit.Row) string {
	var seen []string
	ttls := row.TTLs
	if ttls.Max > 0 {
		seen = append(seen, span(roughly(ttls.Min.Duration()), roughly(ttls.Max.Duration())))
	}
	if ttls.Fields > 0 {
		seen = append(seen, "on fields")
	}
	switch {
	case len(seen) > 0 && ttls.Missing > 0:
		seen = append(seen, "none on "+render.Counted(ttls.Missing, "write"))
	case len(seen) == 0 && (ttls.Without > 0 || ttls.Missing > 0):
		seen = append(seen, "none")
	}
	if ttls.Persists > 0 {
		seen = append(seen, "persisted "+times(ttls.Persists))
	}
	return strings.Join(seen, ", ")
}

// bound is what the rule asks, then what the application does by itself.
func bound(row *audit.Row) string {
	words := "no rule"
	if row.Rule != nil {
		words = row.Rule.Bound
	}
	if trims := row.Trims; trims.Counted > 0 {
		words += "; app trims to "
		if trims.Approximate {
			words += "about "
		}
		words += span(render.Number(trims.Min), render.Number(trims.Max))
	}
	return words
}

func removedBy(row *audit.Row) string {
	var ways []string
	if row.TTLs.Max > 0 || row.TTLs.Fields > 0 {
		ways = append(ways, "expiry")
	}
	ways = append(ways, mostFirst(row.Removals)...)
	words := some(ways, namesInCell)
	if row.Writes == 0 && row.DeleteHits == 0 && row.DeleteMisses > 0 {
		return fmt.Sprintf("%s (0 of %s hit)", words, render.Number(row.DeleteMisses))
	}
	if words == "" && row.Writes > 0 {
		return "nothing seen"
	}
	return words
}
