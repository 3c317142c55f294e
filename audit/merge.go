package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keybound/keybound/policy"
)

const (
	// deadAfter is the number of deletes that must miss for a dead invalidation.
	deadAfter      = 20
	maxSampleKeys  = 3
	historyMinutes = 24 * 60
)

// Merge adds up the snapshots of different keybounds, or of different times, and
// changes none of them. What cannot be added comes from the latest, and of
// one Instance only the latest counts.
func Merge(snapshots ...*Snapshot) *Snapshot {
	latestFirst := slices.Clone(snapshots)
	slices.SortStableFunc(latestFirst, func(a, b *Snapshot) int { return b.At.Compare(a.At) })
	seen := map[string]bool{}
	return merge(slices.DeleteFunc(latestFirst, func(s *Snapshot) bool {
		twice := s.Instance != "" && seen[s.Instance]
		seen[s.Instance] = true
		return twice
	})...)
}

func merge(latestFirst ...*Snapshot) *Snapshot {
	sum := &Snapshot{Version: Version, Unchecked: Counts{}}
	var (
		findings []Finding
		rows     []Row
		history  []Minute
	)
	for i, s := range latestFirst {
		if i == 0 {
			sum.Since, sum.At, sum.Mode, sum.PolicyHash = s.Since, s.At, s.Mode, s.PolicyHash
			sum.Instance = s.Instance
		} else if s.Instance != sum.Instance {
			sum.Instance = ""
		}
		sum.Pending += s.Pending
		sum.Since = earlier(sum.Since, s.Since)
		sum.Commands += s.Commands
		sum.Unchecked.merge(s.Unchecked)
		sum.Folded += s.Folded
		// Two scans of one Redis count the same keys, so only one stands.
		if s.Scan != nil && (sum.Scan == nil || s.Scan.At.After(sum.Scan.At)) {
			sum.Scan = s.Scan
		}
		findings, rows, history = append(findings, s.Findings...), append(rows, s.Rows...), append(history, s.History...)
	}
	sum.Rows, sum.History = mergeRows(rows), mergeHistory(history)
	sum.Findings = mergeFindings(slices.DeleteFunc(findings, derived))
	sum.derive()
	Rank(sum.Findings)
	return sum
}

// derived reports whether the finding follows from the rest of its snapshot.
func derived(f Finding) bool {
	return f.Command == ScanCommand || f.Kind == policy.DeadInvalidation.String()
}

func (s *Snapshot) derive() {
	for i := range s.Rows {
		row := &s.Rows[i]
		if row.Writes > 0 || row.DeleteHits > 0 {
			row.DeadDeletes = nil
		} else if row.DeleteMisses >= deadAfter {
			s.Findings = append(s.Findings, row.DeadDeletes...)
		}
	}
	if s.Scan != nil {
		s.Findings = append(s.Findings, s.Scan.Findings...)
	}
}

func mergeFindings(findings []Finding) []Finding {
	merged := make([]Finding, 0, len(findings))
	places := make(map[FindingID]int, len(findings))
	for _, f := range findings {
		if place, ok := places[f.ID()]; ok {
			merged[place] = mergeFinding(merged[place], f)
		} else {
			places[f.ID()] = len(merged)
			merged = append(merged, f)
		}
	}
	return merged
}

func mergeFinding(later, other Finding) Finding {
	if other.LastSeen.After(later.LastSeen) {
		later, other = other, later
	}
	later.Count += other.Count
	later.Size = max(later.Size, other.Size)
	later.FirstSeen = earlier(later.FirstSeen, other.FirstSeen)
	later.SampleKeys = mergeSamples(later.SampleKeys, other.SampleKeys)
	// One key confirmed to have no TTL keeps an unmatched template at P1.
	if later.Kind == policy.Unmatched.String() && other.Severity < later.Severity {
		later.Severity, later.Fix = other.Severity, other.Fix
	}
	return later
}

func mergeRows(rows []Row) []Row {
	type rowID struct {
		name    string
		matched bool
	}
	var matched, unmatched []Row
	places := make(map[rowID]int, len(rows))
	for i := range rows {
		row, into := &rows[i], &unmatched
		if row.Rule != nil {
			into = &matched
		}
		id := rowID{row.Name, row.Rule != nil}
		place, ok := places[id]
		if !ok {
			place = len(*into)
			places[id] = place
			*into = append(*into, Row{Name: row.Name, Rule: row.Rule})
		}
		(*into)[place].merge(row)
	}
	slices.SortFunc(unmatched, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Writes, a.Writes), cmp.Compare(a.Name, b.Name))
	})
	return append(append(make([]Row, 0, len(places)), matched...), unmatched...)
}

func (r *Row) merge(other *Row) {
	r.DBs = append(r.DBs, other.DBs...)
	slices.Sort(r.DBs)
	r.DBs = slices.Compact(r.DBs)
	r.Writes += other.Writes
	r.Writers.merge(other.Writers)
	r.Types.merge(other.Types)
	r.Commands.merge(other.Commands)
	r.TTLs.merge(other.TTLs)
	r.Trims.merge(other.Trims)
	r.LargestSize, r.LargestBytes = max(r.LargestSize, other.LargestSize), max(r.LargestBytes, other.LargestBytes)
	r.Removals.merge(other.Removals)
	r.DeleteHits += other.DeleteHits
	r.DeleteMisses += other.DeleteMisses
	if len(other.DeadDeletes) > 0 {
		r.DeadDeletes = mergeFindings(append(r.DeadDeletes, other.DeadDeletes...))
	}
	r.Refusable.merge(other.Refusable)
	r.Unchecked += other.Unchecked
	r.SampleKeys = mergeSamples(r.SampleKeys, other.SampleKeys)
}

func (t *TTLs) merge(other TTLs) {
	t.With += other.With
	t.Without += other.Without
	t.Expires += other.Expires
	t.Persists += other.Persists
	t.Fields += other.Fields
	t.Missing += other.Missing
	if other.Max > 0 {
		t.span(other.Min)
		t.span(other.Max)
	}
}

func (t *TTLs) span(ttl Millis) {
	if t.Max == 0 || ttl < t.Min {
		t.Min = ttl
	}
	t.Max = max(t.Max, ttl)
}

func (t *Trims) merge(other Trims) {
	if other.Counted > 0 && (t.Counted == 0 || other.Min < t.Min) {
		t.Min = other.Min
	}
	t.Max = max(t.Max, other.Max)
	t.Counted += other.Counted
	t.Others += other.Others
	t.Approximate = t.Approximate || other.Approximate
}

func mergeHistory(minutes []Minute) []Minute {
	sums := map[int64]Minute{}
	for _, minute := range minutes {
		sum, ok := sums[minute.At.Unix()]
		if !ok {
			sum = Minute{At: minute.At, Violations: map[policy.Severity]uint64{}, Actions: Counts{}}
			sums[minute.At.Unix()] = sum
		}
		sum.Actions.merge(minute.Actions)
		for severity, n := range minute.Violations {
			sum.Violations[severity] += n
		}
	}
	merged := slices.AppendSeq(make([]Minute, 0, len(sums)), maps.Values(sums))
	slices.SortFunc(merged, func(a, b Minute) int { return a.At.Compare(b.At) })
	return merged[max(0, len(merged)-historyMinutes):]
}

func mergeSamples(keys, more []string) []string {
	keys = slices.Clip(keys)
	for _, key := range more {
		if len(keys) < maxSampleKeys && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
