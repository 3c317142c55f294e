package route_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

func TestCheckSaysWhatIsWrong(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		authority := redistest.NewAuthority(t)
		plain := redistest.StartBinary(t, binary).Addr
		locked := redistest.StartBinary(t, binary, "--requirepass", "right").Addr
		node := redistest.StartBinary(t, binary, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(redistest.FreePort(t))).Addr
		secure := redistest.Setup{Binary: binary, TLS: authority}.Start(t).Addr
		sentinel := redistest.Setup{Binary: binary}.StartSentinel(t, 1, "right").Sentinels[0].Addr
		nobody := fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
		for _, test := range []struct {
			name, url, want string
			misconfigured   bool
		}{
			{"nothing listens", "redis://:hunter2@" + nobody, "cannot reach Redis at " + nobody + ": connect: connection refused", false},
			{"the password is missing", "redis://" + locked, "wants a password, and the upstream URL has none", false},
			{"the password is wrong", "redis://:hunter2@" + locked, "does not accept the user and password", true},
			{"the user does not exist", "redis://app:hunter2@" + plain, "does not accept the user and password", true},
			{"it is a cluster node", "redis://" + node, "begin the URL with redis+cluster://", true},
			{"it is a sentinel", "redis://:right@" + sentinel, "redis+sentinel://" + sentinel + "/NAME", true},
			{"it is no cluster node", "redis+cluster://" + nobody + "," + plain, plain + " is not a cluster node", true},
			{"the cluster has no slots", "redis+cluster://" + node, "knows of no slots", false},
			{"the cluster wants a password", "redis+cluster://" + locked, "credentials in the upstream URL", true},
			{"the cluster's password is wrong", "redis+cluster://:hunter2@" + locked, "does not accept the user and password", true},
			{"it is no sentinel", "redis+sentinel://" + plain + "/main", "is not a sentinel", true},
			{"the sentinel wants a password", "redis+sentinel://" + sentinel + "/main", "sentinel_password", true},
			{"the sentinel's password is wrong", "redis+sentinel://" + sentinel + "/main?sentinel_password=hunter2", "sentinel_password", true},
			{"the primary's name is wrong", "redis+sentinel://" + sentinel + "/other?sentinel_password=right", `no primary named "other"`, false},
			{"it expects TLS", "redis://" + secure, "begin the URL with rediss", false},
			{"its certificate is from an unknown authority", "rediss://" + secure, "cannot trust Redis", true},
		} {
			t.Run(test.name, func(t *testing.T) {
				_, err := open(t, test.url, nil).Check(t.Context())
				wantError(t, err, test.want)
				if errors.Is(err, route.ErrMisconfigured) != test.misconfigured {
					t.Errorf("misconfigured is not %v: %v", test.misconfigured, err)
				}
			})
		}
	})
}

func TestCheckFindsACurrentServerFit(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		limited := redistest.StartBinary(t, binary, "--user", "app", "on", ">pw", "-@all")
		hidden := redistest.StartBinary(t, binary, "--rename-command", "hello", "", "--rename-command", "info", "")
		_, socket := redistest.StartUnix(t)
		authority := redistest.NewAuthority(t)
		secure := redistest.Setup{Binary: binary, TLS: authority, Password: "pw"}.Start(t)
		for name, upstream := range map[string]*route.Upstream{
			"for a user with no rights": open(t, "redis://app:pw@"+limited.Addr, nil),
			"without HELLO and INFO":    open(t, hidden.URL(), nil),
			"on a unix socket":          open(t, "unix://"+socket, nil),
			"with mutual TLS":           open(t, secure.URL(), authority),
			"when it is miniredis":      open(t, "redis://"+miniredis.RunT(t).Addr(), nil),
		} {
			server, err := upstream.Check(t.Context())
			if err = errors.Join(err, upstream.Ready(t.Context()), upstream.CheckAnonymous(t.Context())); err != nil || server.TooOld {
				t.Errorf("%s: %+v, %v", name, server, err)
			}
		}
	})
}

func TestCheckTellsAnOldServer(t *testing.T) {
	t.Parallel()
	const unknown = "-ERR unknown command\r\n"
	for _, test := range []struct {
		name    string
		replies map[string]string
		want    route.Server
	}{
		{"by HELLO", map[string]string{"hello": "*2\r\n+version\r\n+6.2.14\r\n"}, route.Server{Version: "6.2.14", TooOld: true}},
		{"by INFO", map[string]string{"info": "$31\r\n# Server\r\nredis_version:5.0.7\r\n\r\n"}, route.Server{Version: "5.0.7", TooOld: true}},
		{"by a command that it lacks", nil, route.Server{TooOld: true}},
		{"and does not take 10 for less than 7", map[string]string{"hello": "*2\r\n+version\r\n+10.0.0\r\n"}, route.Server{Version: "10.0.0"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			addr := fake(t, func(conn redcon.Conn, name string) {
				switch reply, known := test.replies[name]; {
				case known:
					conn.WriteRaw([]byte(reply))
				case name == "ping":
					conn.WriteString("PONG")
				default:
					conn.WriteRaw([]byte(unknown))
				}
			})
			if got, err := open(t, "redis://"+addr, nil).Check(t.Context()); err != nil || got != test.want {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

// fake runs a scripted server, which is told each command's name in lower case.
func fake(t *testing.T, answer func(conn redcon.Conn, name string)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = redcon.Serve(listener, func(conn redcon.Conn, cmd redcon.Command) {
			name := strings.ToLower(string(cmd.Args[0]))
			if name == "cluster" || name == "sentinel" {
				name += " " + string(cmd.Args[1])
			}
			answer(conn, name)
		}, nil, nil)
	}()
	return listener.Addr().String()
}

func TestReadyFollowsTheServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--key-load-delay", "20000", "--loading-process-events-interval-bytes", "1024", "--rdbcompression", "no")
	upstream := open(t, server.URL(), nil)
	must(t, upstream.Ready(t.Context()))

	must(t, server.Process().Signal(syscall.SIGSTOP))
	redistest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := upstream.Ready(ctx); err == nil || !strings.Contains(err.Error(), "no answer in time") {
			return fmt.Errorf("a stalled server: %w", err)
		}
		return nil
	})
	must(t, server.Process().Signal(syscall.SIGCONT))
	must(t, upstream.Ready(t.Context()))

	server.Kill()
	for range 50 {
		wantError(t, upstream.Ready(t.Context()), "connection refused")
	}
	server.Restart()
	must(t, upstream.Ready(t.Context()))

	server.Do("debug", "populate", 5000, "key", 1024)
	server.Do("save")
	server.Restart()
	wantError(t, upstream.Ready(t.Context()), "is loading")
	if _, err := upstream.Check(t.Context()); !errors.Is(err, route.ErrOccupied) {
		t.Errorf("Check of a loading server: %v", err)
	}
}

func TestProtectedIsWhatRedisWouldDo(t *testing.T) {
	t.Parallel()
	blind := []string{"--user", "own", "on", ">pw", "+ping"}
	for _, test := range []struct {
		name, user string
		args       []string
		want       bool
	}{
		{"a Redis with its defaults is protected", "", nil, true},
		{"one with the mode off is not", "", []string{"--protected-mode", "no"}, false},
		{"one with a password is not", ":pw@", []string{"--requirepass", "pw"}, false},
		{"nor when keybound lacks that password", "", []string{"--requirepass", "pw"}, false},
		{"keybound's own password protects nobody else", "own:pw@", []string{"--user", "own", "on", ">pw", "+@all"}, true},
		{"a default user that is off still has no password", "own:pw@", []string{"--user", "own", "on", ">pw", "+@all", "--user", "default", "off", "nopass"}, true},
		{"a hidden setting counts as on", "own:pw@", append([]string{"--protected-mode", "no"}, blind...), true},
		{"a hidden setting does not matter with a password", "own:pw@", append([]string{"--requirepass", "x"}, blind...), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			upstream := open(t, "redis://"+test.user+redistest.Start(t, test.args...).Addr, nil)
			if got := upstream.WatchProtected()(); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestProtectedIsKeptCurrent(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	protected := open(t, server.URL(), nil).WatchProtected()
	if !protected() {
		t.Error("a Redis that was never seen is not protected")
	}
	server.Restart()
	server.Do("config", "set", "protected-mode", "no")
	eventually(t, false, protected)
	server.Restart()
	eventually(t, true, protected)
}

func TestACertificateThatLogsInIsRefused(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		for _, rights := range []string{"+@all", "+ping"} {
			authority := redistest.NewAuthority(t)
			server := redistest.Setup{Binary: binary, TLS: authority, Password: "pw"}.Start(t, "--user", "client", "on", rights)
			// Where the server has no such setting, a certificate logs nobody in.
			logsIn := server.Client().ConfigSet(t.Context(), "tls-auth-clients-user", "CN").Err() == nil
			if err := open(t, server.URL(), authority).CheckAnonymous(t.Context()); errors.Is(err, route.ErrMisconfigured) != logsIn {
				t.Errorf("with %s, the certificate logs in: %v; got %v", rights, logsIn, err)
			}
		}
	})
}
