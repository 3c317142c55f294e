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

// inheritEvery is how often a process looks for the state that another has left.
const inheritEvery = time.Second

// restore takes over what an earlier process saved.
func (a *Auditor) restore(saved *Snapshot) {
	if saved != nil {
		a.takeOver(saved, cmp.Or(saved.Instance, a.instance))
	}
}

// inherit takes over what a process that ran beside this one has left.
func (a *Auditor) inherit() error {
	left, instance, err := a.options.State.inherit(a.instance)
	if left != nil {
		a.takeOver(left, instance)
	}
	return err
}

func (a *Auditor) takeOver(saved *Snapshot, instance string) {
	if !a.options.ShowKeys {
		saved.dropSamples()
	}
	if a.restored != nil {
		saved = merge(saved, a.restored)
	}
	saved.Instance, saved.Pending = instance, 0
	saved.cutDown()

	a.mu.Lock()
	defer a.mu.Unlock()
	a.instance, a.restored = instance, saved
	a.matrix.usedBefore = map[string]bool{}
	for _, r := range saved.Rows {
		if r.Rule != nil && r.Writes+r.DeleteHits > 0 {
			a.matrix.usedBefore[r.Name] = true
		}
	}
	for _, r := range a.matrix.rules {
		r.usedBefore = a.matrix.usedBefore[r.name]
	}
}

// cutDown keeps restarts under ever new client names from growing the file without end.
func (s *Snapshot) cutDown() {
	slices.SortStableFunc(s.Findings, func(x, y Finding) int { return y.LastSeen.Compare(x.LastSeen) })
	templates := 0
	s.Rows = slices.DeleteFunc(s.Rows, func(r Row) bool {
		if r.Rule == nil {
			templates++
			return templates > maxTemplates
		}
		return len(r.Commands) == 0
	})
	kept, perRow := 0, make(map[string]int, len(s.Rows))
	for _, r := range s.Rows {
		perRow[r.Name] = findingsPerRow
	}
	s.Findings = slices.DeleteFunc(s.Findings, func(f Finding) bool {
		if kept++; kept <= maxFindings {
			return false
		}
		perRow[f.Rule]--
		return perRow[f.Rule] < 0
	})
	for _, r := range s.Rows {
		r.Writers.fold(maxClients)
	}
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
		saved                   progress
		savedAt, looked, warned time.Time
		pause                   time.Duration
	)
	warn := func(message string, err error) {
		if err != nil && time.Since(warned) >= relogAfter {
			warned = time.Now()
			a.options.Log.Error(message, zap.Error(err))
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = saveNewAfter
		now := a.progress()
		if time.Since(looked) >= inheritEvery {
			looked = time.Now()
			warn("cannot take over another keybound's state", a.inherit())
		}
		due := now != saved && (now.findings != saved.findings || time.Since(savedAt) >= saveAfter)
		if !due && !a.options.State.merging() {
			continue
		}
		savedAt = time.Now()
		err := a.save()
		// However large the state, saving takes a small share of a core.
		pause = max(pause, min(50*time.Since(savedAt), 5*saveAfter))
		if warn("cannot save the state", err); err == nil {
			saved = now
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
