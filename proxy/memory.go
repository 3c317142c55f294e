package proxy

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// burstBytes of heap are worth giving back.
	burstBytes = 6 << 20
	// quietBytes of allocation between two looks mean that the burst is over.
	quietBytes = 1 << 20
	lookEvery  = 2 * time.Second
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
	// What outlives one attempt may be a stalled client's, so the next ones come ever more rarely.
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
		if allocated = total; held > burstBytes && quiet > 0 && (quiet&(quiet-1) == 0 || quiet%8 == 0) {
			// Pools let go of their buffers over two collections.
			runtime.GC()
			debug.FreeOSMemory()
		}
	}
}
