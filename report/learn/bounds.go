package learn

import (
	"fmt"
	"slices"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// bounds is what the evidence allows a rule to say. No TTL or cap in it is
// anything but the application's own.
type bounds struct {
	keyType string
	// ttl is zero for "required".
	ttl time.Duration
	cap int64
	// audit holds the rule back, since enforce mode might refuse or expire what
	// the application means to keep.
	audit bool
	// questions are for the owner of the keys.
	questions []string
}

const (
	askLifetime = "How long should these keys live? Write a duration, or `ttl: none` with a reason; then remove `mode: audit`."
	whenSure    = "If they should all expire, remove `mode: audit`."
)

func (e *evidence) bounds() bounds {
	b := bounds{}
	if command.ParseType(e.soleType()) != command.AnyType {
		b.keyType = e.soleType()
	}
	ttls := e.traffic.TTLs
	hold := func(question string) {
		b.audit = true
		b.questions = append(b.questions, question)
	}
	switch {
	case ttls.Persists > 0:
		hold("The application removes the TTL with PERSIST, which enforce mode would refuse. If that is meant, write `ttl: none` with a reason.")
	case ttls.Max == 0 && ttls.Fields > 0:
		hold("Only hash fields were given a TTL. If every field gets one, remove `mode: audit`.")
	case ttls.Max == 0 && e.longestLeft > 0 && e.lasting > 0:
		hold("Some of these keys expire and some never do. " + askLifetime)
	case ttls.Max == 0 && e.longestLeft > 0:
		hold("A stored key shows only what is left of its TTL. What does its writer set? Write that duration; then remove `mode: audit`.")
	case ttls.Max == 0 && e.traffic.Writes == 0 && e.keys == 0:
		hold("No write was seen. Does anything still write these keys, and how long should they live?")
	case ttls.Max == 0:
		hold("No expiry was seen. " + askLifetime)
	case ttls.Missing > 0 || e.lasting > 0:
		b.ttl = e.usualTTL()
		hold("Some of these keys were left without a TTL. Are those meant to last? " + whenSure)
	default:
		if b.ttl = e.usualTTL(); b.ttl == 0 && e.setsThenExpires() {
			hold("Some writes bring no expiry of their own, which enforce mode refuses of a SET under `ttl: required`. Send the TTL with the write, or write the longest here; then remove `mode: audit`.")
		}
	}
	if trims := e.traffic.Trims; trims.Counted > 0 && trims.Max > 0 && b.keyType != "" {
		b.cap = trims.Max
	} else if (b.keyType == "list" || b.keyType == "stream") && e.traffic.Writes > 0 && trims.Others == 0 && !e.drained() {
		b.questions = append(b.questions, fmt.Sprintf("Nothing was seen to trim or pop this %s. How long may it grow? Add `cap` and `overflow`.", b.keyType))
	}
	return b
}

// usualTTL is the TTL that the application always sends, or zero if it works one
// out each time, as for the rest of a token's life.
func (e *evidence) usualTTL() time.Duration {
	ttls := e.traffic.TTLs
	least, most := ttls.Min.Duration(), ttls.Max.Duration()
	switch {
	case least != most:
		return 0
	case ttls.With+ttls.Expires == 1 && most > time.Minute && most%time.Minute != 0:
		return 0
	}
	return most
}

func (e *evidence) setsThenExpires() bool {
	return e.traffic.TTLs.Without > 0 && slices.Contains(e.types, "string")
}

// drained reports whether commands take elements out, not only whole keys.
func (e *evidence) drained() bool {
	return e.traffic.Removals.Total() > e.traffic.DeleteHits+e.traffic.DeleteMisses
}

// suits reports whether the rule for e would do for the other's keys as well.
func (e *evidence) suits(other *evidence) bool {
	own, theirs := e.bounds(), other.bounds()
	return own.audit || (!theirs.audit && own.ttl == theirs.ttl && (own.keyType == "" || own.keyType == theirs.keyType))
}

// seen says in a sentence or two what the rule rests on.
func (e *evidence) seen() (lines []string) {
	if e.keys > 0 {
		line := render.Counted(e.keys, "key") + " stored"
		switch left := policy.FormatDuration(roundUp(e.longestLeft)); e.lasting {
		case e.keys:
			line += ", with no TTL"
		case 0:
			line += ", with up to " + left + " left"
		default:
			line += ": " + render.Number(e.lasting) + " with no TTL, the others with up to " + left + " left"
		}
		lines = append(lines, line+".")
	}
	if t := &e.traffic; len(t.Commands) > 0 {
		line := "Sent: " + commonest(t.Commands, true)
		if len(t.Writers) > 0 {
			line += "; written by " + commonest(t.Writers, false)
		}
		if t.TTLs.Max > 0 {
			line += "; TTL " + policy.FormatDuration(t.TTLs.Min.Duration())
		}
		if t.TTLs.Max > t.TTLs.Min {
			line += " to " + policy.FormatDuration(t.TTLs.Max.Duration())
		}
		lines = append(lines, line+".")
	}
	if len(e.types) > 1 {
		lines = append(lines, "Of several types: "+joined(e.types)+".")
	}
	if len(e.dbs) > 1 || (len(e.dbs) == 1 && e.dbs[0] != 0) {
		lines = append(lines, "In database "+joined(e.dbs)+".")
	}
	return lines
}

// roundUp drops the digits that differ from one run to the next.
func roundUp(d time.Duration) time.Duration {
	unit := time.Second
	if d > 24*time.Hour {
		unit = time.Hour
	} else if d > 10*time.Minute {
		unit = time.Minute
	}
	return max(d, (d + unit - 1).Truncate(unit))
}
