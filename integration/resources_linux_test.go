package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

const mebibyte = 1 << 20

// readProc reads one of the files that the kernel keeps about the proxy's process.
func readProc[File procfs.ProcStatus | procfs.ProcStat](t *testing.T, proxy *harness.Proxy, read func(procfs.Proc) (File, error)) File {
	t.Helper()
	process, err := procfs.NewProc(proxy.Process().Pid)
	must(t, err)
	file, err := read(process)
	must(t, err)
	return file
}

func residentKiB(t *testing.T, proxy *harness.Proxy) int {
	t.Helper()
	return int(readProc(t, proxy, procfs.Proc.NewStatus).VmRSS >> 10)
}

func expectMemoryReturned(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	peak := readProc(t, proxy, procfs.Proc.NewStatus).VmHWM >> 10
	if t.Logf("peak: %d MiB", peak>>10); peak > 150<<10 {
		t.Errorf("keybound grew to %d MiB", peak>>10)
	}
	redistest.Eventually(t, func() error {
		if now := residentKiB(t, proxy); now > 45<<10 {
			return fmt.Errorf("keybound still holds %d MiB", now>>10)
		}
		return nil
	})
}

func TestAClientThatNeverReadsHoldsUpNobody(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, flags []string) {
		server := redistest.Start(t)
		proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy, Flags: flags})
		server.Raw().Do("SET", "big", strings.Repeat("v", mebibyte))
		load := startJournal(t, proxy.Addr)
		load.advance(t, 500)

		// It starts on a shared link, like any busy client.
		slow := redistest.Dial(t, proxy.Addr)
		slow.Do("PING")
		slow.Write(strings.Repeat(redistest.Encode("GET", "big"), 500))
		load.advance(t, 2000)
		load.stop()
		must(t, load.failure())

		want := int64(500*len(fmt.Sprintf("$%d\r\n\r\n", mebibyte)) + 500*mebibyte)
		must(t, slow.Conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if got, err := io.CopyN(io.Discard, slow.Conn, want); err != nil || slow.Do("PING") != "+PONG\r\n" {
			t.Errorf("the slow client got %d of %d bytes: %v", got, want, err)
		}
		expectMemoryReturned(t, proxy)
	})
}

func TestAClientMayWriteAWholePipelineBeforeItReads(t *testing.T) {
	const pairs = 75_000
	onBothDrivers(t, func(t *testing.T, flags []string) {
		server := redistest.Start(t)
		proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy, Flags: flags})
		value := strings.Repeat("v", 300)
		client := redistest.Dial(t, proxy.Addr)
		var pipeline strings.Builder
		for i := range pairs {
			pipeline.WriteString(redistest.Encode("INCR", "string:"+strconv.Itoa(i%100)) + redistest.Encode("ECHO", value))
		}
		client.Write(pipeline.String())
		if reply := redistest.Dial(t, proxy.Addr).Do("PING"); reply != "+PONG\r\n" {
			t.Errorf("another client got %q", reply)
		}
		for i := range pairs {
			if got, want := client.Read()+client.Read(), fmt.Sprintf(":%d\r\n$300\r\n%s\r\n", i/100+1, value); got != want {
				t.Fatalf("pair %d: got %q", i, got)
			}
		}
		expectMemoryReturned(t, proxy)
	})
}

func TestASteadyFlowOfLargeWritesKeepsItsBuffers(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
	write := redistest.Encode("SETEX", "string:1", "100", strings.Repeat("v", mebibyte))
	clients := make([]*redistest.Raw, 32)
	for i := range clients {
		clients[i] = redistest.Dial(t, proxy.Addr)
	}
	before := readProc(t, proxy, procfs.Proc.Stat).MinFlt
	for start := time.Now(); time.Since(start) < 10*time.Second; {
		// keybound holds each write until it has the last byte.
		for _, client := range clients {
			client.Write(write[:len(write)-1])
		}
		time.Sleep(200 * time.Millisecond)
		for _, client := range clients {
			if client.Write("\n"); client.Read() != "+OK\r\n" {
				t.Fatal("a write failed")
			}
		}
		time.Sleep(600 * time.Millisecond)
	}
	pages := int(readProc(t, proxy, procfs.Proc.Stat).MinFlt - before)
	times := float64(pages*os.Getpagesize()) / float64(len(clients)*len(write))
	if t.Logf("the writes' memory was mapped %.1f times", times); times > 2.5 {
		t.Error("buffers in use were given back")
	}
}

func TestIdleClientsCostLittle(t *testing.T) {
	// Each client takes two of keybound's descriptors.
	var files unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &files))
	clients := min(10_000, int(files.Cur)/2-100)
	server := redistest.Start(t, "--maxclients", "11000")
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
	before := residentKiB(t, proxy)
	for i := range clients {
		if reply := redistest.Dial(t, proxy.Addr).Do("SET", "string:"+strconv.Itoa(i), "x", "EX", "100"); reply != "+OK\r\n" {
			t.Fatalf("client %d got %q", i, reply)
		}
	}
	each := float64(residentKiB(t, proxy)-before) / float64(clients)
	if t.Logf("%d clients: %.1f KiB each", clients, each); each > 20 {
		t.Errorf("an idle client costs %.1f KiB", each)
	}
}

func cpuTicks(t *testing.T, proxy *harness.Proxy) int {
	stat := readProc(t, proxy, procfs.Proc.Stat)
	return int(stat.UTime + stat.STime)
}

// descriptors is the lowest limit that covers what an idle keybound has opened.
// Those above 64 were inherited.
func descriptors(t *testing.T, proxy *harness.Proxy) uint64 {
	for fd := uint64(64); fd > 0; fd-- {
		if _, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/%d", proxy.Process().Pid, fd-1)); err == nil {
			return fd
		}
	}
	t.Fatal("keybound has no descriptors")
	return 0
}

func TestWithNoDescriptorsLeftClientsAreToldSo(t *testing.T) {
	// A limit that is known is kept to. One that is used up already is met as errors.
	for name, free := range map[string]uint64{"a low limit": 90, "a limit that is used up": 0, "one to spare": 1, "two": 2, "three": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
			first := redistest.Dial(t, proxy.Addr)
			first.Do("PING")
			var original unix.Rlimit
			must(t, unix.Prlimit(proxy.Process().Pid, unix.RLIMIT_NOFILE, nil, &original))
			must(t, unix.Prlimit(proxy.Process().Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: descriptors(t, proxy) + free, Max: original.Max}, nil))

			refused := 0
			var open []net.Conn
			for i := 0; i < 100 && refused < 5; i++ {
				client := redistest.Dial(t, proxy.Addr)
				switch reply := client.Do("PING"); reply {
				case "+PONG\r\n":
					open = append(open, client.Conn)
				case "-ERR max number of clients reached\r\n":
					refused++
					_ = client.Conn.Close()
					// A scraper would keep the descriptor of a refused client, if that were left free.
					time.Sleep(20 * time.Millisecond)
					scraper := redistest.Dial(t, proxy.AdminAddr).Conn
					_, _ = scraper.Write([]byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
					open = append(open, scraper)
					time.Sleep(20 * time.Millisecond)
				default:
					t.Fatalf("client %d got %q", i, reply)
				}
			}
			before := cpuTicks(t, proxy)
			time.Sleep(time.Second)
			if ticks := cpuTicks(t, proxy) - before; refused < 5 || ticks > 20 || first.Do("PING") != "+PONG\r\n" {
				t.Errorf("%d clients were refused, and an idle second took %d ticks", refused, ticks)
			}

			for _, conn := range open {
				_ = conn.Close()
			}
			must(t, unix.Prlimit(proxy.Process().Pid, unix.RLIMIT_NOFILE, &original, nil))
			if reply := redistest.Dial(t, proxy.Addr).Do("PING"); reply != "+PONG\r\n" {
				t.Errorf("with descriptors to spare, a client got %q", reply)
			}
		})
	}
}
