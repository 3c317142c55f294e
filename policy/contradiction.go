package policy

import (
	"slices"
	"time"

	"github.com/keybound/keybound/policy/internal/document"
	"github.com/keybound/keybound/policy/template"
)

// memberPlaceholder is what keep_while calls the member of a zset.
const memberPlaceholder = "member"

// checkContradictions complains of fields that are right one by one and wrong together.
func (r *ruleDraft) checkContradictions() {
	if !r.given.Has("key") {
		r.whole.Problem("the rule has no key; add a template, as in `key: user:<id>`")
	}
	if r.Ignore != 0 && !r.given.Has("reason") {
		r.given["ignore"].Problem("ignore needs a reason; add `reason:` with why these findings are accepted")
	}
	if r.Retention != nil {
		r.checkRetention()
	}
	if r.Deny {
		for _, name := range []string{"ttl", "jitter", "sliding", "on_value", "cap", "overflow", "max_value_bytes"} {
			if r.given.Has(name) && (name != "ttl" || r.Lifetime != Persistent) {
				r.given[name].Problem("`deny: true` allows no write for %s to bound; remove one of the two", name)
			}
		}
		return
	}
	r.checkLifetime()
	r.checkTTLBounds()
	r.checkCap()
	r.onlyFor(len(r.OnValue) > 0, r.given["on_value"], "string")
	r.onlyFor(r.DeleteWhenEmpty, r.given["delete_when_empty"], "hash")
	r.onlyFor(r.given.Has("newest"), r.given["newest"], "list")
}

// onlyFor complains of a field in use that means nothing for the rule's type.
func (r *ruleDraft) onlyFor(used bool, field document.Value, types ...string) {
	if used && r.Type != "" && !slices.Contains(types, r.Type) {
		field.Problem("%s does not apply to type %s; remove it, or make the type %s", field.Name, r.Type, document.Or(types))
	}
}

// needsType is onlyFor for a field that cannot do without a type.
func (r *ruleDraft) needsType(field document.Value, types ...string) {
	if r.Type == "" && !r.badType {
		field.Problem("%s needs a type; add `type:` with %s", field.Name, document.Or(types))
	}
	r.onlyFor(true, field, types...)
}

func (r *ruleDraft) checkLifetime() {
	switch {
	case !r.given.Has("ttl"):
		r.whole.Problem("the rule has neither ttl nor deny; add `ttl:` with a duration, required or none, or `deny: true`")
		return
	case r.badTTL || r.Lifetime == Added:
		return
	case r.Lifetime == Persistent && !r.given.Has("reason"):
		r.given["ttl"].Problem("`ttl: none` needs a reason; add `reason:` with what keeps these keys bounded")
	}
	if r.Jitter != 0 {
		r.given["jitter"].Problem("jitter spreads added TTLs, and this rule adds none; remove it, or make ttl a duration")
	}
	if r.Sliding {
		r.given["sliding"].Problem("sliding renews the rule's ttl, which is no duration; remove it, or make ttl a duration")
	}
}

func (r *ruleDraft) checkTTLBounds() {
	ordered := func(field, lowName string, low time.Duration, highName string, high time.Duration) {
		if high != 0 && low > high {
			r.given[field].Problem("%s (%s) is above %s (%s); lower the first or raise the second",
				lowName, FormatDuration(low), highName, FormatDuration(high))
		}
	}
	ordered("min_ttl", "min_ttl", r.MinTTL, "max_ttl", r.MaxTTL)
	ordered("ttl", "min_ttl", r.MinTTL, "ttl", r.TTL)
	ordered("ttl", "ttl", r.TTL, "max_ttl", r.MaxTTL)
	for _, on := range r.OnValue {
		ordered("on_value", "min_ttl", r.MinTTL, "the ttl of on_value", on.TTL)
	}
	if r.Clamp && !r.given.Has("max_ttl") {
		r.given["clamp"].Problem("clamp lowers a TTL to max_ttl, which is not set; add max_ttl, or remove clamp")
	}
}

func (r *ruleDraft) checkCap() {
	switch hasCap, hasOverflow := r.given.Has("cap"), r.given.Has("overflow"); {
	case hasOverflow && !hasCap:
		r.given["overflow"].Problem("overflow needs a cap; add `cap:` with the most elements, or remove overflow")
	case hasCap && !hasOverflow:
		r.given["cap"].Problem("cap needs overflow, which has no default; add `overflow:` with trim (drops the oldest), reject or report")
	}
	if !r.given.Has("cap") {
		return
	}
	r.onlyFor(true, r.given["cap"], "list", "zset", "stream", "hash", "set")
	if r.Overflow == TrimOverflow && (r.Type == "hash" || r.Type == "set") {
		r.given["overflow"].Problem("a %s has no oldest element to trim; write `overflow: reject` or `overflow: report`", r.Type)
	}
}

func (r *ruleDraft) checkRetention() {
	retention, given := r.Retention, r.retentionGiven
	if !given.Has("max_age") && !given.Has("keep_newest") {
		r.given["retention"].Problem("retention prunes nothing; add max_age or keep_newest")
	}
	if given.Has("max_age") {
		r.needsType(given["max_age"], "zset", "stream")
		if r.Type == "zset" && !given.Has("score") {
			given["max_age"].Problem("max_age needs to know what a score is; add `score: unix_ms` or `score: unix_s`")
		}
	}
	r.onlyFor(given.Has("score"), given["score"], "zset", "stream")
	if r.Type == "stream" && retention.ScoreUnit == time.Second {
		given["score"].Problem("the ids of a stream are milliseconds; remove score")
	}
	switch {
	case given.Has("consumer_window") && !given.Has("max_age"):
		given["consumer_window"].Problem("consumer_window guards max_age, which is not set; add max_age, or remove consumer_window")
	case retention.MaxAge != 0 && retention.MaxAge <= retention.ConsumerWindow:
		given["max_age"].Problem("max_age (%s) must be strictly greater than consumer_window (%s), or a reader's count comes out short; raise max_age",
			FormatDuration(retention.MaxAge), FormatDuration(retention.ConsumerWindow))
	}
	if given.Has("keep_newest") {
		r.checkKeepNewest(given["keep_newest"])
	}
	if retention.keepWhile != nil {
		r.checkKeepWhile(given["keep_while"])
	}
}

func (r *ruleDraft) checkKeepNewest(field document.Value) {
	r.needsType(field, "list", "zset", "stream")
	if r.Type == "list" && !r.given.Has("newest") {
		field.Problem("keep_newest needs to know a list's newest end; add `newest: head` (LPUSH) or `newest: tail` (RPUSH) to the rule")
	}
	if r.Cap != 0 && r.Overflow != ReportOverflow && r.Retention.KeepNewest > r.Cap {
		field.Problem("keep_newest (%d) is above cap (%d); lower the first or raise the second", r.Retention.KeepNewest, r.Cap)
	}
}

func (r *ruleDraft) checkKeepWhile(field document.Value) {
	r.onlyFor(true, field, "zset")
	for _, part := range r.Retention.keepWhile.Parts {
		for _, key := range r.keys {
			switch count := key.Count(part.Name); {
			case part.Kind == template.Literal:
			case part.Name == memberPlaceholder && count > 0:
				field.Problem("<member> is the zset's member here, and a placeholder of %s too; rename the key's", key.Text)
			case part.Name != memberPlaceholder && count == 0:
				field.Problem("keep_while uses <%s>, which %s lacks; use the key's placeholders and <member>", part.Name, key.Text)
			case count > 1:
				field.Problem("keep_while uses <%s>, which stands more than once in %s; give each its own name", part.Name, key.Text)
			}
		}
	}
}
