package audit_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// Each workload is what one request sends, with %s for its id.
var workloads = map[string][]string{
	"clean":           {"SET counter:%s v EX 60"},
	"followed up":     {"INCR counter:%s", "EXPIRE counter:%s 60"},
	"pushed, trimmed": {"RPUSH list:%s v", "LTRIM list:%s -3 -1"},
	"all suspect":     {"SET counter:%s v"},
	"all on sight":    {"SET bounded:%s v EX 1"},
	"all unmatched":   {"SET cache:user:%s:profile v EX 60"},
	"unmatched uuids": {"SET session:%s-9f1c-4b7e-a2d3-5c6e7f8a9b0c v EX 60"},
}

// events makes a workload's events from 50 connections, 16 in a row from each.
func (r *rig) events(lines []string, n int) (events []observe.Event) {
	random := rand.New(rand.NewPCG(1, 2))
	clients := make([]observe.Client, 50)
	for len(events) < n {
		id := fmt.Sprint(random.IntN(1e9))
		if strings.Contains(lines[0], "%s-") {
			id = fmt.Sprintf("%08x", random.Uint32())
		}
		for _, line := range lines {
			events = append(events, r.event(&clients[len(events)/16%len(clients)], fmt.Sprintf(line, id)))
		}
	}
	return events
}

// feed tells n events in full batches, as the proxy does.
func (r *rig) feed(events []observe.Event, n int) {
	batch := observe.NewBatch()
	for i := range n {
		if add(batch, &events[i%len(events)]); batch.Full() || i == n-1 {
			for batch.At = time.Now(); r.Waiting() > 1 || !r.Observe(batch); {
				runtime.Gosched()
			}
			batch = observe.NewBatch()
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkEvent includes the proxy's cost of putting the event in a batch. Run it with -cpu 1.
func BenchmarkEvent(b *testing.B) {
	for name, lines := range workloads {
		b.Run(name, func(b *testing.B) {
			r := start(b, policy.Audit)
			events := r.events(lines, 1<<16)
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime()
			r.feed(events, b.N)
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
		})
	}
}
