// Package render writes results as tables, JSON or Markdown, keeping keys and
// client names as text in each.
package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// Format is a value of --format.
type Format string

// The formats.
const (
	Plain    Format = "table"
	JSON     Format = "json"
	Markdown Format = "markdown"
)

// Text spells out what a terminal or a log would act on: control characters,
// invisible ones, and bytes that are not UTF-8. It leaves its own output as it is.
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if (r == utf8.RuneError && size == 1) || !strconv.IsPrint(r) {
			for i := range size {
				fmt.Fprintf(&out, `\x%02x`, s[i])
			}
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "#", `\#`,
)

// Escape makes s literal text in the format.
func (f Format) Escape(s string) string {
	if f == Markdown {
		return markdownEscapes.Replace(Text(s))
	}
	return Text(s)
}

// Table writes the rows under a header, escaping every cell.
func (f Format) Table(w io.Writer, header []string, rows [][]string) error {
	if f == Markdown {
		var out strings.Builder
		out.WriteString("| " + f.join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n")
		for _, row := range rows {
			out.WriteString("| " + f.join(row, " | ") + " |\n")
		}
		_, err := io.WriteString(w, out.String())
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(f.join(header, "\t")))
	for _, row := range rows {
		fmt.Fprintln(table, f.join(row, "\t"))
	}
	return table.Flush()
}

func (f Format) join(cells []string, separator string) string {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = f.Escape(cell)
	}
	return strings.Join(escaped, separator)
}

// WriteJSON writes an indented JSON document.
func WriteJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}
