package route_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

func TestMain(m *testing.M) {
	// go-redis sleeps for a second between its tries of a server that is down.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

// open opens an upstream that trusts the authority, if there is one.
func open(t *testing.T, url string, authority *redistest.Authority) *route.Upstream {
	t.Helper()
	var options route.Options
	if authority != nil {
		config := authority.ClientConfig()
		options.TLS = func() *tls.Config { return config }
	}
	upstream, err := route.Open(url, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = upstream.Close() })
	return upstream
}

func onEachServer(t *testing.T, test func(t *testing.T, binary string)) {
	t.Parallel()
	for _, binary := range redistest.Binaries() {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			test(t, binary)
		})
	}
}

// eventually waits until got returns want.
func eventually[T comparable](t *testing.T, want T, got func() T) {
	t.Helper()
	redistest.Eventually(t, func() error {
		if value := got(); value != want {
			return fmt.Errorf("got %v, want %v", value, want)
		}
		return nil
	})
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error with %q and no password", err, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
