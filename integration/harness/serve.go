package harness

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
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
	// Addr is where clients connect.
	Addr string
	// AdminAddr is the admin port's host and port, and AdminURL its base URL.
	AdminAddr, AdminURL string
	// PolicyFile is the file that SIGHUP reloads.
	PolicyFile string

	tb      testing.TB
	options Options
	logFile string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Serve starts keybound on free loopback ports, and waits until it is ready.
func Serve(tb testing.TB, options Options) *Proxy {
	tb.Helper()
	p := &Proxy{PolicyFile: options.PolicyFile, tb: tb, options: options, logFile: filepath.Join(tb.TempDir(), "log")}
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
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		p.tb.Fatal(err)
	}
	defer log.Close()

	cmd, exited := Command(p.tb, slices.Concat(args, p.options.Flags)...), make(chan struct{})
	cmd.Env = append(cmd.Env, p.options.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := redistest.Spawn(cmd); err != nil {
		p.tb.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	p.tb.Cleanup(p.Kill)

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

// Log is all that keybound has written to stdout and stderr, across restarts.
func (p *Proxy) Log() string {
	p.tb.Helper()
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		p.tb.Error(err)
	}
	return string(text)
}

// Process is keybound's process, for signals.
func (p *Proxy) Process() *os.Process { return p.cmd.Process }

// Running reports whether the process has yet to end.
func (p *Proxy) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait waits for keybound to end, and returns its exit code.
func (p *Proxy) Wait() int {
	p.tb.Helper()
	redistest.Eventually(p.tb, func() error {
		if p.Running() {
			return fmt.Errorf("%s did not end", p.cmd)
		}
		return nil
	})
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends keybound at once, as kill -9 does.
func (p *Proxy) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Restart kills keybound if it runs, and starts it again on the same ports.
func (p *Proxy) Restart() {
	p.tb.Helper()
	p.Kill()
	if !p.start() {
		p.tb.Fatalf("keybound serve ended with code %d", p.Wait())
	}
}
