package proxy

import (
	"errors"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/proxy/wire"
)

type ending struct {
	wire.Handler
	err error
}

func (e *ending) Ended(err error) { e.err = err }

func TestADialThatReachesItselfIsRefused(t *testing.T) {
	fd, err := openSocket(unix.AF_INET)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	_ = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	name, _ := unix.Getsockname(fd)
	own, _ := name.(*unix.SockaddrInet4)
	_ = unix.Connect(fd, own)

	handler := &ending{}
	socket := &epollSocket{loop: &epollLoop{}, port: &wire.Port{Handler: handler}, fd: fd}
	socket.dialling = netip.AddrPortFrom(netip.AddrFrom4(own.Addr), uint16(own.Port))
	if socket.connect(); socket.port.Connected || !errors.Is(handler.err, unix.ECONNREFUSED) {
		t.Errorf("connected: %t; error: %v", socket.port.Connected, handler.err)
	}
}
