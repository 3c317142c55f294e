// Package redistest starts real servers on loopback for tests.
package redistest

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Server is a running redis-server that ends with its test.
type Server struct {
	*Program
	Addr string
	// Dir is the server's working directory.
	Dir string

	setup Setup
}

// Binaries lists the servers to test against: redis-server on PATH, then those
// in KEYBOUND_TEST_SERVERS, a list of paths written like PATH.
func Binaries() []string {
	return append([]string{"redis-server"}, filepath.SplitList(os.Getenv("KEYBOUND_TEST_SERVERS"))...)
}

// Start runs the redis-server on PATH with extra arguments.
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	return StartBinary(tb, "redis-server", args...)
}

// StartBinary runs the given server with extra arguments.
func StartBinary(tb testing.TB, binary string, args ...string) *Server {
	tb.Helper()
	return Setup{Binary: binary, Args: args}.Start(tb)
}

// Setup says how to run one server or several. The zero value is a plain redis-server.
type Setup struct {
	Binary string
	// Args go to each data server.
	Args []string
	// Password is that of each data server's default user.
	Password string
	// TLS makes every port speak TLS, and demand a certificate of this authority.
	TLS *Authority
}

// Start runs one server.
func (setup Setup) Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	args = slices.Concat([]string{"--save", "", "--enable-debug-command", "yes"}, setup.Args, args)
	if setup.Password != "" {
		args = append(args, "--requirepass", setup.Password, "--masterauth", setup.Password)
	}
	return setup.start(tb, nil, args)
}

// start runs a server whose command line has its address between first and last.
func (setup Setup) start(tb testing.TB, first, last []string) *Server {
	tb.Helper()
	port := strconv.Itoa(FreePort(tb))
	s := &Server{Addr: net.JoinHostPort("127.0.0.1", port), Dir: tb.TempDir(), setup: setup}
	ports := []string{"--port", port}
	if setup.TLS != nil {
		cert, key := setup.TLS.Issue("redis")
		ports = []string{
			"--port", "0", "--tls-port", port, "--tls-replication", "yes", "--tls-cluster", "yes",
			"--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", setup.TLS.File,
		}
	}
	args := slices.Concat(first, ports, []string{"--bind", "127.0.0.1", "--dir", s.Dir}, last)
	s.Program = NewProgram(tb, func() {
		tb.Helper()
		if err := s.Launch(exec.Command(cmp.Or(setup.Binary, "redis-server"), args...)); err != nil {
			tb.Fatalf("tests need a real server, which scripts/test installs: %v", err)
		}
		s.await("tcp", s.Addr)
	})
	s.start()
	return s
}

// StartUnix runs a server that listens on a unix socket too, and returns its path.
func StartUnix(tb testing.TB, args ...string) (*Server, string) {
	tb.Helper()
	path := SocketPath(tb)
	s := Start(tb, append([]string{"--unixsocket", path}, args...)...)
	s.await("unix", path)
	return s, path
}

// URL is the server's upstream URL.
func (s *Server) URL() string { return s.setup.url("", s) }

func (setup Setup) url(topology string, servers ...*Server) string {
	u := url.URL{Scheme: "redis" + topology}
	if setup.TLS != nil {
		u.Scheme = "rediss" + topology
	}
	if setup.Password != "" {
		u.User = url.UserPassword("", setup.Password)
	}
	var addrs []string
	for _, s := range servers {
		addrs = append(addrs, s.Addr)
	}
	u.Host = strings.Join(addrs, ",")
	return u.String()
}

// Port is the port of Addr.
func (s *Server) Port() string { return s.Addr[strings.LastIndexByte(s.Addr, ':')+1:] }

// Client returns a client that goes straight to the server and never retries.
func (s *Server) Client() *redis.Client {
	options := &redis.Options{Addr: s.Addr, Password: s.setup.Password, MaxRetries: -1, ReadTimeout: Patience}
	if s.setup.TLS != nil {
		options.TLSConfig = s.setup.TLS.ClientConfig()
	}
	client := redis.NewClient(options)
	s.tb.Cleanup(func() { _ = client.Close() })
	return client
}

// Do runs one command on a connection of its own, and fails the test on an error.
func (s *Server) Do(args ...any) any {
	s.tb.Helper()
	reply, err := s.try(args...)
	if err != nil {
		s.tb.Fatalf("%v on %s: %v", args, s.Addr, err)
	}
	return reply
}

func (s *Server) try(args ...any) (any, error) {
	client := s.Client()
	defer client.Close()
	return client.Do(context.Background(), args...).Result()
}

// Await polls until the reply to a command, as fmt prints it, has text in it.
func (s *Server) Await(text string, args ...any) {
	s.tb.Helper()
	Eventually(s.tb, func() error {
		if reply, err := s.try(args...); !strings.Contains(fmt.Sprint(reply), text) {
			return fmt.Errorf("%v on %s answers %v (%w), without %q", args, s.Addr, reply, err, text)
		}
		return nil
	})
}

// Eventually polls until check returns nil, and else fails with its last error.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(3 * Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			tb.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Server) await(network, addr string) {
	s.tb.Helper()
	for deadline := time.Now().Add(Patience); s.Running() && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if conn, err := net.Dial(network, addr); err == nil {
			_ = conn.Close()
			return
		}
	}
	s.Kill()
	s.tb.Fatalf("%s did not listen on %s:\n%s", s.cmd.Path, addr, s.Log())
}
