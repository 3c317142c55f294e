package audit

import (
	"fmt"
	"strings"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

func summarize(p *policy.Policy, rule *policy.Rule) *RuleSummary {
	return &RuleSummary{
		Templates: texts(rule.Templates), Owner: render.Text(rule.Owner), Reason: render.Text(rule.Reason),
		Type: render.Text(rule.Type), Mode: p.ModeOf(rule).String(), Bound: bound(rule),
	}
}

var (
	lifetimes = map[policy.Lifetime]string{policy.Persistent: "none", policy.Required: "required"}
	overflows = map[policy.Overflow]string{policy.ReportOverflow: "report", policy.TrimOverflow: "trim", policy.RejectOverflow: "reject"}
)

func bound(rule *policy.Rule) string {
	if rule.Deny {
		return "denied"
	}
	ttl, ok := lifetimes[rule.Lifetime]
	if !ok {
		ttl = policy.FormatDuration(rule.TTL)
	}
	parts := []string{"ttl " + ttl}
	say := func(holds bool, part string) {
		if holds {
			parts = append(parts, part)
		}
	}
	say(rule.Sliding, "sliding")
	say(rule.MaxTTL > 0, "at most "+policy.FormatDuration(rule.MaxTTL))
	for _, on := range rule.OnValue {
		say(true, policy.FormatDuration(on.TTL)+" by value")
	}
	say(rule.Cap > 0, fmt.Sprintf("cap %d (%s)", rule.Cap, overflows[rule.Overflow]))
	say(rule.MaxKeys > 0, fmt.Sprintf("%d keys", rule.MaxKeys))
	if keep := rule.Retention; keep != nil {
		say(keep.MaxAge > 0, "pruned after "+policy.FormatDuration(keep.MaxAge))
		say(keep.KeepNewest > 0, fmt.Sprintf("newest %d kept", keep.KeepNewest))
	}
	return strings.Join(parts, ", ")
}
