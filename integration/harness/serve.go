package harness

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/redistest"
)

// Options says how to run `keybound serve`.
type Options struct {
	// Upstream is the upstream URL, such as (*redistest.Server).URL gives.
	Upstream string
	// Policy is a policy's text, and PolicyFile the path of one. With neither,
	// keybound runs without a policy.
	Policy, PolicyFile string
	// Mode overrides the policy's mode.
	Mode string
	// Flags and Env are further flags, and variables as NAME=value.
	Flags, Env []string
	// Unready waits for /healthz alone, for an upstream that cannot serve yet.
	Unready bool
}

// Proxy is a running `keybound serve` that ends with its test. Its log is shown
// if the test fails.
type Proxy struct {
	*redistest.Program
	// Addr is where clients connect.
	Addr string
	// AdminAddr is the admin port's host and port, and AdminURL its base URL.
	AdminAddr, AdminURL string
	// PolicyFile is the file that SIGHUP reloads.
	PolicyFile string

	tb      testing.TB
	options Options
}

// Serve starts keybound on free loopback ports, and waits until it is ready.
func Serve(tb testing.TB, options Options) *Proxy {
	tb.Helper()
	p := &Proxy{PolicyFile: options.PolicyFile, tb: tb, options: options}
	p.Program = redistest.NewProgram(tb, func() {
		tb.Helper()
		if !p.start() {
			tb.Fatalf("keybound serve ended with code %d", p.Wait())
		}
	})
	if options.Policy != "" {
		p.PolicyFile = WriteFile(tb, "policy.yaml", options.Policy)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("keybound's log:\n%s", p.Log())
		}
	})
	// Another test may take a free port before keybound binds it.
	for range 3 {
		p.Addr, p.AdminAddr = FreeAddr(tb), FreeAddr(tb)
		p.AdminURL = "http://" + p.AdminAddr
		if p.start() {
			return p
		}
		if !strings.Contains(p.Log(), "in use") {
			break
		}
	}
	tb.Fatalf("keybound serve ended with code %d", p.Wait())
	return nil
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(tb testing.TB) string {
	tb.Helper()
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(redistest.FreePort(tb)))
}

// start reports whether keybound became ready, and did not end instead.
func (p *Proxy) start() bool {
	p.tb.Helper()
	args := []string{"serve", "--listen", p.Addr, "--admin", p.AdminAddr, "--upstream", p.options.Upstream}
	if p.PolicyFile != "" {
		args = append(args, "--policy", p.PolicyFile)
	}
	if p.options.Mode != "" {
		args = append(args, "--mode", p.options.Mode)
	}
	cmd := Command(p.tb, slices.Concat(args, p.options.Flags)...)
	cmd.Env = append(cmd.Env, p.options.Env...)
	if err := p.Launch(cmd); err != nil {
		p.tb.Fatal(err)
	}

	probe := "/readyz"
	if p.options.Unready {
		probe = "/healthz"
	}
	redistest.Eventually(p.tb, func() error {
		status, body, err := p.get(probe)
		if status == http.StatusOK || !p.Running() {
			return nil
		}
		if err != nil {
			return err
		}
		return fmt.Errorf("%s answers %d: %s", probe, status, body)
	})
	return p.Running()
}

// URL is the proxy's address as a Redis URL.
func (p *Proxy) URL() string { return "redis://" + p.Addr }

// Client returns a client that goes through the proxy and never retries.
func (p *Proxy) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: p.Addr, MaxRetries: -1, ReadTimeout: patience})
	p.tb.Cleanup(func() { _ = client.Close() })
	return client
}
