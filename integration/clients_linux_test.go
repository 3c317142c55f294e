package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func TestMemoryReturnsAfterABurstWhileItsClientsStay(t *testing.T) {
	const clients, valueBytes, slack = 12, 8 << 20, 24 << 20
	for _, mode := range []string{"audit", "enforce"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			proxy := harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), Policy: clientPolicy, Mode: mode})
			resident := func() uint64 { return readProc(t, proxy, procfs.Proc.NewStatus).VmRSS }
			idle, value := resident(), strings.Repeat("v", valueBytes)

			// Each command lacks its end until all have been sent, so all are held at once.
			burst := make([]*redistest.Raw, clients)
			for i := range burst {
				burst[i] = redistest.Dial(t, proxy.Addr)
				burst[i].Write(strings.TrimSuffix(redistest.Encode("GETSET", "app:large", value), "\r\n"))
			}
			for i, client := range burst {
				client.Write("\r\n")
				if reply := client.Read(); i > 0 && len(reply) < valueBytes {
					t.Fatalf("GETSET answered %.100q", reply)
				}
			}
			redistest.Eventually(t, func() error {
				if now := resident(); now > idle+slack {
					return fmt.Errorf("%d MiB are resident, and %d were before the burst", now>>20, idle>>20)
				}
				return nil
			})
		})
	}
}
