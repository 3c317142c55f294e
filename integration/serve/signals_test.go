package serve_test

import (
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func reload(t *testing.T, p *harness.Proxy, policy string) {
	t.Helper()
	must(t, os.WriteFile(p.PolicyFile, []byte(policy), 0o600))
	must(t, p.Process().Signal(syscall.SIGHUP))
}

func TestAReloadKeepsTheModeFlagAndSurvivesABadFile(t *testing.T) {
	t.Parallel()
	p := harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), Policy: policyIn("audit", "1h"), Mode: "repair"})
	client := p.Client()
	wantTwoDays := func(key string) {
		t.Helper()
		must(t, client.Incr(t.Context(), key).Err())
		if ttl := client.TTL(t.Context(), key).Val(); ttl < 47*time.Hour {
			t.Errorf("%s has a TTL of %v", key, ttl)
		}
	}
	reload(t, p, policyIn("audit", "2d"))
	await(t, "policy reloaded", p.Log)
	wantTwoDays("job:1")

	reload(t, p, policyIn("audit", "60"))
	await(t, "policy.yaml:4:", p.Log)
	await(t, "keybound_last_reload_successful 0", page(p, "/metrics"))
	wantTwoDays("job:2")
}

func TestAReloadCannotRepairBeforeAnOldRedis(t *testing.T) {
	t.Parallel()
	server := startOld(t)
	p := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: policyIn("audit", "1h")})
	server.Kill()
	reload(t, p, policyIn("repair", "1h"))
	await(t, "needs Redis 7.0", p.Log)
	server.Restart()
	redistest.Eventually(t, func() error { return p.Client().Incr(t.Context(), "job:1").Err() })
	if ttl := server.Do("ttl", "job:1"); ttl != int64(-1) {
		t.Errorf("the TTL is %v", ttl)
	}
}

func TestADrainEnds(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		timeout string
		then    func(*testing.T, *harness.Proxy)
	}{
		"at its deadline": {"200ms", func(*testing.T, *harness.Proxy) {}},
		"at a second signal, and is not ready meanwhile": {"1h", func(t *testing.T, p *harness.Proxy) {
			await(t, "503 not ready: draining", page(p, "/readyz"))
			await(t, "200 ok", page(p, "/healthz"))
			await(t, "refused", func() string {
				conn, err := net.Dial("tcp", p.Addr)
				if err != nil {
					return err.Error()
				}
				_ = conn.Close()
				return "accepted"
			})
			must(t, p.Process().Signal(syscall.SIGINT))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			p := harness.Serve(t, harness.Options{Upstream: server.URL(), Flags: []string{"--drain-timeout", test.timeout}})
			server.Do("client", "pause", time.Hour.Milliseconds(), "write")
			_, err := redistest.Dial(t, p.Addr).Conn.Write([]byte(redistest.Encode("INCR", "k")))
			must(t, err)
			server.Await("blocked_clients:1", "info", "clients")

			must(t, p.Process().Signal(syscall.SIGTERM))
			test.then(t, p)
			if code := p.Wait(); code != 0 || !strings.Contains(p.Log(), "had not finished in time") {
				t.Errorf("the exit code is %d", code)
			}
		})
	}
}

func TestTheAdminPortOnlyReadsAndTellsTheTruth(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := harness.Serve(t, harness.Options{Upstream: server.URL()})
	for _, path := range []string{"/", "/findings", "/report", "/metrics", "/healthz", "/readyz"} {
		await(t, "200 ", page(p, path))
		response, err := http.Post(p.AdminURL+path, "text/plain", nil)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != http.StatusMethodNotAllowed {
			t.Errorf("POST %s answers %d", path, response.StatusCode)
		}
	}
	await(t, "404 ", page(p, "/debug/pprof/"))

	must(t, server.Process().Signal(syscall.SIGSTOP))
	await(t, "keybound_upstream_up 0", page(p, "/metrics"))
	await(t, "no answer in time", page(p, "/readyz"))
	must(t, server.Process().Signal(syscall.SIGCONT))
	await(t, "keybound_upstream_up 1", page(p, "/metrics"))
}
