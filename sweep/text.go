package sweep

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

const (
	blank = "-"
	// shownRows is the most unmatched templates that text shows. JSON has all.
	shownRows = 40
)

// Write prints the report. In text, a sweep leaves out what the keys hold.
func (r *Report) Write(w io.Writer, format render.Format) error {
	if format == render.JSON {
		return render.WriteJSON(w, r)
	}
	p := page{bufio.NewWriter(w), format}
	p.paragraph(r.headline())
	if r.Mode == Scan {
		p.usage("Rules", "rule", slices.DeleteFunc(slices.Clone(r.Rules), func(u Usage) bool { return u.Keys == 0 }))
		p.usage("Unmatched keys", "template", r.Unmatched[:min(len(r.Unmatched), shownRows)])
		p.more(len(r.Unmatched) - shownRows)
	}
	p.changes(r)
	p.notes("Left alone", r.Spared)
	p.findings(r.Findings)
	p.notes("Unchecked", r.Unchecked)
	fmt.Fprintln(p.out, format.Escape(r.verdict()))
	return p.out.Flush()
}

func (r *Report) headline() string {
	text := render.Counted(r.Keys, "key")
	if r.Match != "" {
		text += " matching " + r.Match
	}
	if r.Sampled {
		text = "a sample of " + text
	}
	if r.Bytes > 0 {
		text += " (" + render.Size(r.Bytes) + ")"
	}
	text = fmt.Sprintf("Went through %s in %s.", text, roughly(r.Took))
	if !r.Complete {
		text += " Stopped early: the counts are incomplete."
	}
	return text
}

func (r *Report) verdict() string {
	var open, repaired, repairable int
	for _, finding := range r.Findings {
		switch {
		case finding.Action == audit.Repaired:
			repaired++
		case finding.Severity != policy.P3:
			if open++; finding.Would == audit.Repaired {
				repairable++
			}
		}
	}
	text := render.Counted(open, "finding")
	switch {
	case open == 0 && (len(r.Unchecked) > 0 || r.Sampled || !r.Complete):
		text = "No findings in what was checked"
	case open == 0:
		text = "No findings"
	}
	if repaired > 0 {
		text += fmt.Sprintf(" left; %s repaired", render.Number(repaired))
	}
	switch {
	case r.Mode == Scan && repairable > 0:
		return fmt.Sprintf("%s; keybound sweep can repair %s.", text, render.Number(repairable))
	case r.Mode == DryRun && len(r.Changes) > 0:
		return text + ". This was a dry run: --apply makes the changes."
	case r.Mode == DryRun && r.Complete:
		return text + ". Nothing to change."
	case r.Mode == Apply && len(r.Changes) == 0 && r.Complete:
		return text + ". Nothing was changed."
	}
	return text + "."
}

// page sets sections in a format. The first error of a write shows at Flush.
type page struct {
	out    *bufio.Writer
	format render.Format
}

func (p page) paragraph(text string) { fmt.Fprintf(p.out, "%s\n\n", p.format.Escape(text)) }

func (p page) more(hidden int) {
	if hidden > 0 {
		p.paragraph(fmt.Sprintf("And %s more, which --format json lists.", render.Number(hidden)))
	}
}

// table leaves out the columns in which no row has anything to say.
func (p page) table(title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	for column := len(header) - 1; column >= 0; column-- {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] != blank }) {
			header = slices.Delete(header, column, column+1)
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	if p.format == render.Markdown {
		fmt.Fprintf(p.out, "## %s\n\n", title)
	} else {
		fmt.Fprintf(p.out, "%s:\n", title)
	}
	_ = p.format.Table(p.out, header, rows)
	fmt.Fprintln(p.out)
}

func (p page) usage(title, subject string, all []Usage) {
	var rows [][]string
	for _, u := range all {
		var largest []string
		if u.LargestSize > 0 {
			largest = append(largest, render.Counted(u.LargestSize, "element"))
		}
		if u.LargestBytes > 0 {
			largest = append(largest, render.Size(u.LargestBytes))
		}
		memory, ttls := blank, blank
		if u.Bytes > 0 {
			memory = render.Size(u.Bytes)
		}
		if u.TTLs.Max > 0 {
			ttls = strings.Join(slices.Compact([]string{roughly(u.TTLs.Min), roughly(u.TTLs.Max)}), " to ")
		}
		rows = append(rows, []string{
			u.Rule, listed(slices.Sorted(maps.Keys(u.Types))), render.Number(u.Keys), memory, listed(largest),
			count(u.TTLs.None), ttls, listed(u.SampleKeys),
		})
	}
	p.table(title, []string{subject, "type", "keys", "memory", "largest", "no TTL", "TTL left", "sample keys"}, rows)
}

func (p page) changes(r *Report) {
	var rows [][]string
	for _, c := range r.Changes {
		rows = append(rows, []string{c.Rule, string(c.Action), render.Number(c.Keys), count(c.Elements), listed(c.SampleKeys)})
	}
	title := "Changed"
	if r.Mode != Apply {
		title = "Would change"
	}
	p.table(title, []string{"rule", "action", "keys", "elements dropped", "sample keys"}, rows)
}

func (p page) notes(title string, notes []Note) {
	var rows [][]string
	for _, n := range notes {
		rows = append(rows, []string{listed([]string{n.Rule}), count(n.Keys), count(n.Elements), n.Reason})
	}
	p.table(title, []string{"rule", "keys", "elements", "why"}, rows)
}

// findings gives each fix once, below the table: beside it, no terminal is wide enough.
func (p page) findings(findings []audit.Finding) {
	var rows [][]string
	var fixes []string
	unmatched := 0
	for _, f := range findings {
		fix := fmt.Sprintf("%s under %s - %s.", f.Kind, f.Rule, f.Fix)
		if f.Kind == policy.Unmatched.String() {
			fix = fmt.Sprintf("%s - %s. keybound learn drafts rules.", f.Kind, f.Fix)
			if unmatched++; unmatched > shownRows {
				continue
			}
		}
		outcome := blank
		if f.Action == audit.Repaired {
			outcome = "repaired"
		} else if f.Would == audit.Repaired {
			outcome = "can repair"
		}
		rows = append(rows, []string{string(f.Severity), f.Kind, f.Rule, render.Number(f.Count), outcome, listed(f.SampleKeys)})
		if f.Severity != policy.P3 && !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	p.table("Findings", []string{"severity", "kind", "rule", "keys", "sweep", "sample keys"}, rows)
	p.more(unmatched - shownRows)
	for _, fix := range fixes {
		fmt.Fprintf(p.out, "- %s\n", p.format.Escape(fix))
	}
	if len(fixes) > 0 {
		fmt.Fprintln(p.out)
	}
}

func count(n int64) string {
	if n == 0 {
		return blank
	}
	return render.Number(n)
}

func listed(items []string) string {
	if text := strings.Join(items, ", "); text != "" {
		return text
	}
	return blank
}

// roughly rounds a time that is running down anyway.
func roughly(millis audit.Millis) string {
	d := max(millis.Duration(), time.Millisecond)
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if d >= 24*unit {
			return policy.FormatDuration(d.Round(unit).Truncate(unit))
		}
	}
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	return policy.FormatDuration(d)
}
