package main

import (
	"bytes"
	"fmt"
	"html"
	"strings"
)

const (
	chartWidth = 860
	barRow     = 22
	barWidth   = 230
)

const chartStyle = `<style>
text{font:13px system-ui,sans-serif;fill:#1f2328;dominant-baseline:middle}
.title{font-weight:600}.note{fill:#59636e}.page{fill:#fff}.other{fill:#9aa4af}.ours{fill:#0969da}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.note{fill:#9198a1}.page{fill:#0d1117}.other{fill:#59636e}.ours{fill:#4493f8}}
</style>`

var chartPanels = []struct {
	x       int
	title   string
	measure measure
	label   func(float64) string
}{
	{190, "requests a second (more is better)", throughput, thousands},
	{530, "proxy CPU for each request (less is better)", proxyCPU, func(v float64) string { return fmt.Sprintf("%.2f µs", v) }},
}

// chart draws each comparison as two panels of bars that start at zero.
func chart(results []result) []byte {
	var body bytes.Buffer
	text := func(x, y int, class, s string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, y, class, html.EscapeString(s))
	}
	y := barRow
	for _, r := range results {
		if len(r.figures) == 0 {
			continue
		}
		text(16, y, "title", r.cell)
		for i, f := range r.figures {
			text(16, y+(i+1)*barRow, "", f.name)
		}
		for _, panel := range chartPanels {
			text(panel.x, y, "note", panel.title)
			var longest float64
			for _, f := range r.figures {
				longest = max(longest, panel.measure.of(f))
			}
			for i, f := range r.figures {
				value, middle, class := panel.measure.of(f), y+(i+1)*barRow, "other"
				if value == 0 {
					continue
				}
				if strings.HasPrefix(f.name, "keybound") {
					class = "ours"
				}
				width := int(value / longest * barWidth)
				fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="14" rx="2" class="%s"/>`+"\n", panel.x, middle-8, width, class)
				text(panel.x+width+6, middle, "", panel.label(value))
			}
		}
		y += (len(r.figures) + 2) * barRow
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Throughput and CPU of keybound and its peers</title>
%[3]s
<rect width="100%%" height="100%%" class="page"/>
%[4]s</svg>
`, chartWidth, y-barRow, chartStyle, &body)
}
