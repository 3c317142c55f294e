package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/policy"
)

// The state is saved within saveNewAfter of a new finding, and within saveAfter of any other change.
const (
	saveNewAfter = 250 * time.Millisecond
	saveAfter    = 2 * time.Second
)

// restore takes over what an earlier process saved, cut down so that restarts
// under ever new client names do not grow the file without end.
func (a *Auditor) restore(saved *Snapshot) {
	if saved == nil {
		return
	}
	a.instance = cmp.Or(saved.Instance, a.instance)
	saved.Instance, saved.Pending = a.instance, 0
	slices.SortStableFunc(saved.Findings, func(x, y Finding) int { return y.LastSeen.Compare(x.LastSeen) })
	templates := 0
	saved.Rows = slices.DeleteFunc(saved.Rows, func(r Row) bool {
		if r.Rule == nil {
			templates++
			return templates > maxTemplates
		}
		return len(r.Commands) == 0
	})
	kept, perRow := 0, make(map[string]int, len(saved.Rows))
	for _, r := range saved.Rows {
		perRow[r.Name] = findingsPerRow
	}
	saved.Findings = slices.DeleteFunc(saved.Findings, func(f Finding) bool {
		if kept++; kept <= maxFindings {
			return false
		}
		perRow[f.Rule]--
		return perRow[f.Rule] < 0
	})
	a.matrix.usedBefore = map[string]bool{}
	for _, r := range saved.Rows {
		r.Writers.fold(maxClients)
		if r.Rule != nil && r.Writes+r.DeleteHits > 0 {
			a.matrix.usedBefore[r.Name] = true
		}
	}
	if !a.options.ShowKeys {
		saved.dropSamples()
	}
	a.restored = saved
}

// fold keeps the highest counts, and adds the rest up as Others.
func (c Counts) fold(keep int) {
	if len(c) <= keep {
		return
	}
	names := make([]string, 0, len(c))
	for name := range c {
		if name != Others {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(x, y string) int { return cmp.Or(cmp.Compare(c[y], c[x]), cmp.Compare(x, y)) })
	for _, name := range names[keep:] {
		c[Others] += c[name]
		delete(c, name)
	}
}

func (s *Snapshot) dropSamples() {
	lists := [][]Finding{s.Findings}
	if s.Scan != nil {
		lists = append(lists, s.Scan.Findings)
	}
	for i := range s.Rows {
		s.Rows[i].SampleKeys = nil
	}
	for _, findings := range lists {
		for i := range findings {
			findings[i].SampleKeys = nil
		}
	}
}

// progress changes whenever a snapshot would.
type progress struct {
	findings, pending int
	batches           uint64
	scan              *Scan
	policy            *policy.Policy
}

func (a *Auditor) progress() progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	return progress{len(a.book.entries), a.grace.table.count, a.judged.Load(), a.scan, a.policy}
}

func (a *Auditor) keepSaving(ctx context.Context) {
	var (
		saved           progress
		savedAt, warned time.Time
		pause           time.Duration
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = saveNewAfter
		now := a.progress()
		if now == saved || (now.findings == saved.findings && time.Since(savedAt) < saveAfter) {
			continue
		}
		savedAt = time.Now()
		err := a.save()
		// However large the state, saving takes a small share of a core.
		pause = max(pause, min(50*time.Since(savedAt), 5*saveAfter))
		if err == nil {
			saved = now
		} else if time.Since(warned) >= relogAfter {
			warned = time.Now()
			a.options.Log.Error("cannot save the state", zap.Error(err))
		}
	}
}

func (a *Auditor) save() error {
	err := a.options.State.Save(a.Snapshot())
	if err != nil {
		a.metrics.saveFailures.Inc()
	}
	return err
}
