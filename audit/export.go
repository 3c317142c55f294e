package audit

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// Snapshot returns the findings and the matrix so far.
func (a *Auditor) Snapshot() *Snapshot {
	a.mu.Lock()
	live, p, restored := a.live(), a.policy, a.restored
	a.mu.Unlock()

	// The policy's rules go first, so that they give the rows their order and their summary.
	rules := make([]Row, len(p.Rules))
	for i, rule := range p.Rules {
		rules[i] = Row{Name: render.Text(rule.Name), Rule: summarize(p, rule)}
	}
	live.Rows = append(rules, live.Rows...)
	parts := []*Snapshot{live}
	if restored != nil {
		parts = append(parts, restored)
	}
	snapshot := merge(parts...)
	accept(snapshot.Findings, p)
	return snapshot
}

// accept lowers the findings that the policy has come to ignore since they last occurred.
func accept(findings []Finding, p *policy.Policy) {
	ignored := map[string]policy.Kinds{}
	for _, rule := range p.Rules {
		if rule.Ignore != 0 {
			ignored[render.Text(rule.Name)] = rule.Ignore
		}
	}
	if len(ignored) == 0 {
		return
	}
	for i := range findings {
		if kind, _ := policy.ParseKind(findings[i].Kind); ignored[findings[i].Rule].Has(kind) {
			findings[i].Severity, findings[i].Would = policy.P3, Reported
		}
	}
	Rank(findings)
}

// FindingsHandler serves /findings.
func (a *Auditor) FindingsHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		snapshot := a.Snapshot()
		// It fails only when the reader has gone.
		_ = render.WriteJSON(w, struct {
			Findings  []Finding `json:"findings"`
			Unchecked Counts    `json:"unchecked"`
			Pending   int       `json:"pending"`
		}{snapshot.Findings, snapshot.Unchecked, snapshot.Pending})
	})
}

// live is what this process has seen, before merge has put it in order.
func (a *Auditor) live() *Snapshot {
	s := &Snapshot{
		Instance: a.instance, Since: a.started.UTC(), At: time.Now().UTC(),
		Mode: a.policy.Mode.String(), PolicyHash: a.policy.Hash,
		Unchecked: a.matrix.uncheckedCounts(), Folded: a.matrix.folded, Pending: a.grace.table.count, Scan: a.scan,
	}
	a.matrix.unmatched.resolve()
	for _, n := range a.matrix.commands {
		s.Commands += n
	}
	for _, f := range a.book.entries {
		if f.kind != policy.DeadInvalidation && f.count > 0 {
			s.Findings = append(s.Findings, f.export())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.matrix.rules)) {
		s.Rows = append(s.Rows, a.matrix.rules[name].export(a.policy))
	}
	for _, r := range a.matrix.unmatched.rows {
		s.Rows = append(s.Rows, r.export(a.policy))
	}
	for _, m := range a.book.minutes {
		out := Minute{At: m.at.UTC(), Violations: map[policy.Severity]uint64{}}
		for rank, counts := range m.counts {
			for action, n := range counts {
				out.Violations[severities[rank]] += n
				out.Actions.add(string(actions[action]), n)
			}
		}
		s.History = append(s.History, out)
	}
	return s
}

func (m *matrix) uncheckedCounts() Counts {
	counts := maps.Clone(m.unchecked)
	counts.add(tableFull, m.turnedAway)
	return counts
}

func (f *entry) export() Finding {
	out := Finding{
		Kind: f.kind.String(), Rule: f.source.row.name, Command: render.Text(f.source.command),
		Client: f.source.client.name, Addr: render.Text(f.addr), Action: f.action, Would: f.would,
		Severity: severities[f.rank()], Count: f.count, FirstSeen: f.first.UTC(), LastSeen: f.last.UTC(),
		Fix: render.Text(f.fix()), SampleKeys: texts(f.samples),
	}
	switch {
	case f.kind == policy.OverCap:
		out.Size = f.size
	case f.kind.Has(policy.TTLTooLong|policy.TTLTooShort) && f.ttl > 0:
		out.TTL = millis(f.ttl)
	}
	return out
}

func (f *entry) fix() string {
	switch {
	case f.kind == policy.WrongEndTrim:
		return wrongEndFix(f.keep)
	case f.noTTL:
		return "the key has no TTL, and " + strings.TrimPrefix(policy.Advice(f.kind, nil, 0), "the key ")
	case f.kind == policy.MissingTTL && f.source.op == command.Persist:
		return "the key's TTL is taken away; stop sending " + f.source.command + ", follow it with a new expiry, or give the rule ttl: none and a reason"
	}
	return policy.Advice(f.kind, f.rule, f.ttl)
}

func (r *row) export(p *policy.Policy) Row {
	out := Row{
		Name: r.name, DBs: slices.Clone(r.dbs), Writes: r.writes, TTLs: r.ttls, Trims: r.trims,
		LargestSize: r.largestSize, LargestBytes: r.largestBytes, DeleteHits: r.hits, DeleteMisses: r.misses,
		Unchecked: r.unchecked, SampleKeys: texts(r.samples),
	}
	if r.rule != nil {
		out.Rule = summarize(p, r.rule)
	}
	for typ, n := range r.types {
		if command.Type(typ) != command.AnyType {
			out.Types.add(command.Type(typ).String(), n)
		}
	}
	for kind := range policy.AllKinds.Each() {
		out.Refusable.add(kind.String(), *r.refusable.of(kind))
	}
	for _, src := range r.sources {
		out.Commands.add(src.command, src.events)
		switch src.op {
		case command.Write, command.Script:
			out.Writers.add(src.client.name, src.events)
		case command.Delete, command.Shrink, command.Trim:
			out.Removals.add(src.command, src.events)
		}
		if f := src.has(policy.DeadInvalidation); f != nil && r.onlyMisses() {
			out.DeadDeletes = append(out.DeadDeletes, f.export())
		}
	}
	return out
}

func texts(raw []string) (out []string) {
	for _, s := range raw {
		out = append(out, render.Text(s))
	}
	return out
}
