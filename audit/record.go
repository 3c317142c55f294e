package audit

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

// Past maxFindings, a row still names the clients of its first findingsPerRow:
// the limit is against endless clients, and not against a large policy.
const (
	maxFindings    = 5000
	findingsPerRow = 8
)

// book holds what is common to all findings; each hangs from its source.
type book struct {
	// at is the time of what is being recorded.
	at      time.Time
	entries []*entry
	// minutes is a ring; minute is its latest, and lasts from its at until minuteEnd.
	minutes   []*minute
	minute    *minute
	minuteEnd int64

	unlogged []*entry
	troubles map[string]*trouble
	logLimit *rate.Limiter
}

func newBook() book {
	return book{troubles: map[string]*trouble{}, logLimit: rate.NewLimiter(linesPerSecond, lineBurst)}
}

// entry is the live form of a Finding.
type entry struct {
	next   *entry
	kind   policy.Kinds
	source *source
	rule   *policy.Rule
	// noTTL marks an unmatched template of which Redis showed a key without a TTL.
	noTTL bool

	count         uint64
	first, last   time.Time
	addr          string
	action, would Action
	size          int64
	ttl           time.Duration
	keep          command.Keep
	samples       []string

	queued bool
	logged time.Time
}

type minute struct {
	at time.Time
	// counts is indexed as severities and actions are.
	counts [len(severities)][len(actions)]uint64
}

var (
	severities = [...]policy.Severity{policy.P1, policy.P2, policy.P3}
	actions    = [...]Action{Reported, Repaired, Rejected}
	// ranks spares each violation the look-up of its kind's severity.
	ranks = func() (ranks byKind[int]) {
		for kind := range policy.AllKinds.Each() {
			if kind.Severity(nil) == policy.P2 {
				*ranks.of(kind) = 1
			}
		}
		return ranks
	}()
)

func (a Action) index() int {
	switch a {
	case Reported:
		return 0
	case Repaired:
		return 1
	}
	return 2
}

func (s *source) has(kind policy.Kinds) *entry {
	f := s.findings
	for f != nil && f.kind != kind {
		f = f.next
	}
	return f
}

func (f *entry) immortal() bool { return f != nil && f.noTTL }

// rank indexes severities.
func (f *entry) rank() int {
	switch {
	case f.rule != nil && f.rule.Ignore.Has(f.kind):
		return 2
	case f.noTTL:
		return 0
	}
	return *ranks.of(f.kind)
}

// entry finds or opens the source's finding of a kind.
func (a *Auditor) entry(src *source, kind policy.Kinds) *entry {
	if f := src.has(kind); f != nil {
		return f
	}
	if len(a.book.entries) >= maxFindings && src.row.findings >= findingsPerRow && src.client != a.matrix.others {
		id := src.sourceID
		id.client = a.matrix.others
		a.matrix.folded++
		return a.entry(a.matrix.source(id), kind)
	}
	src.findings = &entry{next: src.findings, kind: kind, source: src, first: a.book.at, would: Reported}
	a.book.entries = append(a.book.entries, src.findings)
	src.row.findings++
	return src.findings
}

func (f *entry) note(rule *policy.Rule, action Action, n uint64, at time.Time) {
	f.rule, f.action, f.last = rule, action, at
	f.count += n
}

// record counts n violations. The caller fills in the evidence.
func (a *Auditor) record(src *source, kind policy.Kinds, rule *policy.Rule, action Action, n uint64, key []byte) *entry {
	f := a.entry(src, kind)
	f.note(rule, action, n, a.book.at)
	if a.options.ShowKeys {
		f.samples = sample(f.samples, key)
	}
	index := action.index()
	src.row.meter.violations.of(kind)[index] += n
	a.book.thisMinute().counts[f.rank()][index] += n
	a.book.toLog(f)
	return f
}

// confirm turns a suspect into a finding.
func (a *Auditor) confirm(s *suspect, action Action) {
	r := s.source.row
	if s.kind == policy.MissingTTL && s.source.op != command.Persist {
		r.ttls.Missing += s.count
	}
	if s.rule == nil {
		if f := a.entry(s.source, policy.Unmatched); !f.noTTL {
			f.noTTL, f.logged = true, time.Time{}
			a.book.toLog(f)
		}
		return
	}
	if s.kind == policy.OverCap && s.excess == 0 && !s.repaired {
		// No reply told the size, so the first writes may have been within the cap.
		s.count = min(s.count, uint64(max(1, s.seen.size-s.rule.Cap)))
	}
	if s.kind == policy.OverCap && s.would == Rejected {
		*r.refusable.of(s.kind) += s.count
	}
	f := a.record(s.source, s.kind, s.rule, action, s.count, s.key)
	f.addr, f.would, f.size, f.ttl = s.client.Addr, s.would, max(f.size, s.seen.size), s.seen.ttl
}

func (b *book) thisMinute() *minute {
	if b.at.Unix() < b.minuteEnd {
		return b.minute
	}
	b.minute = &minute{at: b.at.Truncate(time.Minute)}
	b.minuteEnd = b.minute.at.Unix() + 60
	b.minutes = append(b.minutes[max(0, len(b.minutes)+1-historyMinutes):], b.minute)
	return b.minute
}
