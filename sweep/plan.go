package sweep

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/policy"
)

// target is a key after its second look.
type target struct {
	key   string
	rule  *policy.Rule
	state *inspect.State
	// broken holds the kinds that both looks found, and findings those of them
	// that a stream's slack does not excuse.
	broken, findings policy.Kinds
	repaired         policy.Kinds
	// pruned counts the elements that retention dropped, or would.
	pruned int64
}

// plan is what a sweep does about a target's broken kinds.
type plan struct {
	policy.Intent
	// kinds holds those that it repairs.
	kinds policy.Kinds
	// byValue is the on_value TTL that the plan rests on, or zero.
	byValue time.Duration
}

// Why a key, or part of one, is spared.
const (
	sparedRequired  = "the rule's ttl is required: only the writer knows how long these keys live"
	sparedAudit     = "the rule's own mode is audit"
	sparedWrongType = "the key has the wrong type"
	sparedNoNewest  = "a stored list does not show which end is old; add newest: head (LPUSH) or newest: tail (RPUSH) to the rule"
	sparedChanged   = "the application changed it meanwhile"
	sparedByGroup   = "a consumer group has yet to read or acknowledge older entries"
	sparedAlive     = "the member's keep_while key exists"
)

// offLimits says why a sweep must not touch the key at all, if so.
func offLimits(rule *policy.Rule, state *inspect.State) string {
	switch {
	case rule.MaxMode == policy.Audit:
		return sparedAudit
	case rule.Lifetime == policy.Required:
		return sparedRequired
	case rule.Type != "" && state.Type != rule.Type:
		return sparedWrongType
	}
	return ""
}

// prunable reports whether retention may have something to drop from the key.
func prunable(rule *policy.Rule, state *inspect.State) bool {
	keep := rule.Retention
	return keep != nil && state.Size > 0 && (keep.MaxAge > 0 || state.Size > keep.KeepNewest)
}

func (t *target) plan() plan {
	rule, state := t.rule, t.state
	broken := t.broken &^ rule.Ignore
	if broken == 0 || state.Err != nil || offLimits(rule, state) != "" {
		return plan{}
	}
	// No push was seen, so only the rule can tell a list's newest end.
	needs := rule.Needs(command.ParseType(state.Type), command.NoEnd)
	p := plan{Intent: policy.Intent{Type: command.ParseType(state.Type), Newest: needs.Newest}}
	if !rule.Ignore.Has(policy.TTLTooLong) {
		p.byValue = state.Limit
	}
	switch {
	case broken.Has(policy.MissingTTL) && needs.AddTTL > 0:
		p.AddTTL, p.kinds = backfill(rule), policy.MissingTTL
		if p.byValue > 0 {
			p.AddTTL = min(p.AddTTL, p.byValue)
		}
	case broken.Has(policy.TTLTooLong) && p.byValue > 0 && (state.TTL == 0 || state.TTL > p.byValue):
		if p.LimitTTL, p.kinds = p.byValue, policy.TTLTooLong; rule.Clamp {
			p.LimitTTL = min(p.LimitTTL, rule.MaxTTL)
		}
	case broken.Has(policy.TTLTooLong) && rule.Clamp:
		p.LimitTTL, p.kinds = rule.MaxTTL, policy.TTLTooLong
	}
	if broken.Has(policy.OverCap) && needs.TrimTo > 0 {
		p.TrimTo = needs.TrimTo
		p.kinds |= policy.OverCap
	}
	return p
}

// leastSpread is the share by which backfilled TTLs spread under a rule with
// little or no jitter.
const leastSpread = 0.1

// backfill is the rule's TTL or somewhat more, so that the keys of one sweep do
// not all fall due at once. It is never less: the key may have been written just now.
func backfill(rule *policy.Rule) time.Duration {
	room := time.Duration(max(rule.Jitter, leastSpread) * float64(rule.TTL))
	room = min(room, math.MaxInt64-1-rule.TTL)
	if rule.MaxTTL > 0 {
		room = min(room, rule.MaxTTL-rule.TTL)
	}
	return rule.TTL + rand.N(room+1)
}
