package proxy

import (
	"io"
	"net/netip"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/proxy/wire"
)

const noDescriptor = -1

// epollSocket is one non-blocking socket of an epollLoop.
type epollSocket struct {
	loop *epollLoop
	port *wire.Port
	fd   int
	// dialling is the address that the loop is connecting to, if it is.
	dialling netip.AddrPort
	// watched is the events that epoll reports.
	watched uint32
	// full says that the socket took less than it was given.
	full, ended, shut bool
}

func (s *epollSocket) attach(fd int) {
	s.loop.enter(s, fd)
	s.port.Connected = true
	s.Sync()
}

func (s *epollSocket) ready(events uint32, amongSeveral bool) {
	if s.dialling.IsValid() {
		s.Sync()
		return
	}
	if s.full && events&^unix.EPOLLIN != 0 {
		s.full = false
		s.Sync()
	}
	if events == unix.EPOLLOUT || s.ended || s.port.Paused() || s.port.State() == wire.Closed {
		return
	}
	buffer, spare := s.loop.buffer[:readBytes], s.port.In.Spare()
	inPlace := len(spare) > readBytes/2
	if inPlace {
		buffer = spare
	} else if amongSeveral && s.port.Bulky {
		s.loop.buffer = slices.Grow(s.loop.buffer[:0], bulkReadBytes)
		buffer = s.loop.buffer[:bulkReadBytes]
	}
	n, errno := transfer(unix.SYS_RECVFROM, s.fd, buffer, 0)
	switch {
	case errno == unix.EAGAIN, errno == unix.EINTR:
	case errno != 0:
		s.end(errno)
	case n == 0:
		s.end(io.EOF)
	case inPlace:
		s.port.Handler.Receive(buffer[:n])
	default:
		s.port.Lend(buffer[:n])
	}
}

func (s *epollSocket) end(err error) {
	s.ended = true
	s.port.Handler.Ended(err)
	s.Sync()
}

// Sync writes what the socket takes, and asks epoll for the events that the port now waits for.
func (s *epollSocket) Sync() {
	if s.dialling.IsValid() && s.port.State() != wire.Closed {
		s.connect()
	}
	if s.fd == noDescriptor || (!s.port.Connected && s.port.State() != wire.Closed) {
		return
	}
	if s.port.Out.Len() > 0 && !s.full {
		s.write()
	}
	switch state := s.port.State(); {
	case state == wire.Closed:
		s.watch(0)
		_ = unix.Close(s.fd)
		s.loop.sockets[s.fd], s.fd = nil, noDescriptor
		return
	case state == wire.HalfClosed && !s.shut && !s.ended && s.port.Out.Len() == 0:
		s.shut = true
		_ = unix.Shutdown(s.fd, unix.SHUT_WR)
	}
	var events uint32
	if !s.ended && !s.port.Paused() {
		events = unix.EPOLLIN
	}
	if s.full {
		events |= unix.EPOLLOUT
	}
	s.watch(events)
}

// WriteNow leaves any error for the next write to meet.
func (s *epollSocket) WriteNow(p []byte) int {
	n, errno := transfer(unix.SYS_SENDTO, s.fd, p, unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0
	}
	s.full = n < len(p)
	return n
}

func (s *epollSocket) write() {
	out := s.port.Out.Bytes()
	n, errno := transfer(unix.SYS_SENDTO, s.fd, out, unix.MSG_NOSIGNAL)
	switch errno {
	case unix.EAGAIN, unix.EINTR:
		s.full = true
		return
	case 0:
		s.full = n < len(out)
		s.port.Out.Discard(n)
	default:
		s.port.Break()
	}
	s.port.Handler.Sent()
}

// watch takes a socket that waits for nothing out of epoll, which would else report its hang-up for ever.
func (s *epollSocket) watch(events uint32) {
	operation := unix.EPOLL_CTL_MOD
	switch {
	case events == s.watched:
		return
	case s.watched == 0:
		operation = unix.EPOLL_CTL_ADD
	case events == 0:
		operation = unix.EPOLL_CTL_DEL
	}
	err := unix.EpollCtl(s.loop.epoll, operation, s.fd, &unix.EpollEvent{Events: events, Fd: int32(s.fd)})
	if s.watched = events; err != nil && !s.ended && s.port.State() != wire.Closed {
		s.ended = true
		s.port.Break()
		s.port.Handler.Ended(err)
	}
}

// transfer receives or sends without blocking, so the scheduler need not be told.
// Unlike read and write, these calls also skip the file system's layer.
func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	return int(n), errno
}
