package policy

import (
	"fmt"
	"time"
)

// Advice says what was wrong and what to do about it. rule is nil for an
// unmatched key or a denied command; ttl is the writer's own, or 0 if unknown.
func Advice(kind Kinds, rule *Rule, ttl time.Duration) string {
	if rule == nil {
		if kind == Denied {
			return "the command is not allowed; stop sending it, or take it off deny_commands"
		}
		return "the key matches no rule; add a rule for its template, or correct the key"
	}
	switch kind.First() {
	case Denied:
		return "these keys must not be written; stop writing them, or take deny off the rule"
	case WrongType:
		return fmt.Sprintf("the key must be a %s; write it as one, or correct the rule's type", rule.Type)
	case ValueTooBig:
		return fmt.Sprintf("a value is over %d bytes; store less, or raise max_value_bytes", rule.MaxValueBytes)
	case TTLTooLong:
		return rule.tooLong(ttl)
	case TTLTooShort:
		return rule.tooShort(ttl)
	case MissingTTL:
		return rule.missingTTL()
	case OverCap:
		return rule.overCap()
	case WrongEndTrim:
		return "LTRIM keeps the end that was not pushed to, so a full list drops each new element; keep the other end"
	case TooManyKeys:
		return fmt.Sprintf("there are more than %d keys; delete or expire those that are done with, or raise max_keys", rule.MaxKeys)
	case DeadInvalidation:
		return "these keys are deleted but never written; remove the deletes, or correct the key that they name"
	}
	return ""
}

func (r *Rule) missingTTL() string {
	if r.Lifetime == Added {
		return fmt.Sprintf("the key is left without a TTL; give it one of %s with the write, or follow the write with EXPIRE", FormatDuration(r.TTL))
	}
	return "the key is left without a TTL, which only the writer can choose; send one with the write (SET ... EX), or an EXPIRE in the same MULTI"
}

func (r *Rule) overCap() string {
	trim := "remove elements before adding more"
	switch r.Type {
	case "list":
		trim = fmt.Sprintf("follow RPUSH with LTRIM -%d -1, or LPUSH with LTRIM 0 %d", r.Cap, r.Cap-1)
	case "stream":
		trim = fmt.Sprintf("add MAXLEN ~ %d to XADD", r.Cap)
	case "zset":
		trim = fmt.Sprintf("follow ZADD with ZREMRANGEBYRANK 0 -%d", r.Cap+1)
	}
	return fmt.Sprintf("the key grows past its cap of %d elements; %s, or raise cap", r.Cap, trim)
}

func (r *Rule) tooLong(ttl time.Duration) string {
	if r.MaxTTL == 0 || (ttl <= r.MaxTTL && len(r.OnValue) > 0) {
		var limit time.Duration
		for _, on := range r.OnValue {
			limit = lower(limit, on.TTL)
		}
		return fmt.Sprintf("%s is longer than on_value allows this value; set a TTL of at most %s", describe(ttl), FormatDuration(limit))
	}
	fix := "set a shorter one, or raise max_ttl"
	switch sinceEpoch := time.Duration(time.Now().UnixNano()); {
	case ttl > sinceEpoch-sinceEpoch/100 && ttl-sinceEpoch < max(r.MaxTTL, sinceEpoch/100):
		fix = "it looks like a Unix time passed as a duration: use EXPIREAT or EXAT"
	case ttl/1000 <= r.MaxTTL && ttl/20 > r.MaxTTL:
		fix = "it looks like milliseconds passed as seconds: divide by 1000, or use PEXPIRE or PX"
	}
	return fmt.Sprintf("%s is over the max_ttl of %s; %s", describe(ttl), FormatDuration(r.MaxTTL), fix)
}

func (r *Rule) tooShort(ttl time.Duration) string {
	fix := "set a longer one, or lower min_ttl"
	if ttl >= r.MinTTL/1000 && ttl < r.MinTTL/20 {
		fix = "it looks like seconds passed as milliseconds: multiply by 1000, or use EXPIRE or EX"
	}
	return fmt.Sprintf("%s is under the min_ttl of %s; %s", describe(ttl), FormatDuration(r.MinTTL), fix)
}

func describe(ttl time.Duration) string {
	if ttl <= 0 {
		return "the TTL"
	}
	return "a TTL of " + FormatDuration(ttl.Truncate(time.Millisecond))
}
