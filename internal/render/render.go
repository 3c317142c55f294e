// Package render writes results as tables, JSON or Markdown, keeping keys and
// client names as text in each.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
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
	if !strings.ContainsFunc(s, beyondASCIIText) {
		return s
	}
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

func beyondASCIIText(r rune) bool { return r < ' ' || r > '~' }

// Escape makes s literal text in the format. In Markdown, each word that could
// be more than text becomes a code span.
func (f Format) Escape(s string) string {
	if f == Markdown {
		return blockStart.ReplaceAllString(markdownWords(Text(s)), `$1\$2$3`)
	}
	return Text(s)
}

// Code is Escape for a key, a template or a name that stands in a sentence. In
// Markdown the whole of it is set as code.
func (f Format) Code(s string) string {
	if f == Markdown {
		return codeSpans(Text(s))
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
		if escaped[i] = Text(cell); f == Markdown {
			escaped[i] = markdownWords(escaped[i])
		}
	}
	return strings.Join(escaped, separator)
}

// WriteJSON writes an indented JSON document. What a terminal would act on is
// written as an escape, which a JSON reader undoes.
func WriteJSON[T any](w io.Writer, document T) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	out := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if !beyondASCIIText(r) || r == '\n' || strconv.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := w.Write(out)
	return err
}
