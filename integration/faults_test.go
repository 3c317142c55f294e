package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func TestAKilledProxyLeavesNoKeyUnbounded(t *testing.T) {
	for name, size := range map[string]int{"small writes": 8, "400 KB writes": 400_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
			direct, value := server.Client(), strings.Repeat("v", size)
			for kill := range 50 {
				client := redis.NewClient(&redis.Options{Addr: proxy.Addr, MaxRetries: -1, DialerRetries: 1})
				load := startWorkers(t, 6, func(worker, n int) error {
					ctx, id := context.Background(), fmt.Sprintf("%d:%d:%d", kill, worker, n)
					pipe := client.Pipeline()
					if n%3 == 0 {
						pipe = client.TxPipeline()
					}
					pipe.RPush(ctx, "capped:"+id, 1, 2, 3, 4, value)
					pipe.Set(ctx, "string:"+id, value, 0)
					pipe.HSet(ctx, "hash:"+id, "field", value)
					_, err := pipe.Exec(ctx)
					return err
				})
				load.advance(t, 6)
				proxy.Kill()
				load.stop()
				_ = client.Close()
				unbounded, err := direct.Eval(t.Context(), `
					for _, key in ipairs(redis.call('KEYS', '*')) do
						if redis.call('TTL', key) < 0 or (key:find('capped') and redis.call('LLEN', key) > 3) then return key end
						redis.call('DEL', key)
					end return ''`, nil).Text()
				if err != nil || unbounded != "" {
					t.Fatalf("after kill %d: %q is unbounded (%v)", kill, unbounded, err)
				}
				proxy.Restart()
			}
		})
	}
}

func expectReadiness(t *testing.T, proxy *harness.Proxy, want int) {
	t.Helper()
	redistest.Eventually(t, func() error {
		if status, body := proxy.Get("/readyz"); status != want {
			return fmt.Errorf("/readyz answers %d %s, want %d", status, body, want)
		}
		return nil
	})
}

func TestARedisThatRestartsOrStallsGetsNoWriteTwice(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, flags []string) {
		server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "no")
		proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy, Flags: flags})
		load := startJournal(t, proxy.Addr)
		load.advance(t, 500)

		must(t, server.Process().Signal(syscall.SIGSTOP))
		expectReadiness(t, proxy, http.StatusServiceUnavailable)
		must(t, server.Process().Signal(syscall.SIGCONT))
		load.advance(t, 500)
		expectReadiness(t, proxy, http.StatusOK)
		must(t, load.failure())

		server.Kill()
		expectReadiness(t, proxy, http.StatusServiceUnavailable)
		if reply := redistest.Dial(t, proxy.Addr).Rest(); !strings.Contains(reply, "cannot reach Redis") {
			t.Errorf("a client was told %q while Redis was down", reply)
		}
		server.Restart()
		// keybound keeps no memory of the outage, so the very first client is served.
		if reply := redistest.Dial(t, proxy.Addr).Do("PING"); reply != "+PONG\r\n" && !strings.HasPrefix(reply, "-LOADING") {
			t.Errorf("the first client after the restart got %q", reply)
		}
		load.advance(t, 500)
		expectReadiness(t, proxy, http.StatusOK)
		if lost := load.verify(t, server.Client()); lost > 0 {
			t.Errorf("%d acknowledged writes are gone", lost)
		}
	})
}

func TestALoadingRedisSaysSoThroughTheProxy(t *testing.T) {
	server := redistest.Start(t, "--key-load-delay", "1000", "--loading-process-events-interval-bytes", "1024", "--rdbcompression", "no")
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
	direct := server.Raw()
	direct.Do("DEBUG", "POPULATE", "20000", "key", "100")
	direct.Do("SAVE")
	server.Restart()

	want := server.Raw().Do("LPUSH", "capped:1", "x")
	if got := redistest.Dial(t, proxy.Addr).Do("LPUSH", "capped:1", "x"); got != want || !strings.HasPrefix(want, "-LOADING") {
		t.Errorf("got %q, Redis answers %q", got, want)
	}
	expectReadiness(t, proxy, http.StatusServiceUnavailable)
	server.Raw().Do("CONFIG", "SET", "key-load-delay", "0")
	expectReadiness(t, proxy, http.StatusOK)
	client := redistest.Dial(t, proxy.Addr)
	if got := client.Do("LPUSH", "capped:1", "x") + client.Do("TTL", "capped:1"); !strings.HasPrefix(got, ":1\r\n:3") {
		t.Errorf("after loading: %q", got)
	}
}

func TestALinkThatIsCutMidReplyDoublesAndMisdeliversNothing(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, flags []string) {
		server := redistest.Start(t)
		network := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "redis", "127.0.0.1:0", server.Addr)
		must(t, network.Start())
		t.Cleanup(network.Stop)
		proxy := harness.Serve(t, harness.Options{Upstream: "redis://" + network.Listen, Policy: faultPolicy, Flags: flags})
		for _, toxic := range []string{
			`{"name": "cut", "type": "limit_data", "stream": "downstream", "attributes": {"bytes": 2503}}`,
			`{"name": "cut writes", "type": "limit_data", "stream": "upstream", "attributes": {"bytes": 40001}}`,
			`{"name": "pieces", "type": "slicer", "stream": "downstream", "attributes": {"average_size": 23, "size_variation": 20}}`,
		} {
			_, err := network.Toxics.AddToxicJson(strings.NewReader(toxic))
			must(t, err)
		}
		load := startJournal(t, proxy.Addr)
		load.advance(t, 1500)
		if lost := load.verify(t, server.Client()); lost > 0 || load.failure() == nil {
			t.Errorf("%d acknowledged writes are gone; the cuts caused: %v", lost, load.failure())
		}
	})
}

func TestScriptFlushUnderLoadFailsNoRepair(t *testing.T) {
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
	load, direct := startJournal(t, proxy.Addr), server.Client()
	for range 20 {
		load.advance(t, 20)
		must(t, direct.ScriptFlush(t.Context()).Err())
	}
	if lost := load.verify(t, direct); lost > 0 || load.failure() != nil {
		t.Errorf("%d writes are gone; %v", lost, load.failure())
	}
}

func TestRedisClosesTheClientsThatItWouldHaveClosed(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, flags []string) {
		t.Parallel()
		server := redistest.Start(t, "--timeout", "1")
		proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy, Flags: flags})
		load := startJournal(t, proxy.Addr)
		load.advance(t, 200)

		killed, idle := redistest.Dial(t, proxy.Addr), redistest.Dial(t, proxy.Addr)
		idle.Do("PING")
		if reply := server.Raw().Do("CLIENT", "KILL", "ID", strings.Trim(killed.Do("CLIENT", "ID"), ":\r\n")); reply != ":1\r\n" {
			t.Fatalf("CLIENT KILL answered %q", reply)
		}
		if rest := killed.Rest() + idle.Rest(); rest != "" {
			t.Errorf("the killed and the idle client were sent %q", rest)
		}
		// The busy clients have outlived the timeout, though their commands rode a shared link.
		load.advance(t, 200)
		must(t, load.failure())
	})
}

func TestSIGHUPUnderLoadDropsNoConnection(t *testing.T) {
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
	load, client := startJournal(t, proxy.Addr), redistest.Dial(t, proxy.Addr)
	reload := func(text string) {
		must(t, os.WriteFile(proxy.PolicyFile, []byte(text), 0o600))
		must(t, proxy.Process().Signal(syscall.SIGHUP))
	}
	denied := func() error {
		if reply := client.Do("SET", "new:1", "x"); !strings.HasPrefix(reply, "-POLICY denied") {
			return fmt.Errorf("SET answers %q", reply)
		}
		return nil
	}
	reload(faultPolicy + `  - {key: "new:<id>", deny: true}`)
	redistest.Eventually(t, denied)

	reload(faultPolicy + `  - {key: "new:<id>", tll: 5m}`)
	redistest.Eventually(t, func() error {
		_, metrics := proxy.Get("/metrics")
		if !strings.Contains(proxy.Log(), "tll") || !strings.Contains(metrics, `keybound_last_reload_successful 0`) {
			return fmt.Errorf("the bad file is not in both the log and the metrics:\n%s", metrics)
		}
		return nil
	})
	must(t, denied())
	load.advance(t, 200)
	if lost := load.verify(t, server.Client()); lost > 0 || load.failure() != nil {
		t.Errorf("%d writes are gone; %v", lost, load.failure())
	}
}

func TestSIGTERMLetsCommandsInFlightFinish(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, flags []string) {
		t.Parallel()
		server := redistest.Start(t)
		proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy, Flags: append(flags, "--drain-timeout", "3s")})
		load, direct := startJournal(t, proxy.Addr), server.Client()
		served, stuck, open := redistest.Dial(t, proxy.Addr), redistest.Dial(t, proxy.Addr), redistest.Dial(t, proxy.Addr)
		served.Send("BLPOP", "soon", "0")
		stuck.Send("BLPOP", "never", "0")
		open.Do("MULTI")
		open.Do("INCR", "string:open")
		redistest.Eventually(t, func() error {
			if info := direct.Info(t.Context(), "clients").Val(); !strings.Contains(info, "blocked_clients:2") {
				return fmt.Errorf("not yet blocked: %s", info)
			}
			return nil
		})
		load.advance(t, 200)

		must(t, proxy.Process().Signal(syscall.SIGTERM))
		expectReadiness(t, proxy, http.StatusServiceUnavailable)
		must(t, direct.RPush(t.Context(), "soon", "job").Err())
		if got := served.Rest(); got != redistest.Encode("soon", "job") {
			t.Errorf("the blocked client got %q", got)
		}
		if got := open.Do("EXEC"); got != "*1\r\n:1\r\n" {
			t.Errorf("the open transaction got %q", got)
		}
		if got, code := stuck.Rest(), proxy.Wait(); got != "" || code != 0 {
			t.Errorf("at the deadline a client got %q, and keybound ended with %d", got, code)
		}
		if lost := load.verify(t, direct); lost > 0 {
			t.Errorf("%d acknowledged writes are gone", lost)
		}
	})
}
