package learn

import (
	"cmp"
	"slices"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

// evidence is what has been seen of some keys.
type evidence struct {
	traffic audit.Row

	// keys counts the stored keys, and lasting those without a TTL.
	keys, lasting int64
	// longestLeft is the most that remained of a stored key's TTL.
	longestLeft time.Duration
	types       []string
	dbs         []int
	// foreign has the presets that leave out some of the keys.
	foreign presetSet
}

func (e *evidence) addKey(db int, stored policy.Stored) {
	e.keys++
	if stored.TTL == 0 && !stored.FieldsExpire {
		e.lasting++
	}
	e.longestLeft = max(e.longestLeft, stored.TTL)
	e.types, e.dbs = with(e.types, stored.Type), with(e.dbs, db)
}

func (e *evidence) addRow(row *audit.Row) {
	nameless := *row
	nameless.Name, nameless.Rule = "", nil
	e.traffic = audit.Merge(&audit.Snapshot{Rows: []audit.Row{e.traffic, nameless}}).Rows[0]
	for name := range row.Types {
		if command.ParseType(name) != command.AnyType {
			e.types = with(e.types, name)
		}
	}
	e.dbs = with(e.dbs, row.DBs...)
}

func (e *evidence) merge(other *evidence) {
	e.addRow(&other.traffic)
	e.keys += other.keys
	e.lasting += other.lasting
	e.longestLeft = max(e.longestLeft, other.longestLeft)
	e.types, e.dbs = with(e.types, other.types...), with(e.dbs, other.dbs...)
	e.foreign |= other.foreign
}

func (e *evidence) coveredBy(presets presetSet) { e.foreign |= ^presets }

func (e *evidence) empty() bool {
	return e.keys == 0 && e.traffic.Writes == 0 && len(e.traffic.Commands) == 0
}

// soleType is the type of all the keys, or empty.
func (e *evidence) soleType() string {
	if len(e.types) != 1 {
		return ""
	}
	return e.types[0]
}

// with adds to a sorted set.
func with[T cmp.Ordered](set []T, values ...T) []T {
	for _, value := range values {
		if at, found := slices.BinarySearch(set, value); !found {
			set = slices.Insert(set, at, value)
		}
	}
	return set
}
