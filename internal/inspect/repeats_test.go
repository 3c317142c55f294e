package inspect

import (
	"strconv"
	"testing"
)

func TestRepeatsRemembersTheLatestKeysAndNoMore(t *testing.T) {
	r := newRepeats()
	for i := range 3*recentKeys + 10 {
		if r.seen(strconv.Itoa(i)) {
			t.Fatalf("key %d passed for a repeat", i)
		}
	}
	for _, back := range []int{1, 11, recentKeys} {
		if !r.seen(strconv.Itoa(3*recentKeys + 10 - back)) {
			t.Errorf("the key %d back was forgotten", back)
		}
	}
	if held := len(r.newer) + len(r.older); held > 2*recentKeys {
		t.Errorf("%d keys are held", held)
	}
}
