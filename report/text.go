package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
)

// layout sets the parts of a report in a terminal or in Markdown, and escapes them.
type layout interface {
	heading(text string)
	paragraph(text string)
	list(items []string)
	matrix(lines []line)
	risk(risk *Risk)
}

// lay writes what parts sets out.
func lay(w io.Writer, format render.Format, parts func(layout)) error {
	out := bufio.NewWriter(w)
	if format == render.Markdown {
		parts(markdown{out})
	} else {
		parts(terminal{out, widthOf(w)})
	}
	return out.Flush()
}

// Write writes the matrix, the risks, and what went unchecked.
func (r *Report) Write(w io.Writer, format render.Format) error {
	if format == render.JSON {
		return render.WriteJSON(w, r)
	}
	return lay(w, format, func(page layout) {
		page.heading("Keyspace")
		page.paragraph(fmt.Sprintf("%s, in %s mode.", r.coverage(), r.Mode))
		if len(r.Rows) > 0 {
			page.matrix(r.lines())
		} else {
			page.paragraph("No rules, and no writes seen.")
		}
		page.heading("Risks")
		layRisks(page, r.Risks, r.allClear())
		if refusals := r.refusals(); len(refusals) > 0 {
			page.heading("Refusals in enforce mode")
			items := make([]string, len(refusals))
			for i, refusal := range refusals {
				items[i] = fmt.Sprintf("%s under %s, as %s.", render.Counted(refusal.Count, "command"), refusal.Rule, refusal.Kind)
			}
			page.list(items)
		}
		if spots := r.blindSpots(); len(spots) > 0 {
			page.heading("Unchecked")
			page.list(spots)
		}
		if r.Gate != nil {
			page.paragraph(r.GateLine())
		}
	})
}

// WriteFindings writes findings alone, ranked, each with its fix.
func WriteFindings(w io.Writer, format render.Format, findings []audit.Finding) error {
	if format == render.JSON {
		return render.WriteJSON(w, map[string][]audit.Finding{"findings": append([]audit.Finding{}, findings...)})
	}
	return lay(w, format, func(page layout) { layRisks(page, risks(findings, nil, nil), "No findings.") })
}

func layRisks(page layout, risks []Risk, none string) {
	if len(risks) == 0 {
		page.paragraph(none)
	}
	for i := range risks {
		page.risk(&risks[i])
	}
}

// aside is what follows the rule's name in a risk's heading.
func (r *Risk) aside() string {
	var notes []string
	if r.Owner != "" {
		notes = append(notes, "owner "+r.Owner)
	}
	if r.Accepted {
		notes = append(notes, "in the baseline")
	}
	return bracketed(strings.Join(notes, "; "))
}

func bracketed(note string) string {
	if note == "" {
		return ""
	}
	return " (" + note + ")"
}

type markdown struct{ out *bufio.Writer }

func (m markdown) heading(text string) { fmt.Fprintf(m.out, "## %s\n\n", text) }

func (m markdown) paragraph(text string) { fmt.Fprintf(m.out, "%s\n\n", render.Markdown.Escape(text)) }

func (m markdown) list(items []string) {
	for _, item := range items {
		fmt.Fprintf(m.out, "- %s\n", render.Markdown.Escape(item))
	}
	fmt.Fprintln(m.out)
}

func (m markdown) matrix(lines []line) {
	rows := make([][]string, len(lines))
	for i, l := range lines {
		rows[i] = append([]string{strings.Join(l.Templates, ", ") + bracketed(l.Note), cmp.Or(string(l.Risk), blank)}, l.Cells...)
	}
	_ = render.Markdown.Table(m.out, slices.Concat([]string{"Template", "Risk"}, columns), rows) // Flush tells of a failure
	fmt.Fprintln(m.out)
}

func (m markdown) risk(r *Risk) {
	escape := render.Markdown.Escape
	fmt.Fprintf(m.out, "### %s %s: %s%s\n\n", escape(string(r.Severity)), escape(r.Kind), render.Markdown.Code(r.Rule), escape(r.aside()))
	m.list(r.Evidence)
	for _, fix := range r.Fixes {
		fmt.Fprintf(m.out, "**Fix:** %s\n\n", escape(fix))
	}
}
