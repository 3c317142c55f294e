package proxy_test

import (
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
)

const unreachable = "-MASTERDOWN keybound cannot reach Redis\r\n"

func TestEachClientReachesAServerThatGoesByAName(t *testing.T) {
	t.Parallel()
	p := proxytest.Start(t, strings.Replace(redistest.Start(t).URL(), "127.0.0.1", "localhost", 1), proxytest.Options{Loops: 1})
	for i := range 3 {
		if got := p.Raw().Do("INCR", "k"); got != ":"+strconv.Itoa(i+1)+"\r\n" {
			t.Errorf("client %d got %q", i+1, got)
		}
	}
}

// boundSocket is on a loopback port, where it does not listen.
func boundSocket(t *testing.T) (fd int, addr string) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		t.Cleanup(func() { _ = unix.Close(fd) })
		err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	}
	name, _ := unix.Getsockname(fd)
	bound, ok := name.(*unix.SockaddrInet4)
	if err != nil || !ok {
		t.Fatal(err)
	}
	return fd, "127.0.0.1:" + strconv.Itoa(bound.Port)
}

// crowdedServer has no room in its backlog, so that a dial is neither accepted nor refused.
func crowdedServer(t *testing.T) (fd int, addr string) {
	fd, addr = boundSocket(t)
	if err := unix.Listen(fd, 0); err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return fd, addr
}

func TestAClientIsToldOfAServerThatRefusesOrStaysSilent(t *testing.T) {
	t.Parallel()
	for _, server := range []func(*testing.T) (int, string){boundSocket, crowdedServer} {
		_, addr := server(t)
		if got := proxytest.Start(t, "redis://"+addr, proxytest.Options{}).Raw().Do("PING"); got != unreachable {
			t.Errorf("got %q", got)
		}
	}
}

func TestCommandsWaitForADialThatTakesAWhile(t *testing.T) {
	t.Parallel()
	listener, addr := crowdedServer(t)
	raw := proxytest.Start(t, "redis://"+addr, proxytest.Options{}).Raw()
	raw.Write(redistest.Encode("PING"))
	time.Sleep(100 * time.Millisecond)
	patience := unix.NsecToTimeval(int64(redistest.Patience))
	_ = unix.SetsockoptTimeval(listener, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &patience)
	// The first connection is the one that crowded the backlog.
	for accepted := 0; accepted < 2; {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if err == unix.EINTR {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Close(fd) })
		if accepted++; accepted == 2 {
			got := make([]byte, 64)
			n, _ := unix.Read(fd, got)
			_, _ = unix.Write(fd, []byte("+"+strconv.Quote(string(got[:max(n, 0)]))+"\r\n"))
		}
	}
	if got := raw.Read(); got != "+"+strconv.Quote(redistest.Encode("PING"))+"\r\n" {
		t.Errorf("got %q", got)
	}
}
