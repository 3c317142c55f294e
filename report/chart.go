package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

const mostBars = 60

// chart is drawn in a box that is Width bars wide and 100 high.
type chart struct {
	Width  int
	Ranges []choice
	// Covers and Half are the time from the left edge, and from the middle, to now.
	Covers, Half, Step string
	Total, Top         uint64
	Bars               []bar
}

type bar struct {
	X     int
	Title string
	Parts []barPart
}

type barPart struct {
	Severity  policy.Severity
	Y, Height float64
}

// Chart draws the violations over time, stacked by severity.
func (p *page) Chart() chart {
	usual := "1h"
	if p.At.Sub(p.Since) < 30*time.Minute {
		usual = "30m"
	}
	ranges, current := p.choose("range", usual, "30m", "1h", "6h", "24h")
	covers := []time.Duration{30 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour}[current]
	step := max(covers/mostBars, time.Minute)
	c := chart{Width: int(covers / step), Ranges: ranges, Covers: roughly(covers), Half: roughly(covers / 2), Step: roughly(step)}

	// Bars start on multiples of the step, so that a refresh does not reshape them.
	start := p.At.Truncate(step).Add(step - covers)
	counts := make([][3]uint64, c.Width)
	var highest uint64
	for _, minute := range p.History {
		x := int(minute.At.Sub(start) / step)
		if minute.At.Before(start) || x >= c.Width {
			continue
		}
		for i, severity := range severities {
			counts[x][i] += minute.Violations[severity]
			c.Total += minute.Violations[severity]
		}
		highest = max(highest, counts[x][0]+counts[x][1]+counts[x][2])
	}
	c.Top = roundUp(highest)
	for x, stack := range counts {
		b, y := bar{X: x}, 100.0
		var amounts []string
		for i, n := range stack {
			if n > 0 {
				// A single violation stays visible beside a flood.
				height := max(1.5, 100*float64(n)/float64(c.Top))
				y -= height
				b.Parts = append(b.Parts, barPart{severities[i], y, height})
				amounts = append(amounts, fmt.Sprintf("%s %s", render.Number(n), severities[i]))
			}
		}
		if len(amounts) > 0 {
			b.Title = start.Add(time.Duration(x)*step).UTC().Format("15:04 UTC: ") + strings.Join(amounts, ", ")
			c.Bars = append(c.Bars, b)
		}
	}
	return c
}

// Middle is the count at half the chart's height.
func (c chart) Middle() uint64 { return c.Top / 2 }

// roundUp returns a round, even number that is at least n.
func roundUp(n uint64) uint64 {
	unit := uint64(2)
	for n/unit >= 20 {
		unit *= 10
	}
	return max(1, (n+unit-1)/unit) * unit
}
