package main

import (
	"fmt"
	"io"
	"math"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/keybound/keybound/internal/render"
)

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// describeSetting names what the figures depend on.
func (o *options) describeSetting() string {
	model := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := fs.CPUInfo(); len(cpus) > 0 {
			model = cpus[0].ModelName
		}
	}
	parts := []string{fmt.Sprintf("%d cores (%s)", runtime.NumCPU(), model), runtime.Version()}
	for _, program := range [][]string{
		{"Redis", o.Redis, "--version"}, {twemproxy, "nutcracker", "--version"},
		{haproxy, "haproxy", "-v"}, {"predixy", o.Predixy, "--version"},
	} {
		out, _ := exec.Command(program[1], program[2]).CombinedOutput()
		if version := versionNumber.Find(out); version != nil {
			parts = append(parts, fmt.Sprintf("%s %s", program[0], version))
		}
	}
	if len(o.ServeFlag) > 0 {
		parts = append(parts, "serve "+strings.Join(o.ServeFlag, " "))
	}
	return fmt.Sprintf("%s. Medians of %d rounds of %s.", strings.Join(parts, ", "), o.Rounds, o.Duration)
}

// writeSuite prints the figures, and below them the goals.
func writeSuite(w io.Writer, format render.Format, s suite, results []result) error {
	heading := "\n%s: %s\n"
	if format == render.Markdown {
		heading = "\n### %s: %s\n"
	}
	fmt.Fprintf(w, heading, s.name, s.about)

	var rows, goals [][]string
	for i, r := range results {
		rows = append(rows, labelled(r.cell, r.rows)...)
		var verdicts [][]string
		for _, g := range r.goals {
			verdicts = append(verdicts, g.row())
		}
		goals = append(goals, labelled(r.cell, verdicts)...)
		if i+1 < len(results) && slices.Equal(r.header, results[i+1].header) {
			continue
		}
		fmt.Fprintln(w)
		if err := format.Table(w, append([]string{"cell"}, r.header...), rows); err != nil {
			return err
		}
		rows = nil
	}
	if len(goals) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	return format.Table(w, []string{"cell", "goal", "limit", "measured", "result"}, goals)
}

// labelled adds a first column, with the cell's name on the first row.
func labelled(name string, rows [][]string) (out [][]string) {
	for _, row := range rows {
		out, name = append(out, append([]string{name}, row...)), ""
	}
	return out
}

func (g goal) row() []string {
	bound, verdict := "at least", "MISSED"
	if g.atMost {
		bound = "at most"
	}
	if g.met() {
		verdict = "met"
	}
	// A near miss must not be rounded to its limit.
	decimals := 2
	if math.Abs(g.value-g.limit) < 0.01 {
		decimals = 4
	}
	return []string{g.what, fmt.Sprintf("%s %g%s", bound, g.limit, g.unit), fmt.Sprintf("%.*f%s", decimals, g.value, g.unit), verdict}
}

// thousands writes 1234567.8 as 1,234,568.
func thousands(n float64) string {
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
