package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/render"
)

const (
	// sampleKeys is how many keys --show-keys shows of each row, and sampleBytes
	// how much of each.
	sampleKeys  = 3
	sampleBytes = 256
)

func (u *Usage) add(db int, state *inspect.State) {
	u.Keys++
	u.Bytes += state.Memory
	u.addDB(db)
	u.addType(state.Type, 1)
	if state.Type == "string" {
		u.LargestBytes = max(u.LargestBytes, state.Size)
	} else {
		u.LargestSize = max(u.LargestSize, state.Size)
	}
	t := &u.TTLs
	switch ttl := state.TTL; {
	case state.FieldsExpire:
		t.Fields++
	case ttl == 0:
		t.None++
	case ttl < time.Minute:
		t.UnderMinute++
	case ttl < time.Hour:
		t.UnderHour++
	case ttl < 24*time.Hour:
		t.UnderDay++
	case ttl < 30*24*time.Hour:
		t.UnderMonth++
	default:
		t.Longer++
	}
	millis := audit.Millis(state.TTL.Milliseconds())
	t.widen(millis, millis)
}

func (u *Usage) merge(other *Usage) {
	u.Keys += other.Keys
	u.Bytes += other.Bytes
	for _, db := range other.DBs {
		u.addDB(db)
	}
	for name, keys := range other.Types {
		u.addType(name, keys)
	}
	u.LargestSize, u.LargestBytes = max(u.LargestSize, other.LargestSize), max(u.LargestBytes, other.LargestBytes)
	for _, key := range other.SampleKeys {
		u.SampleKeys = withSample(u.SampleKeys, key)
	}
	t, o := &u.TTLs, &other.TTLs
	t.None, t.Fields, t.Longer = t.None+o.None, t.Fields+o.Fields, t.Longer+o.Longer
	t.UnderMinute, t.UnderHour = t.UnderMinute+o.UnderMinute, t.UnderHour+o.UnderHour
	t.UnderDay, t.UnderMonth = t.UnderDay+o.UnderDay, t.UnderMonth+o.UnderMonth
	t.widen(o.Min, o.Max)
}

func (u *Usage) addDB(db int) {
	if at, found := slices.BinarySearch(u.DBs, db); !found {
		u.DBs = slices.Insert(u.DBs, at, db)
	}
}

func (u *Usage) addType(name string, keys int64) {
	if u.Types == nil {
		u.Types = map[string]int64{}
	}
	u.Types[name] += keys
}

func (t *TTLs) widen(low, high audit.Millis) {
	if high > 0 {
		t.Min, t.Max = min(cmp.Or(t.Min, low), low), max(t.Max, high)
	}
}

func withSample(samples []string, key string) []string {
	if len(samples) == sampleKeys {
		return samples
	}
	return append(samples, render.Text(key[:min(len(key), sampleBytes)]))
}
