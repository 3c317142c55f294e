// Package redistest starts real servers on loopback for tests.
package redistest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Server is a running redis-server that ends with its test.
type Server struct {
	Addr string
	// Dir is the server's working directory.
	Dir string

	tb  testing.TB
	cmd *exec.Cmd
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
	port := strconv.Itoa(FreePort(tb))
	s := &Server{Addr: net.JoinHostPort("127.0.0.1", port), Dir: tb.TempDir(), tb: tb}
	s.run(binary, append([]string{
		"--port", port, "--bind", "127.0.0.1", "--dir", s.Dir, "--save", "", "--enable-debug-command", "yes",
	}, args...))
	tb.Cleanup(s.Kill)
	return s
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(tb testing.TB) int {
	tb.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer ln.Close()
	return ln.Addr().(*net.TCPAddr).Port
}

// URL is the server's upstream URL.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Client returns a client that goes straight to the server and never retries.
func (s *Server) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, MaxRetries: -1})
	s.tb.Cleanup(func() { _ = client.Close() })
	return client
}

// Process is the server's process, for signals.
func (s *Server) Process() *os.Process { return s.cmd.Process }

// Kill ends the server at once.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

// Restart kills the server if it runs, and starts it again on the same port.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Kill()
	s.run(s.cmd.Path, s.cmd.Args[1:])
}

func (s *Server) run(binary string, args []string) {
	s.tb.Helper()
	s.cmd = exec.CommandContext(context.Background(), binary, args...)
	if err := s.cmd.Start(); err != nil {
		s.tb.Fatalf("tests need a real server: %v", err)
	}
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.Addr); err == nil {
			_ = conn.Close()
			return
		}
	}
	s.Kill()
	s.tb.Fatalf("%s did not listen on %s", binary, s.Addr)
}
