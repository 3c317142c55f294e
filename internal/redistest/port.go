package redistest

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// Ports come from below the range that Linux and macOS hand to outgoing
// connections, so that none is taken while its server restarts.
const (
	firstPort = 20000
	portCount = 12000
)

// FreePort returns a loopback TCP port that nothing listens on, and that no
// other test, in any process, is given until this one ends. The UDP port of the
// same number is the lock.
func FreePort(tb testing.TB) int {
	tb.Helper()
	var err error
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		if !bindable(port) {
			_ = lock.Close()
			continue
		}
		tb.Cleanup(func() { _ = lock.Close() })
		return port
	}
	tb.Fatalf("no free port: %v", err)
	return 0
}

// bindable holds ForkLock, or else a child that another test is
// starting would keep the socket open until its exec.
func bindable(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

// SocketPath returns a new path that is short enough for a unix socket, as one
// under tb.TempDir may not be.
func SocketPath(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "sock")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}
