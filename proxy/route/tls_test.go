package route_test

import (
	"crypto/tls"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

func TestAFailureOfTLSSaysWhatToDo(t *testing.T) {
	t.Parallel()
	authority := redistest.NewAuthority(t)
	plain, secure := redistest.Start(t), redistest.Setup{TLS: authority}.Start(t).Addr
	good, bare, foreign := authority.ClientConfig(), authority.ClientConfig(), authority.ClientConfig()
	bare.Certificates, foreign.Certificates = nil, redistest.NewAuthority(t).ClientConfig().Certificates
	for _, test := range []struct {
		name, url, want string
		config          *tls.Config
	}{
		{"the port is plain", "rediss://" + plain.Addr, "does that port speak TLS?", good},
		{"keybound has no certificate", "rediss://" + secure, "--upstream-cert", bare},
		{"its certificate is not trusted", "rediss+cluster://" + secure, "--upstream-cert", foreign},
		{"the sentinel expects TLS", "redis+sentinel://" + secure + "/main", "sentinel_tls=true", nil},
		{"what is no sentinel keeps its TLS", "rediss+sentinel://" + secure + "/main", "with rediss://", good},
		{"and so does what is no cluster", "rediss+cluster://" + secure, "with rediss://", good},
	} {
		t.Run(test.name, func(t *testing.T) {
			options := route.Options{DialTimeout: 2 * time.Second}
			if test.config != nil {
				options.TLS = func() *tls.Config { return test.config }
			}
			upstream, err := route.Open(test.url, options)
			must(t, err)
			defer upstream.Close()
			_, err = upstream.Check(t.Context())
			wantError(t, err, test.want)
		})
	}
}

func TestARenewedCertificateThatLogsInServesNoClient(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		authority := redistest.NewAuthority(t)
		server := redistest.Setup{Binary: binary, TLS: authority, Password: "pw"}.Start(t, "--user", "admin", "on", "+@all")
		logsIn := server.Client().ConfigSet(t.Context(), "tls-auth-clients-user", "CN").Err() == nil
		var current atomic.Pointer[tls.Config]
		upstream, err := route.Open(server.URL(), route.Options{TLS: current.Load})
		must(t, err)
		defer upstream.Close()
		for _, name := range []string{"nobody", "admin", "nobody"} {
			pair, err := tls.LoadX509KeyPair(authority.Issue(name))
			must(t, err)
			config := authority.ClientConfig()
			config.Certificates[0] = pair
			current.Store(config)
			conn, err := upstream.Dial(t.Context(), server.Addr)
			if refused := logsIn && name == "admin"; errors.Is(err, route.ErrMisconfigured) != refused || (err != nil) != refused {
				t.Errorf("as %s: %v", name, err)
			}
			if err == nil {
				_ = conn.Close()
			}
		}
	})
}
