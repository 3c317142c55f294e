package sweep

import (
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// secondLooks is how many keys of one kind and rule a scan looks at twice. Once
// one of them is confirmed the alarm is no false one, and the rest are counted on sight.
const secondLooks = 10_000

type violationID struct {
	rule *policy.Rule
	kind policy.Kinds
}

// violation counts the keys that break one rule in one way.
type violation struct {
	// confirmed counts the keys that do, and repaired those of them that no longer do.
	confirmed, repaired int64
	// queued counts the keys that wait for a scan's second look, and unseen those that get none.
	queued, unseen int64
	repairable     bool
	size           int64
	ttl            time.Duration
	samples        []string
}

func (t *tally) violation(rule *policy.Rule, kind policy.Kinds) *violation {
	id := violationID{rule, kind}
	v := t.violations[id]
	if v == nil {
		v = new(violation)
		t.violations[id] = v
	}
	return v
}

// found counts a target's findings.
func (t *tally) found(key *target) {
	for kind := range key.findings.Each() {
		v := t.violation(key.rule, kind)
		v.confirmed++
		if key.repaired.Has(kind) {
			v.repaired++
		}
		v.repairable = v.repairable || key.plan().kinds.Has(kind)
		v.size, v.ttl = max(v.size, key.state.Size), max(v.ttl, key.state.TTL)
		t.sample(&v.samples, key.key)
	}
}

// admit reports whether a scan is to look at the suspect again, and else counts it.
func (t *tally) admit(s suspect, state *policy.Stored) (again bool) {
	for kind := range s.broken.Each() {
		v := t.violation(s.rule, kind)
		again = again || v.queued+v.confirmed < secondLooks
	}
	for kind := range s.broken.Each() {
		if v := t.violation(s.rule, kind); again {
			v.queued++
		} else {
			v.unseen++
			v.size, v.ttl = max(v.size, state.Size), max(v.ttl, state.TTL)
		}
	}
	return again
}

// release undoes admit.
func (t *tally) release(s suspect) {
	for kind := range s.broken.Each() {
		t.violation(s.rule, kind).queued--
	}
}

// inDoubt reports whether the suspect could be the first to raise a finding.
func (t *tally) inDoubt(s suspect) bool {
	for kind := range s.broken.Each() {
		if t.violation(s.rule, kind).confirmed == 0 {
			return true
		}
	}
	return false
}

func (t *tally) findings(unmatched []Usage) []audit.Finding {
	findings := []audit.Finding{}
	for id, v := range t.violations {
		if v.confirmed > 0 {
			findings = append(findings, v.finding(id))
		} else if v.unseen > 0 {
			t.unchecked.add(id.rule, id.kind.String()+" at first sight, with too many others for a second look; all of those were mended within grace", v.unseen, 0)
		}
	}
	for i, rule := range t.policy.Rules {
		if keys := t.rules[i].Keys; rule.MaxKeys > 0 && keys > rule.MaxKeys {
			v := violation{confirmed: keys, samples: t.rules[i].SampleKeys}
			findings = append(findings, v.finding(violationID{rule, policy.TooManyKeys}))
		}
	}
	for _, usage := range unmatched {
		if t.policy.Unmatched == policy.AllowUnmatched {
			break
		}
		v := violation{confirmed: usage.Keys, samples: usage.SampleKeys}
		finding := v.finding(violationID{nil, policy.Unmatched})
		if finding.Rule = usage.Rule; usage.TTLs.None > 0 {
			finding.Severity = policy.P1
		}
		findings = append(findings, finding)
	}
	audit.Rank(findings)
	return findings
}

func (v *violation) finding(id violationID) audit.Finding {
	finding := audit.Finding{
		Kind: id.kind.String(), Rule: nameOf(id.rule), Severity: id.kind.Severity(id.rule),
		Action: audit.Reported, Would: audit.Reported, Count: uint64(v.confirmed + v.unseen), SampleKeys: v.samples,
	}
	switch id.kind {
	case policy.OverCap:
		finding.Size = v.size
	case policy.TTLTooLong:
		finding.TTL = audit.Millis(v.ttl.Milliseconds())
	}
	finding.Fix = render.Text(policy.Advice(id.kind, id.rule, finding.TTL.Duration().Round(time.Second)))
	if v.repairable {
		finding.Would = audit.Repaired
	}
	if v.repaired == v.confirmed {
		finding.Action = audit.Repaired
	}
	return finding
}
