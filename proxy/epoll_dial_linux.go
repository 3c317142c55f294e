package proxy

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/proxy/session"
	"github.com/keybound/keybound/proxy/wire"
)

// resolvedFor is how long a host name is taken to mean the address that it last led to.
const resolvedFor = time.Second

type resolved struct {
	to netip.AddrPort
	at time.Time
}

// dial connects on the loop where the address is known. Handing each dial to a
// goroutine and back keeps new clients waiting behind the busy ones.
func (l *epollLoop) dial(port *wire.Port) wire.Socket {
	socket := &epollSocket{loop: l, port: port, fd: noDescriptor}
	to, _ := netip.ParseAddrPort(port.Addr)
	if last := l.resolved[port.Addr]; !to.IsValid() && time.Since(last.at) < resolvedFor {
		to = last.to
	}
	if to.IsValid() && to.Addr().Zone() == "" {
		socket.dialling = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	} else {
		go l.dialByName(socket, port.Addr)
	}
	return socket
}

// dialByName serves host names and unix sockets.
func (l *epollLoop) dialByName(socket *epollSocket, addr string) {
	fd := noDescriptor
	var reached resolved
	conn, err := l.server.dial(addr)
	if err == nil {
		if tcp, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
			reached = resolved{tcp.AddrPort(), time.Now()}
		}
		if fd, err = detach(conn); err != nil {
			_ = conn.Close()
		}
	}
	taken := l.offer(func(*session.Hub) {
		if l.resolved[addr] = reached; err == nil {
			socket.attach(fd)
		} else {
			socket.fail(err)
		}
	}, false)
	if !taken && err == nil {
		_ = unix.Close(fd)
	}
}

// connect starts the socket's dial, or asks how far it is.
func (s *epollSocket) connect() {
	l := s.loop
	family, to := sockaddr(s.dialling)
	if s.fd == noDescriptor {
		fd, err := openSocket(family)
		if err != nil {
			s.fail(os.NewSyscallError("socket", err))
			return
		}
		l.enter(s, fd)
		// The first call only starts it, though on loopback it is then complete.
		if err = unix.Connect(fd, to); err != nil && !errors.Is(err, unix.EINPROGRESS) {
			s.fail(os.NewSyscallError("connect", err))
			return
		}
	}
	switch err := unix.Connect(s.fd, to); {
	case errors.Is(err, unix.EALREADY):
		s.awaitConnection()
	case err != nil && !errors.Is(err, unix.EISCONN):
		s.fail(os.NewSyscallError("connect", err))
	case s.reachedItself():
		s.fail(os.NewSyscallError("connect", unix.ECONNREFUSED))
	default:
		s.dialling, s.port.Connected = netip.AddrPort{}, true
	}
}

func (s *epollSocket) awaitConnection() {
	if s.watched != 0 {
		return
	}
	s.watch(unix.EPOLLOUT)
	time.AfterFunc(s.loop.server.options.Upstream.DialTimeout(), func() {
		s.loop.post(func(*session.Hub) {
			if s.dialling.IsValid() {
				s.fail(os.ErrDeadlineExceeded)
			}
		})
	})
}

// reachedItself finds TCP's simultaneous open, which happens when nobody listens
// on a local port and the kernel picks that very port to dial from.
func (s *epollSocket) reachedItself() bool {
	switch from, _ := unix.Getsockname(s.fd); from := from.(type) {
	case *unix.SockaddrInet4:
		return s.isDialling(netip.AddrFrom4(from.Addr), from.Port)
	case *unix.SockaddrInet6:
		return s.isDialling(netip.AddrFrom16(from.Addr), from.Port)
	}
	return false
}

func (s *epollSocket) isDialling(host netip.Addr, port int) bool {
	return port == int(s.dialling.Port()) && (host == s.dialling.Addr() || s.dialling.Addr().IsUnspecified())
}

// fail ends a dial. The handler then closes the port.
func (s *epollSocket) fail(err error) {
	delete(s.loop.resolved, s.port.Addr)
	if s.dialling, s.ended = (netip.AddrPort{}), true; s.port.State() != wire.Closed {
		s.port.Handler.Ended(err)
	}
}

func sockaddr(to netip.AddrPort) (family int, _ unix.Sockaddr) {
	if to.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
}

// socketOptions are those of a net.Dialer.
var socketOptions = [...]struct{ level, name, value int }{
	{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
	{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 15},
	{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 15},
	{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
}

func openSocket(family int) (fd int, err error) {
	if fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0); err == nil {
		for _, option := range socketOptions {
			_ = unix.SetsockoptInt(fd, option.level, option.name, option.value)
		}
	}
	return fd, err
}
