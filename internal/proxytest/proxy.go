// Package proxytest runs a proxy within a test, before a real server.
package proxytest

import (
	"context"
	"errors"
	"net"
	"runtime"
	"testing"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/session"
)

// Setup is one way for a proxy to carry its traffic. No reply may depend on it.
type Setup struct {
	Driver  proxy.Driver
	Sharing session.Sharing
}

// Setups lists each driver of this system, with and without shared links.
func Setups() []Setup {
	setups := []Setup{{proxy.Goroutines, session.Never}, {proxy.Goroutines, session.Always}}
	if runtime.GOOS == "linux" {
		setups = append(setups, Setup{proxy.Epoll, session.Never}, Setup{proxy.Epoll, session.Always})
	}
	return setups
}

func (s Setup) String() string {
	links := map[session.Sharing]string{session.WhenBusy: "default", session.Never: "own", session.Always: "shared"}
	return string(s.Driver) + "," + links[s.Sharing]
}

// Options configure a proxy. The zero Options audit with no rules.
type Options struct {
	Setup
	// Policy is the text of a policy file.
	Policy string
	// Mode, such as "repair", overrides the policy's.
	Mode  string
	Loops int
	// Protected follows the server's protected mode, as serve does.
	Protected bool
	// Listener defaults to a free port on loopback.
	Listener net.Listener
}

// Proxy is a running proxy that ends with its test.
type Proxy struct {
	*proxy.Server
	Addr     string
	Recorder *Recorder

	tb testing.TB
}

// Start runs a proxy before the upstream with this URL.
func Start(tb testing.TB, url string, options Options) *Proxy {
	tb.Helper()
	upstream, err := route.Open(url, route.Options{})
	must(tb, err)
	tb.Cleanup(func() { _ = upstream.Close() })

	recorder := &Recorder{tb: tb}
	settings := proxy.Options{
		Policy: Policy(tb, options.Policy, options.Mode), Upstream: upstream, Observer: recorder,
		Driver: options.Driver, Sharing: options.Sharing, Loops: options.Loops,
	}
	if options.Protected {
		settings.Protected = upstream.WatchProtected()
	}
	server, err := proxy.New(settings)
	must(tb, err)

	listener := options.Listener
	if listener == nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		must(tb, err)
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	tb.Cleanup(func() {
		// The test's context has ended, so whatever is still connected is cut off.
		if err := server.Shutdown(tb.Context()); err != nil && !errors.Is(err, context.Canceled) {
			tb.Errorf("Shutdown: %v", err)
		}
		if err := <-served; err != nil {
			tb.Errorf("Serve: %v", err)
		}
	})
	return &Proxy{Server: server, Addr: listener.Addr().String(), Recorder: recorder, tb: tb}
}

// Policy parses a policy's text, and overrides its mode unless that is "".
func Policy(tb testing.TB, text, mode string) *policy.Policy {
	tb.Helper()
	p := policy.Empty()
	if text != "" {
		var err error
		p, err = policy.Parse("policy.yaml", []byte(text))
		must(tb, err)
	}
	if mode == "" {
		return p
	}
	parsed, err := policy.ParseMode(mode)
	must(tb, err)
	return p.WithMode(parsed)
}

// Raw connects a client to the proxy.
func (p *Proxy) Raw() *redistest.Raw {
	p.tb.Helper()
	return redistest.Dial(p.tb, p.Addr)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
