package audit_test

import (
	"strings"
	"testing"

	"github.com/keybound/keybound/policy"
)

func TestAFlushWithinGraceHidesNothing(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		mode      policy.Mode
		script    string
		findings  []string
		unchecked uint64
	}{
		"a repair is proof":                   {policy.Repair, "INCR counter:1", []string{"P1 missing-ttl counter INCR app repaired, would be repaired, 1"}, 0},
		"a length past the cap is proof":      {policy.Audit, "RPUSH list:1 a b c d", []string{"P1 over-cap list RPUSH app reported, would be repaired, 1"}, 0},
		"a bare SET is proof":                 {policy.Audit, "SET counter:1 v", []string{"P1 missing-ttl counter SET app reported, would be repaired, 1"}, 0},
		"a new list is proof":                 {policy.Audit, "RPUSH counter:1 a", []string{"P1 missing-ttl counter RPUSH app reported, would be repaired, 1"}, 0},
		"however long the write takes":        {policy.Audit, "BLPOP none 0.4; RPUSH counter:1 a", []string{"P1 missing-ttl counter RPUSH app reported, would be repaired, 1"}, 0},
		"a list that was popped is unchecked": {policy.Audit, "RPUSH counter:1 a; LPOP counter:1", nil, 1},
		"a write in doubt is unchecked":       {policy.Audit, "INCR counter:1", nil, 1},
		"a write that was followed up is not": {policy.Repair, "INCR counter:1; EXPIRE counter:1 60", nil, 0},
	} {
		cases[name] = func(t *testing.T) {
			p := startProxy(t, c.mode)
			p.run("PIPELINE " + strings.ReplaceAll(c.script, ";", ",") + ", FLUSHDB")
			if got := p.expect(c.findings...).Unchecked; got["flushed"] != c.unchecked {
				t.Errorf("unchecked: %v", got)
			}
		}
	}
	together(t, cases)
}
