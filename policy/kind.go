package policy

import (
	"iter"
	"slices"
	"strings"
)

// Kinds is a set of kinds of finding. A set of one stands for that kind.
type Kinds uint16

// The kinds of finding.
const (
	Denied Kinds = 1 << iota
	Unmatched
	WrongType
	ValueTooBig
	TTLTooLong
	TTLTooShort
	MissingTTL
	OverCap
	WrongEndTrim
	TooManyKeys
	DeadInvalidation

	// AllKinds is the set of them all.
	AllKinds = DeadInvalidation<<1 - 1
)

// Severity ranks a finding. P1 is the worst, and sorts first.
type Severity string

// The severities.
const (
	P1 Severity = "P1"
	P2 Severity = "P2"
	P3 Severity = "P3"
)

var kinds = map[Kinds]struct {
	name     string
	severity Severity
}{
	Denied:           {"denied", P1},
	Unmatched:        {"unmatched", P2},
	WrongType:        {"wrong-type", P1},
	ValueTooBig:      {"value-too-big", P2},
	TTLTooLong:       {"ttl-too-long", P2},
	TTLTooShort:      {"ttl-too-short", P2},
	MissingTTL:       {"missing-ttl", P1},
	OverCap:          {"over-cap", P1},
	WrongEndTrim:     {"wrong-end-trim", P1},
	TooManyKeys:      {"too-many-keys", P1},
	DeadInvalidation: {"dead-invalidation", P2},
}

// kindNames has the name of the kind 1<<i at i.
var kindNames = func() (names []string) {
	for kind := range AllKinds.Each() {
		names = append(names, kind.String())
	}
	return names
}()

// ParseKind reads the name of a kind of finding, in any letter case.
func ParseKind(name string) (Kinds, bool) {
	i := slices.Index(kindNames, strings.ToLower(name))
	if i < 0 {
		return 0, false
	}
	return 1 << i, true
}

// Has reports whether the sets share a kind.
func (k Kinds) Has(other Kinds) bool { return k&other != 0 }

// First is the kind of the set that a refusal names.
func (k Kinds) First() Kinds { return k & -k }

// Each yields the kinds of the set one by one.
func (k Kinds) Each() iter.Seq[Kinds] {
	return func(yield func(Kinds) bool) {
		for rest := k; rest != 0 && yield(rest.First()); rest &^= rest.First() {
		}
	}
}

// String is the name of the set's first kind.
func (k Kinds) String() string { return kinds[k.First()].name }

// Severity is that of the set's first kind under a rule, which is nil for an
// unmatched key.
func (k Kinds) Severity(rule *Rule) Severity {
	if rule != nil && rule.Ignore.Has(k.First()) {
		return P3
	}
	return kinds[k.First()].severity
}
