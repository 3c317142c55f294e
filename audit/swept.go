package audit

import (
	"slices"
	"time"

	"github.com/keybound/keybound/internal/render"
)

// scanClient is the Client of what a scan or sweep found.
const scanClient = "keybound"

// Swept takes a complete scan or sweep, whose findings replace the last one's.
func (a *Auditor) Swept(scan Scan, took time.Duration) {
	if scan.At.IsZero() {
		scan.At = time.Now()
	}
	scan.At = scan.At.UTC()
	scan.Usage, scan.Findings = slices.Clone(scan.Usage), slices.Clone(scan.Findings)
	for i := range scan.Usage {
		scan.Usage[i].Name = render.Text(scan.Usage[i].Name)
	}
	for i := range scan.Findings {
		f := &scan.Findings[i]
		f.Rule, f.Fix, f.SampleKeys = render.Text(f.Rule), render.Text(f.Fix), texts(f.SampleKeys)
		f.Command, f.Client, f.FirstSeen, f.LastSeen = ScanCommand, scanClient, scan.At, scan.At
		if !a.options.ShowKeys {
			f.SampleKeys = nil
		}
	}
	scan.Findings = mergeFindings(scan.Findings)
	Rank(scan.Findings)

	firstSeen := map[FindingID]time.Time{}
	if last := a.Snapshot().Scan; last != nil {
		for _, f := range last.Findings {
			firstSeen[f.ID()] = f.FirstSeen
		}
	}
	var lines []logLine
	for i := range scan.Findings {
		f := &scan.Findings[i]
		if first, ok := firstSeen[f.ID()]; ok {
			f.FirstSeen = first
		} else if len(lines) < lineBurst {
			lines = append(lines, findingLine(f))
		}
	}
	a.mu.Lock()
	a.scan = &scan
	a.mu.Unlock()
	a.metrics.swept(&scan, took)
	a.write(lines)
}

// SweepFailed counts a scan or sweep that did not finish.
func (a *Auditor) SweepFailed() { a.metrics.sweeps.WithLabelValues(failure).Inc() }
