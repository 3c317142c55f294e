package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// suite answers one question. A file adds one by calling register from init.
type suite struct {
	name, about string
	// order places the suite in a run of all. onRequest leaves it out of one.
	order     int
	onRequest bool
	cells     []cell
}

// cell is one measurement, on servers of its own.
type cell struct {
	name string
	run  func(*lab) result
}

// result is what a cell measured. Neighbours with equal headers share a table.
type result struct {
	cell   string
	header []string
	rows   [][]string
	goals  []goal
	// figures are set by a comparison of proxies, and are what the chart draws.
	figures []figures
}

// goal holds a measured value against its limit.
type goal struct {
	what, unit   string
	value, limit float64
	atMost       bool
}

func atLeast(what string, value, limit float64, unit string) goal {
	return goal{what: what, unit: unit, value: value, limit: limit}
}

func atMost(what string, value, limit float64, unit string) goal {
	return goal{what: what, unit: unit, value: value, limit: limit, atMost: true}
}

func (g goal) met() bool {
	if g.atMost {
		return g.value <= g.limit
	}
	return g.value >= g.limit
}

var suites []suite

func register(s suite) {
	suites = append(suites, s)
	slices.SortStableFunc(suites, func(a, b suite) int { return cmp.Compare(a.order, b.order) })
}

func describeSuites() string {
	var text strings.Builder
	text.WriteString("Measures keybound beside Redis and other proxies. The suites:\n\n")
	for _, s := range suites {
		fmt.Fprintf(&text, "\t%-10s %s\n", s.name, s.about)
	}
	return text.String()
}

// choose returns the named suites, with only the cells that match.
func choose(names []string, pattern *regexp.Regexp) ([]suite, error) {
	var chosen []suite
	for _, name := range names {
		known := false
		for _, s := range suites {
			if name != s.name && (name != "all" || s.onRequest) {
				continue
			}
			known = true
			s.cells = slices.DeleteFunc(slices.Clone(s.cells), func(c cell) bool { return !pattern.MatchString(c.name) })
			if len(s.cells) > 0 {
				chosen = append(chosen, s)
			}
		}
		if !known {
			return nil, fmt.Errorf("no suite is named %q; --help lists them", name)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no cell matches %q; --list shows them", pattern)
	}
	return chosen, nil
}
