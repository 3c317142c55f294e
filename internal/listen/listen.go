// Package listen opens the sockets that flags name.
package listen

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// On listens on host:port, or on a unix socket written as /path or unix:///path.
func On(addr string) (net.Listener, error) {
	network, address := Split(addr)
	if network == "unix" {
		removeStale(address)
	} else if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("cannot listen on %q: write host:port, or the absolute path of a unix socket", addr)
	}
	listener, err := net.Listen(network, address)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	return listener, nil
}

// Split turns an address that On takes into the arguments of net.Dial.
func Split(addr string) (network, address string) {
	if path := strings.TrimPrefix(addr, "unix://"); strings.HasPrefix(path, "/") {
		return "unix", path
	}
	return "tcp", addr
}

// Public reports whether other hosts may be able to reach a listener.
func Public(listener net.Listener) bool {
	tcp, ok := listener.Addr().(*net.TCPAddr)
	return ok && !tcp.IP.IsLoopback()
}

// removeStale removes the socket of a process that was killed, and nothing else.
func removeStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}
