package explain

import (
	"cmp"
	"io"
	"strings"

	"github.com/keybound/keybound/internal/render"
)

// Write prints the explanation.
func (e Explanation) Write(w io.Writer, format render.Format) error {
	if format == render.JSON {
		return render.WriteJSON(w, e)
	}
	rows := [][]string{{"mode", e.Mode}}
	for _, key := range e.Keys {
		rows = append(rows, []string{"key", key.Key}, []string{"rule", cmp.Or(key.Rule, "none matches")})
		if key.Mode != e.Mode {
			rows = append(rows, []string{"rule's mode", key.Mode})
		}
		for _, finding := range key.Findings {
			label := "finding"
			if !finding.Certain {
				label = "may find"
			}
			rows = append(rows, []string{label, string(finding.Severity) + " " + finding.Kind + ": " + finding.Fix})
		}
		for _, repair := range key.Repairs {
			if e.Reply == "" {
				rows = append(rows, []string{"repair", repair})
			}
		}
	}
	rows = append(rows, []string{"verdict", e.Verdict})
	if e.Reply != "" {
		rows = append(rows, []string{"reply", e.Reply}, []string{"Redis gets", "nothing"})
	}
	for _, command := range e.Sent {
		rows = append(rows, []string{"Redis gets", line(command)})
	}
	for _, command := range e.After {
		rows = append(rows, []string{"and after", line(command)})
	}
	if e.Note != "" {
		rows = append(rows, []string{"note", e.Note})
	}
	return format.Table(w, []string{"step", "detail"}, append([][]string{{"command", line(e.Command)}}, rows...))
}

// line writes a command as redis-cli reads one.
func line(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.ContainsAny(word, ` "'\`) {
			quoted[i] = `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
		}
	}
	return strings.Join(quoted, " ")
}
