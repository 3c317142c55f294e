// Under the race detector the count of allocations varies from run to run.
//go:build !race

package audit_test

import (
	"strings"
	"testing"

	"github.com/keybound/keybound/policy"
)

func TestAnEventAllocatesNothing(t *testing.T) {
	for name, lines := range workloads {
		t.Run(name, func(t *testing.T) {
			r := start(t, policy.Audit, withPolicy(strings.Replace(rules, "300ms", "1h", 1)))
			events := r.events(lines, 1<<10)
			r.Judge(events)
			if n := testing.AllocsPerRun(10, func() { r.Judge(events) }); n > 0 {
				t.Errorf("%v allocations for %d events", n, len(events))
			}
		})
	}
}
