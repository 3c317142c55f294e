package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

type summary struct {
	Risks            map[string]uint64
	Unchecked        uint64
	Watched, Traffic string
	BlindSpots       []string
}

// Summary counts over the whole keyspace, whatever the filter.
func (p *page) Summary() summary {
	s := summary{
		Risks: map[string]uint64{"P1": 0, "P2": 0, "P3": 0}, Unchecked: p.unchecked(), BlindSpots: p.blindSpots(),
		Watched: roughly(max(p.At.Sub(p.Since), time.Second)), Traffic: render.Counted(p.Commands, "command"),
	}
	for _, risk := range p.Risks {
		s.Risks[string(risk.Severity)]++
	}
	return s
}

type riskPanel struct {
	Risks    []Risk
	Pager    *pager
	AllClear string
}

// RiskPanel is a page of the risks that the filter shows.
func (p *page) RiskPanel() riskPanel {
	shown := slices.DeleteFunc(slices.Clone(p.Risks), func(r Risk) bool {
		return !p.shows(r.Rule, r.Kind, r.Owner, string(r.Severity)) && !p.shows(r.Evidence...)
	})
	panel := riskPanel{AllClear: p.allClear()}
	panel.Risks, panel.Pager = paged(p, "risks", shown, risksOnPage)
	return panel
}

type matrixPanel struct {
	Columns []string
	Lines   []line
	Orders  []choice
	Pager   *pager
	Total   string
}

// MatrixPanel is a page of the rows that the filter shows.
func (p *page) MatrixPanel() matrixPanel {
	worst, risky := p.worstByRow(), map[string]bool{}
	for _, f := range p.Findings {
		risky[f.Rule] = risky[f.Rule] || p.shows(f.Kind, string(f.Severity))
	}
	var shown []*audit.Row
	for i := range p.Rows {
		row := &p.Rows[i]
		if p.shows(row.Name) || risky[row.Name] || p.shows(templates(row)...) || (row.Rule != nil && p.shows(row.Rule.Owner)) ||
			p.shows(slices.Collect(maps.Keys(row.Writers))...) || p.shows(slices.Collect(maps.Keys(row.Commands))...) {
			shown = append(shown, row)
		}
	}
	orders, order := p.choose("order", "risk", "risk", "writes", "policy")
	const noRisk policy.Severity = "none" // sorts after P3
	switch orders[order].Label {
	case "risk":
		slices.SortStableFunc(shown, func(a, b *audit.Row) int {
			return cmp.Or(cmp.Compare(cmp.Or(worst[idOfRow(a)], noRisk), cmp.Or(worst[idOfRow(b)], noRisk)), trueFirst(!idle(a), !idle(b)))
		})
	case "writes":
		slices.SortStableFunc(shown, func(a, b *audit.Row) int { return cmp.Compare(b.Writes, a.Writes) })
	}
	panel := matrixPanel{Columns: columns, Orders: orders, Total: render.Counted(len(shown), "row")}
	shown, panel.Pager = paged(p, "rows", shown, rowsOnPage)
	for _, row := range shown {
		panel.Lines = append(panel.Lines, p.line(row, worst[idOfRow(row)]))
	}
	return panel
}

type enforcePanel struct {
	// Refused is the whole count in words, whatever the filter; it is empty for none.
	Refused string
	// Past says that every refusal is over a day old.
	Past     bool
	Refusals []refusal
	Pager    *pager
	Repairs  []string
	HasRules bool
}

// EnforcePanel tells an operator whether it is time to switch to enforce mode.
func (p *page) EnforcePanel() enforcePanel {
	panel := enforcePanel{
		Past: true, Repairs: p.repairs(),
		HasRules: slices.ContainsFunc(p.Rows, func(row audit.Row) bool { return row.Rule != nil }),
	}
	all, total := p.refusals(), uint64(0)
	for _, r := range all {
		total += r.Count
		panel.Past = panel.Past && !r.LastSeen.IsZero() && p.At.Sub(r.LastSeen) > 24*time.Hour
	}
	if total > 0 {
		panel.Refused = render.Counted(total, "command")
	}
	shown := slices.DeleteFunc(all, func(r refusal) bool { return !p.shows(r.Rule, r.Kind) })
	panel.Refusals, panel.Pager = paged(p, "refusals", shown, refusalsOnPage)
	return panel
}

type memoryPanel struct {
	Total  string
	Usages []usage
	Pager  *pager
}

type usage struct {
	Name, Keys, Size string
	// Percent is the share of the largest usage.
	Percent float64
}

// MemoryPanel ranks the last scan's templates by size, or by keys if Redis told no sizes.
func (p *page) MemoryPanel() *memoryPanel {
	if p.Scan == nil {
		return nil
	}
	var total, largest audit.Usage
	var shown []audit.Usage
	for _, u := range p.Scan.Usage {
		total.Keys, total.Bytes = total.Keys+u.Keys, total.Bytes+u.Bytes
		largest.Keys, largest.Bytes = max(largest.Keys, u.Keys), max(largest.Bytes, u.Bytes)
		if u.Keys > 0 && p.shows(u.Name) {
			shown = append(shown, u)
		}
	}
	slices.SortStableFunc(shown, func(a, b audit.Usage) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Keys, a.Keys))
	})
	panel := &memoryPanel{Total: render.Counted(total.Keys, "key")}
	if total.Bytes > 0 {
		panel.Total = render.Size(total.Bytes) + " in " + panel.Total
	}
	shown, panel.Pager = paged(p, "memory", shown, usagesOnPage)
	for _, u := range shown {
		bar := usage{Name: render.Text(u.Name), Keys: render.Counted(u.Keys, "key"), Percent: 100 * float64(u.Keys) / float64(largest.Keys)}
		if total.Bytes > 0 {
			bar.Size, bar.Percent = render.Size(u.Bytes), 100*float64(u.Bytes)/float64(largest.Bytes)
		}
		panel.Usages = append(panel.Usages, bar)
	}
	return panel
}
