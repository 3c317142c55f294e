package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func TestEachClientHasItsOwnRightsOnSharedLinksToo(t *testing.T) {
	onEachServer(t, func(t *testing.T, setup redistest.Setup) {
		server := setup.Start(t)
		proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy})
		admin := server.Raw()
		admin.Do("SET", "secret", "s")
		admin.Do("ACL", "SETUSER", "boss", "on", ">boss", "~*", "+@all")
		admin.Do("ACL", "SETUSER", "clerk", "on", ">clerk", "~public*", "+@all")

		// These keep a link of the default user, and one of the boss, open and busy.
		crowd := startJournal(t, proxy.Addr)
		bosses := redis.NewClient(&redis.Options{Addr: proxy.Addr, Username: "boss", Password: "boss", Protocol: 2})
		t.Cleanup(func() { _ = bosses.Close() })
		busy := startWorkers(t, 4, func(int, int) error { return bosses.Get(context.Background(), "secret").Err() })
		crowd.advance(t, 300)
		busy.advance(t, 300)

		expect := func(when string, client *redistest.Raw, want string) {
			t.Helper()
			for range 50 {
				client.Do("PING")
				if got := client.Do("GET", "secret"); !strings.HasPrefix(got, want) {
					t.Fatalf("%s: got %q, want %q", when, got, want)
				}
			}
		}
		login := func(user, password string) *redistest.Raw {
			client := redistest.Dial(t, proxy.Addr)
			client.Do("AUTH", user, password)
			return client
		}
		clerk, boss := login("clerk", "clerk"), login("boss", "boss")
		expect("the clerk", clerk, "-NOPERM")
		expect("the boss", boss, "$1")

		clerk.Write(redistest.Encode("PING") + redistest.Encode("AUTH", "boss", "guess") + redistest.Encode("SET", "public", "1"))
		if got := clerk.Read() + clerk.Read()[:10] + clerk.Read(); got != "+PONG\r\n-WRONGPASS+OK\r\n" {
			t.Errorf("a pipelined guess got %q", got)
		}
		expect("after a failed AUTH", clerk, "-NOPERM")
		clerk.Do("HELLO", "2", "AUTH", "boss", "guess")
		expect("after a failed HELLO", clerk, "-NOPERM")

		// Redis 8 leaves the error out of EXEC's reply, and the OK after it must not pass for AUTH's.
		sneak := login("clerk", "clerk")
		sneak.Write(redistest.Encode("MULTI") + redistest.Encode("AUTH", "boss", "guess") + redistest.Encode("SET", "public", "1") +
			redistest.Encode("EXEC") + strings.Repeat(redistest.Encode("PING")+redistest.Encode("GET", "secret"), 20) + redistest.Encode("QUIT"))
		must(t, sneak.Conn.SetReadDeadline(time.Now().Add(time.Second)))
		if got, _ := io.ReadAll(sneak.Conn); strings.Contains(string(got), "$1\r\ns") {
			t.Errorf("after a guess inside MULTI: %q", got)
		}

		admin.Do("ACL", "SETUSER", "boss", "resetpass", ">changed")
		expect("a session from before the password changed", boss, "$1")
		admin.Do("ACL", "SETUSER", "default", "resetpass", ">locked")
		expect("a login with the old password", login("boss", "boss"), "-NOAUTH")
		expect("a new client, once the default user has a password", redistest.Dial(t, proxy.Addr), "-NOAUTH")
		boss.Do("RESET")
		expect("after RESET", boss, "-NOAUTH")

		admin.Do("ACL", "DELUSER", "clerk")
		if rest := clerk.Rest(); rest != "" {
			t.Errorf("a deleted user was sent %q", rest)
		}
	})
}

func TestAStrangerGetsSmallFramesAndRaisesNothing(t *testing.T) {
	server := redistest.Setup{Password: "secret"}.Start(t)
	policy := strings.Replace(faultPolicy, "unmatched: allow", "unmatched: reject\ndeny_commands: [KEYS]", 1)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: policy})
	for _, frames := range []string{
		"*11\r\n", "*2\r\n$3\r\nGET\r\n$16385\r\n",
		"SET stray 1\r\nKEYS *\r\nRPUSH capped:1 a\r\nSET string:1 a\r\nMULTI\r\nSET stray 1\r\nEXEC\r\nQUIT\r\n",
	} {
		direct, proxied := server.Raw(), redistest.Dial(t, proxy.Addr)
		direct.Write(frames)
		proxied.Write(frames)
		if got, want := proxied.Rest(), direct.Rest(); got != want {
			t.Errorf("%q: got %q, Redis answers %q", frames, got, want)
		}
	}

	// The URL's password is keybound's own. A client that brings it is let in, and then judged.
	client := redistest.Dial(t, proxy.Addr)
	client.Write(redistest.Encode("AUTH", "secret") + redistest.Encode("LPUSH", "stray", strings.Repeat("v", 20_000)))
	if got := client.Read() + client.Read(); !strings.HasPrefix(got, "+OK\r\n-POLICY unmatched") {
		t.Errorf("got %q", got)
	}
	redistest.Eventually(t, func() error {
		if found := proxy.Findings(); len(found) != 1 || found[0].Command != "LPUSH" {
			return fmt.Errorf("findings: %+v", found)
		}
		return nil
	})
}

func TestMutualTLSOnBothSides(t *testing.T) {
	authority, stranger := redistest.NewAuthority(t), redistest.NewAuthority(t)
	server := redistest.Setup{TLS: authority}.Start(t)
	cert, key := authority.Issue("first")
	flags := []string{
		"--tls-cert", cert, "--tls-key", key, "--tls-client-ca", authority.File,
		"--upstream-cert", cert, "--upstream-key", key, "--upstream-ca", authority.File,
	}
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: faultPolicy, Flags: flags})
	push := func(config *tls.Config) error {
		client := redis.NewClient(&redis.Options{Addr: proxy.Addr, TLSConfig: config, MaxRetries: -1, DialerRetries: 1})
		defer client.Close()
		return client.RPush(t.Context(), "capped:1", 1, 2, 3, strings.Repeat("v", 1<<20)).Err()
	}
	must(t, push(authority.ClientConfig()))
	if length := server.Client().LLen(t.Context(), "capped:1").Val(); length != 3 {
		t.Errorf("the list has %d elements", length)
	}
	anonymous, foreign := authority.ClientConfig(), authority.ClientConfig()
	anonymous.Certificates, foreign.Certificates = nil, stranger.ClientConfig().Certificates
	for name, config := range map[string]*tls.Config{"no TLS": nil, "no certificate": anonymous, "another authority's": foreign} {
		if push(config) == nil {
			t.Errorf("a client with %s was let in", name)
		}
	}

	newCert, newKey := authority.Issue("second")
	must(t, os.Rename(newKey, key))
	must(t, os.Rename(newCert, cert))
	redistest.Eventually(t, func() error {
		conn, err := tls.Dial("tcp", proxy.Addr, authority.ClientConfig())
		if err != nil {
			return err
		}
		defer conn.Close()
		if name := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; name != "second" {
			return fmt.Errorf("the certificate is still %q", name)
		}
		return nil
	})

	result := harness.Run(t, "serve", "--listen", "127.0.0.1:0", "--wait", "0", "--upstream", server.URL(), "--upstream-cert", cert, "--upstream-key", key)
	if result.Code != 2 || !strings.Contains(result.Stderr, "certificate") {
		t.Errorf("a Redis of an unknown authority: %+v", result)
	}
}

func TestUnixSocketsOnBothSides(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, flags []string) {
		server, upstream := redistest.StartUnix(t)
		socket := filepath.Join(filepath.Dir(upstream), "keybound.sock")
		harness.Serve(t, harness.Options{Upstream: "unix://" + upstream, Policy: faultPolicy, Flags: append(flags, "--listen", socket)})
		client := redis.NewClient(&redis.Options{Network: "unix", Addr: socket})
		defer client.Close()
		must(t, client.Incr(t.Context(), "string:1").Err())
		if ttl := server.Client().TTL(t.Context(), "string:1").Val(); ttl <= 0 {
			t.Errorf("the TTL is %v", ttl)
		}
	})
}

func TestNoSecretReachesAnyOutput(t *testing.T) {
	const password, value, id, address, token = "pl4nted-pass", "pl4nted-value", "80417723", "pl4nted@example.org", "f3a9c1d27be04c55a1d2e3f4a5b6c7d8"
	server := redistest.Setup{Password: password, Args: []string{"--user", "app", "on", ">" + password + "2", "~*", "+@all"}}.Start(t)
	state := filepath.Join(t.TempDir(), "state.json")
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Flags: []string{"--state", state, "--log-level", "debug"}, Policy: `
version: 1
mode: enforce
grace: 100ms
deny_commands: [KEYS]
rules:
  - {key: "typed:<id...>", type: hash, ttl: 1h, max_ttl: 2h, max_value_bytes: 5}
  - {key: "token:<id...>", ttl: required}
  - {key: "queue:<id...>", type: list, ttl: 1h, cap: 1, overflow: reject}
  - {key: "closed:<id...>", deny: true}
`})
	outputs := map[string]string{}
	client := redistest.Dial(t, proxy.Addr)
	client.Do("AUTH", "app", password+"-wrong")
	client.Do("HELLO", "3", "AUTH", "app", password+"2")
	for _, part := range []string{id, address, token} {
		for _, command := range []string{
			"SET typed:K V", "HSET typed:K V V", "HSET typed:K f v", "EXPIRE typed:K 99999", "SET token:K V", "INCR token:K", "PERSIST typed:K",
			"RPUSH queue:K V V", "SET closed:K V", "SET stray:K V", "SADD stray/K/set V", "KEYS K", "DEL queue:K",
		} {
			outputs["the replies"] += client.Do(strings.Fields(strings.NewReplacer(":K", ":"+part, "/K", "/"+part, " K", " "+part, " V", " "+value).Replace(command))...)
		}
	}
	client.Do(value, value)
	broken := redistest.Dial(t, proxy.Addr)
	broken.Write("*2\r\n$4\r\nAUTH\r\n" + password + "\r\n")
	broken.Rest()
	redistest.Eventually(t, func() error {
		if found := proxy.Findings(); len(found) < 11 {
			return fmt.Errorf("only %d findings: %+v", len(found), found)
		}
		return nil
	})

	for _, path := range []string{"/", "/findings", "/report", "/metrics", "/healthz", "/readyz"} {
		_, outputs[path] = proxy.Get(path)
	}
	wrong := strings.Replace(server.URL(), password, password+"-wrong", 1)
	for _, args := range [][]string{
		{"report", "--admin", proxy.AdminAddr}, {"report", "--admin", proxy.AdminAddr, "--format", "json"},
		{"learn", "--admin", proxy.AdminAddr, "--upstream", server.URL()},
		{"scan", "--policy", proxy.PolicyFile, "--upstream", server.URL(), "--format", "json"},
		{"sweep", "--policy", proxy.PolicyFile, "--upstream", server.URL()},
		{"scan", "--upstream", wrong}, {"serve", "--wait", "0", "--listen", "127.0.0.1:0", "--upstream", wrong},
		{"scan", "--upstream", "redis://:" + password + "@127.0.0.1:port"},
	} {
		result := harness.Run(t, args...)
		outputs[fmt.Sprint(args[:2], len(outputs))] = result.Stdout + result.Stderr
	}
	must(t, proxy.Process().Signal(syscall.SIGTERM))
	proxy.Wait()
	saved, err := os.ReadFile(state)
	must(t, err)
	outputs["the log"], outputs["the state file"] = proxy.Log(), string(saved)

	for name, output := range outputs {
		for _, secret := range []string{"pl4nted", id, token} {
			if at := strings.Index(output, secret); at >= 0 || output == "" {
				t.Errorf("%s is empty or holds %q: %q", name, secret, output[max(at-80, 0):min(at+80, len(output))])
			}
		}
	}
}
