package serve_test

import (
	"encoding/json"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

// startOld runs a server that hides its version, and lacks a command of 7.0.
func startOld(t *testing.T) *redistest.Server {
	return redistest.Start(t, "--rename-command", "hello", "", "--rename-command", "info", "", "--rename-command", "pexpiretime", "")
}

func TestWrongUseGetsOneMessage(t *testing.T) {
	t.Parallel()
	locked := redistest.Setup{Password: "right"}.Start(t)
	precious := harness.WriteFile(t, "precious", "no socket, and no state")
	repair := harness.WriteFile(t, "policy.yaml", policyIn("repair", "1h"))
	for _, test := range []struct {
		name, want string
		flags      []string
	}{
		{"a wrong password", "does not accept the user and password", []string{"--upstream", "redis://:hunter2@" + locked.Addr, "--wait", "1h"}},
		{"a URL without a scheme", "bad upstream URL", []string{"--upstream", ":hunter2@" + locked.Addr}},
		{"repair mode before an old Redis", "needs Redis 7.0", []string{"--upstream", startOld(t).URL(), "--policy", repair}},
		{"a mode without a policy", "needs --policy", []string{"--mode", "enforce"}},
		{"an unknown mode", "audit", []string{"--policy", repair, "--mode", "strict"}},
		{"a port without a colon", "write host:port", []string{"--listen", "6380"}},
		{"a socket's path that is a file", "in use", []string{"--listen", precious}},
		{"a damaged state file", precious, []string{"--state", precious}},
		{"a duration without a unit", "has no unit", []string{"--drain-timeout", "10"}},
		{"an unknown driver", "epoll or goroutines", []string{"--driver", "uring"}},
		{"a key without its certificate", "needs a certificate", []string{"--tls-key", precious}},
		{"TLS files for a plain URL", "begin the URL with rediss", []string{"--upstream-ca", redistest.NewAuthority(t).File}},
	} {
		t.Run(test.name, func(t *testing.T) {
			cmd := harness.Command(t, append([]string{"serve"}, test.flags...)...)
			cmd.Env = append(cmd.Env, "KEYBOUND_LISTEN=127.0.0.1:0", "KEYBOUND_UPSTREAM="+locked.URL())
			got := harness.Finish(t, cmd)
			if got.Code != 2 || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, test.want) || strings.Contains(got.Stderr, "hunter2") {
				t.Errorf("want code 2 and one line with %q, got %+v", test.want, got)
			}
		})
	}
	if text, _ := os.ReadFile(precious); string(text) != "no socket, and no state" {
		t.Errorf("the file now holds %q", text)
	}
}

func TestPortZeroIsLoggedAsBound(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	log, _ := start(t, "--upstream", server.URL()+"/3", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	var line struct{ Listen, Admin, Mode string }
	must(t, json.Unmarshal([]byte(await(t, "}\n", log)), &line))
	redistest.Dial(t, line.Listen).Do("SET", "k", "v")
	if server.Do("exists", "k") != int64(1) {
		t.Error("the URL's database was chosen for a client")
	}
	if health := harness.Run(t, "health", "--admin", line.Admin); health.Code != 0 || line.Mode != "audit" {
		t.Errorf("%+v, %+v", line, health)
	}
}

func TestUnixSocketsOnBothSidesSurviveAKill(t *testing.T) {
	t.Parallel()
	server, upstream := redistest.StartUnix(t)
	socket := redistest.SocketPath(t)
	flags := []string{"--upstream", "unix://" + upstream, "--listen", "unix://" + socket, "--log-format", "text"}
	for range 2 {
		log, kill := start(t, flags...)
		await(t, "INFO  listening", log)
		if second := harness.Run(t, append([]string{"serve"}, flags...)...); !strings.Contains(second.Stderr, "in use") {
			t.Errorf("a second keybound on a live socket: %+v", second)
		}
		conn, err := net.Dial("unix", socket)
		must(t, err)
		redistest.NewRaw(t, conn).Do("INCR", "k")
		kill()
	}
	if got := server.Do("get", "k"); got != "2" {
		t.Errorf("the counter is %v", got)
	}
}

func TestServeWaitsForRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	options := harness.Options{Upstream: server.URL(), Flags: []string{"--wait", "1h"}, Unready: true}
	patient, stopped := harness.Serve(t, options), harness.Serve(t, options)
	await(t, "503 not ready: cannot reach Redis", page(patient, "/readyz"))
	await(t, "waiting for Redis", patient.Log)
	ready, live := harness.Run(t, "health", "--admin", patient.AdminAddr), harness.Run(t, "health", "--live", "--admin", patient.AdminAddr)
	if ready.Code != 1 || !strings.Contains(ready.Stderr, "cannot reach Redis") || live.Code != 0 {
		t.Errorf("health: %+v; with --live: %+v", ready, live)
	}
	must(t, stopped.Process().Signal(syscall.SIGTERM))
	if code := stopped.Wait(); code != 0 {
		t.Errorf("SIGTERM while waiting gives code %d", code)
	}

	server.Restart()
	await(t, "200 ok", page(patient, "/readyz"))
	must(t, patient.Client().Ping(t.Context()).Err())
}

func TestClientsBringThePasswordThatTheURLLacks(t *testing.T) {
	t.Parallel()
	server := redistest.Setup{Password: "pw"}.Start(t)
	p := harness.Serve(t, harness.Options{Upstream: "redis://" + server.Addr, Policy: policyIn("repair", "1h")})
	client := redis.NewClient(&redis.Options{Addr: p.Addr, Password: "pw"})
	defer client.Close()
	must(t, client.Incr(t.Context(), "job:1").Err())
	if ttl := client.TTL(t.Context(), "job:1").Val(); ttl < time.Minute {
		t.Errorf("the TTL is %v", ttl)
	}
	if log := p.Log(); strings.Count(log, "wants a password") != 1 {
		t.Errorf("want one warning in:\n%s", log)
	}
}

func TestMutualTLSOnBothSides(t *testing.T) {
	t.Parallel()
	inner, outer := redistest.NewAuthority(t), redistest.NewAuthority(t)
	ownCert, ownKey := inner.Issue("keybound")
	cert, key := outer.Issue("first")
	p := harness.Serve(t, harness.Options{
		Upstream: redistest.Setup{TLS: inner}.Start(t).URL(), Policy: policyIn("repair", "1h"),
		Flags: []string{"--tls-cert", cert, "--tls-key", key, "--tls-client-ca", outer.File},
		Env:   []string{"KEYBOUND_UPSTREAM_CA=" + inner.File, "KEYBOUND_UPSTREAM_CERT=" + ownCert, "KEYBOUND_UPSTREAM_KEY=" + ownKey},
	})
	client := redis.NewClient(&redis.Options{Addr: p.Addr, TLSConfig: outer.ClientConfig()})
	defer client.Close()
	must(t, client.Incr(t.Context(), "job:1").Err())
	if ttl := client.TTL(t.Context(), "job:1").Val(); ttl < time.Minute {
		t.Errorf("the TTL is %v", ttl)
	}

	anonymous := outer.ClientConfig()
	anonymous.Certificates = nil
	stranger := redis.NewClient(&redis.Options{Addr: p.Addr, TLSConfig: anonymous, MaxRetries: -1})
	defer stranger.Close()
	if stranger.Ping(t.Context()).Err() == nil || p.Client().Ping(t.Context()).Err() == nil {
		t.Error("a client without a certificate, or without TLS, is served")
	}
}

func TestBashCompletesCommandsAndFlags(t *testing.T) {
	t.Parallel()
	if script := harness.Run(t, "completion", "bash"); !strings.Contains(script.Stdout, "-C keybound") {
		t.Errorf("the script: %+v", script)
	}
	for line, want := range map[string]string{"keybound ser": "serve\n", "keybound serve --pol": "--policy\n"} {
		cmd := harness.Command(t)
		cmd.Env = append(cmd.Env, "COMP_LINE="+line)
		if got := harness.Finish(t, cmd); got.Stdout != want {
			t.Errorf("%s: %+v", line, got)
		}
	}
}
