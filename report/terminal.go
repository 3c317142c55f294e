package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/keybound/keybound/internal/render"
)

const (
	// pipedWidth is the width of a file or a CI log.
	pipedWidth = 132
	leastWidth = 80
	// proseWidth keeps sentences readable in a wide terminal.
	proseWidth = 120
	// longestWord is the longest word that a column keeps whole.
	longestWord = 24
	indent      = "    "
	gap         = "  "
)

func widthOf(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return max(width, leastWidth)
		}
	}
	return pipedWidth
}

type terminal struct {
	out   *bufio.Writer
	width int
}

func (t terminal) heading(text string) { fmt.Fprintln(t.out, strings.ToUpper(text)) }

func (t terminal) paragraph(text string) {
	t.hanging("", text)
	fmt.Fprintln(t.out)
}

func (t terminal) list(items []string) {
	for _, item := range items {
		t.hanging("- ", item)
	}
	fmt.Fprintln(t.out)
}

func (t terminal) risk(r *Risk) {
	fmt.Fprintf(t.out, "%s  %s  %s%s\n", r.Severity, r.Kind, r.Rule, r.aside())
	for _, evidence := range r.Evidence {
		t.hanging(indent, evidence)
	}
	for _, fix := range r.Fixes {
		t.hanging(indent+"Fix: ", fix)
	}
	fmt.Fprintln(t.out)
}

// hanging wraps text under the end of its label. A long word stays whole, to be copied.
func (t terminal) hanging(label, text string) {
	for _, part := range wrap(render.Text(text), min(t.width, proseWidth)-len(label)) {
		fmt.Fprintln(t.out, label+part)
		label = strings.Repeat(" ", len(label))
	}
}

// matrix gives each template a line of its own above its cells, since the two
// side by side are wider than any terminal.
func (t terminal) matrix(lines []line) {
	header := make([]string, len(columns))
	for i, column := range columns {
		header[i] = strings.ToUpper(column)
	}
	widths := fit(header, lines, t.width-2*len(indent)-len(gap)*(len(columns)-1))
	if widths != nil {
		fmt.Fprintln(t.out, indent+"TEMPLATE")
		t.cells(header, widths)
	}
	for _, l := range lines {
		fmt.Fprintf(t.out, "%-*s%s%s\n", len(indent), render.Text(string(l.Risk)), strings.Join(l.Templates, "\n"+indent), bracketed(l.Note))
		if widths != nil {
			t.cells(l.Cells, widths)
		} else {
			t.cells([]string{labelled(l.Cells)}, []int{t.width - 2*len(indent)})
		}
	}
	fmt.Fprintln(t.out)
}

func (t terminal) cells(cells []string, widths []int) {
	wrapped, height := make([][]string, len(cells)), 0
	for i, cell := range cells {
		for _, part := range wrap(cell, widths[i]) {
			for piece := range slices.Chunk([]rune(part), widths[i]) {
				wrapped[i] = append(wrapped[i], string(piece))
			}
		}
		height = max(height, len(wrapped[i]))
	}
	for y := range height {
		var text strings.Builder
		for i, parts := range wrapped {
			part := ""
			if y < len(parts) {
				part = parts[y]
			}
			fmt.Fprintf(&text, "%-*s%s", widths[i], part, gap)
		}
		fmt.Fprintln(t.out, strings.TrimRight(indent+indent+text.String(), " "))
	}
}

// labelled runs the cells together, for a terminal too narrow for columns.
func labelled(cells []string) string {
	var parts []string
	for i, cell := range cells {
		if cell != blank {
			parts = append(parts, columns[i]+": "+cell+".")
		}
	}
	return strings.Join(parts, " ")
}

// fit narrows the widest columns until all fit. It returns nil if that would break words.
func fit(header []string, lines []line, room int) []int {
	widths, least := make([]int, len(header)), make([]int, len(header))
	for _, l := range append([]line{{Cells: header}}, lines...) {
		for i, cell := range l.Cells {
			widths[i] = min(room, max(widths[i], utf8.RuneCountInString(cell)))
			for word := range strings.FieldsSeq(cell) {
				least[i] = min(longestWord, max(least[i], utf8.RuneCountInString(word)))
			}
		}
	}
	excess := -room
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i, width := range widths {
			if width > least[i] && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return nil
		}
		widths[widest]--
	}
	return widths
}

// wrap breaks text at spaces.
func wrap(text string, width int) []string {
	var lines []string
	start, end, length := 0, 0, -1
	for word := range strings.SplitSeq(text, " ") {
		runes := utf8.RuneCountInString(word)
		if length > 0 && length+1+runes > width {
			lines = append(lines, text[start:end-1])
			start, length = end, -1
		}
		end, length = end+len(word)+1, length+1+runes
	}
	return append(lines, text[start:])
}
