// Package check validates and lints policy files, and writes out what it finds.
package check

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// Result is what was found in one file. Only a valid file is linted.
type Result struct {
	File     string           `json:"file"`
	Valid    bool             `json:"valid"`
	Rules    int              `json:"rules"`
	Errors   []policy.Problem `json:"errors"`
	Warnings []policy.Problem `json:"warnings"`
}

// Results has a Result for each file that could be read.
type Results []Result

// Files checks every file that it can read. The error tells of the others.
func Files(paths []string, options policy.LintOptions) (Results, error) {
	results := Results{}
	var unreadable []error
	for _, path := range paths {
		result := Result{File: path, Errors: []policy.Problem{}, Warnings: []policy.Problem{}}
		loaded, err := policy.Load(path)
		if problems, invalid := errors.AsType[policy.Problems](err); invalid {
			result.Errors = problems
		} else if err != nil {
			unreadable = append(unreadable, err)
			continue
		} else {
			result.Valid, result.Rules = true, len(loaded.Rules)
			result.Warnings = append(result.Warnings, loaded.Lint(options)...)
		}
		results = append(results, result)
	}
	return results, errors.Join(unreadable...)
}

// Pass reports whether every file is valid and, if strict, has no warning.
func (r Results) Pass(strict bool) bool {
	return !slices.ContainsFunc(r, func(result Result) bool { return !result.Valid || strict && len(result.Warnings) > 0 })
}

// Write writes the results. The plain format has a compiler's lines, which
// editors can follow.
func (r Results) Write(w io.Writer, format render.Format) error {
	if format == render.JSON {
		return render.WriteJSON(w, map[string]Results{"files": r})
	}
	var out strings.Builder
	for _, result := range r {
		level, problems := "warning", result.Warnings
		if !result.Valid {
			level, problems = "error", result.Errors
		}
		summary := format.Escape(result.summary())
		if format != render.Markdown {
			for _, p := range problems {
				fmt.Fprintf(&out, "%s: %s: %s; %s\n", p.Place(), level, p.Message, p.Suggestion)
			}
			fmt.Fprintln(&out, summary)
			continue
		}
		fmt.Fprintf(&out, "%s\n\n", summary)
		if len(problems) > 0 {
			rows := make([][]string, len(problems))
			for i, p := range problems {
				rows[i] = []string{p.Place(), level, p.Message, p.Suggestion}
			}
			_ = format.Table(&out, []string{"Place", "Level", "Problem", "Suggestion"}, rows) // a Builder never fails
			fmt.Fprintln(&out)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (r Result) summary() string {
	switch {
	case !r.Valid:
		return fmt.Sprintf("%s: not valid, %s", r.File, count(len(r.Errors), "error"))
	case len(r.Warnings) > 0:
		return fmt.Sprintf("%s: ok, %s, %s", r.File, count(r.Rules, "rule"), count(len(r.Warnings), "warning"))
	}
	return fmt.Sprintf("%s: ok, %s", r.File, count(r.Rules, "rule"))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
