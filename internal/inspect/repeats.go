package inspect

import "hash/maphash"

// recentKeys is how many of the latest keys are always remembered.
const recentKeys = 1 << 17

// repeats recognises the keys that SCAN returns again, in bounded memory. SCAN
// goes in the order of its keys' hashes, and repeats only when the table has
// shrunk: it then steps back to the start of the bucket that it is in. So a
// repeat is among the latest keys, unless the table shrank recentKeys-fold.
type repeats struct {
	seed         maphash.Seed
	newer, older map[uint64]struct{}
}

func newRepeats() *repeats {
	return &repeats{seed: maphash.MakeSeed(), newer: map[uint64]struct{}{}, older: map[uint64]struct{}{}}
}

// seen reports whether the key came before, and remembers it.
func (r *repeats) seen(key string) bool {
	hash := maphash.String(r.seed, key)
	if len(r.newer) == recentKeys {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	_, old := r.older[hash]
	before := len(r.newer)
	r.newer[hash] = struct{}{}
	return old || len(r.newer) == before
}
