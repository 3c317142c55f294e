package proxy

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// burstBytes of heap are worth giving back.
	burstBytes = 6 << 20
	// quietBytes of allocation between two looks mean that the burst is over.
	quietBytes = 1 << 20
	// lookEvery is also how long a pooled buffer must have lain unused to be given back.
	lookEvery = 4 * time.Second
)

// returnMemory gives a burst's memory back to the system. A quiet proxy hardly
// allocates, so left alone the collector would not run for minutes.
func (s *Server) returnMemory() {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	// What outlives the first attempts may be a stalled client's, so later ones come more rarely.
	for allocated, quiet := uint64(0), 0; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		total, held := samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()
		if quiet++; total-allocated > quietBytes {
			quiet = 0
		}
		if allocated = total; held > burstBytes && quiet > 0 && (quiet < 4 || quiet%4 == 0) {
			// A steady flow allocates nothing either. One collection takes from the pools
			// only what has not been used since the last, where two would take all.
			debug.FreeOSMemory()
		}
	}
}
