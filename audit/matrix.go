package audit

import (
	"math/bits"
	"slices"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/infer"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// matrix counts the traffic by rule, command and client.
type matrix struct {
	showKeys bool
	// commands is indexed by Spec.ID.
	commands   []uint64
	unchecked  Counts
	turnedAway uint64
	folded     uint64

	// rules outlives reloads, by name. byIndex caches it for the policy indexed.
	rules      map[string]*row
	indexed    *policy.Policy
	byIndex    []*row
	unmatched  unmatched
	denied     *row
	usedBefore map[string]bool
	rowCount   uint32

	sources
}

// row is the live form of a Row.
type row struct {
	id uint32
	// rule is nil for an unmatched template.
	rule  *policy.Rule
	meter *meter
	// latest is the source of the row's last event, and latestDB its database plus one.
	latest   *source
	latestDB int
	// inferred marks the row of a group of unmatched keys.
	inferred bool
	group    infer.Group

	ttls                      TTLs
	writes, hits, misses      uint64
	largestSize, largestBytes int64
	// types is indexed by command.Type.
	types [command.TypeCount]uint64
	trims Trims
	// slack is how far past its cap the application's own "MAXLEN ~" leaves a stream.
	slack int64
	// usedBefore says that the state file has a write or a hit.
	usedBefore bool
	// blindUntil follows a time when there were too many follow-ups to remember.
	blindUntil moment
	dbs        []int
	refusable  byKind[uint64]
	unchecked  uint64

	name     string
	samples  []string
	sources  []*source
	findings int
}

const kindCount = 16

// byKind has a place for each bit of policy.Kinds.
type byKind[T any] [kindCount]T

func (b *byKind[T]) of(kind policy.Kinds) *T {
	return &b[bits.TrailingZeros16(uint16(kind))%kindCount]
}

func newMatrix(showKeys bool) matrix {
	m := matrix{showKeys: showKeys, unchecked: Counts{}, rules: map[string]*row{}, sources: newSources()}
	m.unmatched = newUnmatched()
	m.denied = m.newRow(DenyCommands, new(meter))
	return m
}

func (m *matrix) newRow(name string, meter *meter) *row {
	m.rowCount++
	return &row{id: m.rowCount, name: render.Text(name), meter: meter}
}

func (m *matrix) rowOf(e *observe.Event) *row {
	switch {
	case e.Rule != nil:
		if r := m.indexedRow(e); r != nil {
			return r
		}
		return m.index(e.Policy, e.Rule)
	case e.Op == 0:
		return m.denied
	}
	return m.templateRow(e.Key)
}

// indexedRow is the row of the event's rule, if that is at hand.
func (m *matrix) indexedRow(e *observe.Event) *row {
	if e.Rule == nil || e.Policy != m.indexed {
		return nil
	}
	return m.byIndex[e.Rule.Index]
}

func (m *matrix) index(p *policy.Policy, rule *policy.Rule) *row {
	if p != m.indexed {
		m.indexed, m.byIndex = p, make([]*row, len(p.Rules))
	}
	r := m.rules[rule.Name]
	if r == nil {
		r = m.newRow(rule.Name, new(meter))
		r.usedBefore, m.rules[rule.Name] = m.usedBefore[r.name], r
	}
	r.rule, m.byIndex[rule.Index] = rule, r
	return r
}

// begin takes what a batch counts besides its events.
func (m *matrix) begin(batch *observe.Batch) {
	m.unmatched.inBatch = 0
	if missing := len(batch.Commands) - len(m.commands); missing > 0 {
		m.commands = append(m.commands, make([]uint64, missing)...)
	}
	for id, n := range batch.Commands {
		m.commands[id] += n
	}
	for reason, n := range batch.Unchecked {
		m.unchecked.add(proxyReasons[reason], n)
	}
}

// count adds the event to its row.
func (m *matrix) count(r *row, e *observe.Event) {
	if r.latestDB != e.DB+1 && !slices.Contains(r.dbs, e.DB) {
		r.dbs = append(r.dbs, e.DB)
	}
	r.latestDB = e.DB + 1
	switch e.Op {
	case command.Write:
		r.countWrite(e)
	case command.Script:
		r.writes++
	case command.Expire:
		r.countTTL(e, &r.ttls.Expires)
	case command.Persist:
		r.ttls.Persists++
	case command.Delete:
		if e.Applied {
			r.hits++
		} else {
			r.misses++
		}
	}
	if e.Keep.Trims {
		r.countTrim(e)
	}
	if m.showKeys {
		r.samples = sample(r.samples, e.Key)
	}
}

func (r *row) countWrite(e *observe.Event) {
	r.writes++
	r.types[e.Type]++
	if e.TTL == 0 {
		r.ttls.Without++
	} else {
		r.countTTL(e, &r.ttls.With)
	}
	if e.Type == command.String {
		r.largestBytes = max(r.largestBytes, e.Size)
	} else {
		r.largestSize = max(r.largestSize, e.Size)
	}
}

func (r *row) countTTL(e *observe.Event, count *uint64) {
	if e.Fields {
		r.ttls.Fields++
		return
	}
	*count++
	if e.TTL > 0 {
		r.ttls.span(millis(e.TTL))
	}
}

func (r *row) countTrim(e *observe.Event) {
	trim := Trims{Others: 1, Approximate: e.Keep.Approximate}
	if e.Keep.Counted {
		trim.Counted, trim.Others, trim.Min, trim.Max = 1, 0, e.Keep.Count, e.Keep.Count
	}
	r.trims.merge(trim)
	if e.Keep.Approximate && e.Rule != nil && covers(e.Keep, e.Rule) {
		r.slack = max(r.slack, e.Keep.Count+policy.StreamSlack-e.Rule.Cap)
	}
}

func millis(d time.Duration) Millis { return Millis(max(1, d.Milliseconds())) }

const maxSampleBytes = 256

// sample keeps the first few different keys.
func sample(samples []string, key []byte) []string {
	key = key[:min(len(key), maxSampleBytes)]
	if len(samples) == maxSampleKeys || len(key) == 0 {
		return samples
	}
	for _, known := range samples {
		if known == string(key) {
			return samples
		}
	}
	return append(samples, string(key))
}
