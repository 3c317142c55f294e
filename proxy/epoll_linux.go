package proxy

import (
	"encoding/binary"
	"errors"
	"net"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/proxy/session"
)

const (
	// A short read lets Redis start early. Once several clients keep it busy, a
	// long one saves the copying of large commands that it would cut in two.
	readBytes, bulkReadBytes = 256 << 10, 2 << 20
	severalEvents            = 4

	turnsEvents = 256
	// Linux adds up to 50 µs to a nap.
	nap = 30 * time.Microsecond
	// Go takes the processor from a goroutine that has kept it for 10 ms, and its
	// monitor then wakes every 20 µs for a while, which costs a busy loop 3%.
	yieldEvery = 5 * time.Millisecond
)

// epollLoop serves a hub's connections on one goroutine.
type epollLoop struct {
	server *Server
	hub    *session.Hub
	epoll  int
	// bell is an eventfd that wakes the loop for posted work.
	bell     int
	sockets  []*epollSocket // by descriptor
	buffer   []byte
	resolved map[string]resolved
	done     chan struct{}

	mu      sync.Mutex
	posted  []func(*session.Hub)
	stopped bool
}

func startEpollLoop(s *Server) (loop, error) {
	l := &epollLoop{server: s, buffer: make([]byte, readBytes), resolved: map[string]resolved{}, done: make(chan struct{})}
	var err error
	if l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if l.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err == nil {
		err = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, l.bell, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(l.bell)})
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(l.epoll))
	}
	l.hub = session.NewHub(s.common, l.dial)
	go l.run()
	return l, nil
}

func (l *epollLoop) run() {
	defer close(l.done)
	events := make([]unix.EpollEvent, turnsEvents)
	yielded := time.Now()
	for running, coalescing := true, false; running; {
		ready := l.wait(events, coalescing)
		l.hub.Begin()
		rung := false
		for _, event := range events[:ready] {
			if int(event.Fd) == l.bell {
				rung = true
			} else if socket := l.sockets[event.Fd]; socket != nil {
				socket.ready(event.Events, ready >= severalEvents)
			}
		}
		if rung {
			running = l.runPosted()
		}
		if coalescing = ready > 0 && running; coalescing {
			coalescing = l.hub.Coalesce()
		} else {
			l.hub.Finish()
		}
		if ready > 0 && time.Since(yielded) > yieldEvery {
			yielded = time.Now()
			runtime.Gosched()
		}
	}
	_ = unix.Close(l.epoll)
	_ = unix.Close(l.bell)
}

// wait returns the number of events. A hub that is coalescing gets one short nap at most.
func (l *epollLoop) wait(events []unix.EpollEvent, coalescing bool) (ready int) {
	// The only error that a sound descriptor gives is an interruption.
	if !coalescing {
		ready, _ = unix.EpollWait(l.epoll, events, int(session.TickEvery/time.Millisecond))
	} else if ready, _ = unix.EpollWait(l.epoll, events, 0); ready == 0 {
		// Unlike a wait in epoll, this is not cut short by the first client to send.
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(nap))), nil)
		ready, _ = unix.EpollWait(l.epoll, events, 0)
	}
	return max(ready, 0)
}

func (l *epollLoop) runPosted() (running bool) {
	var count [8]byte
	_, _ = unix.Read(l.bell, count[:])
	l.mu.Lock()
	posted, stopped := l.posted, l.stopped
	l.posted = nil
	l.mu.Unlock()
	for _, work := range posted {
		work(l.hub)
	}
	if stopped {
		l.hub.CloseAll()
	}
	return !stopped
}

func (l *epollLoop) post(work func(*session.Hub)) { l.offer(work, false) }

// offer queues work, unless the loop has been stopped.
func (l *epollLoop) offer(work func(*session.Hub), last bool) (taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return false
	}
	if l.posted, l.stopped = append(l.posted, work), last; len(l.posted) == 1 {
		_, _ = unix.Write(l.bell, binary.NativeEndian.AppendUint64(nil, 1))
	}
	return true
}

func (l *epollLoop) stop() {
	l.offer(func(*session.Hub) {}, true)
	<-l.done
}

func (l *epollLoop) adopt(conn net.Conn) error {
	local, remote := conn.LocalAddr().String(), conn.RemoteAddr().String()
	fd, err := detach(conn)
	if err != nil {
		return err
	}
	taken := l.offer(func(hub *session.Hub) {
		socket := &epollSocket{loop: l}
		socket.port = hub.Accept(socket, local, remote)
		socket.attach(fd)
	}, false)
	if !taken {
		return errors.Join(net.ErrClosed, unix.Close(fd))
	}
	return nil
}

// enter gives a socket its descriptor.
func (l *epollLoop) enter(socket *epollSocket, fd int) {
	for fd >= len(l.sockets) {
		l.sockets = append(l.sockets, nil)
	}
	socket.fd, l.sockets[fd] = fd, socket
}

// detach takes a connection's socket away from Go's own poller.
func detach(conn net.Conn) (fd int, err error) {
	system, ok := conn.(syscall.Conn)
	if !ok {
		return noDescriptor, errors.New("the connection has no descriptor")
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return noDescriptor, err
	}
	if controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) }); controlErr != nil || err != nil {
		return noDescriptor, errors.Join(controlErr, err)
	}
	_ = conn.Close()
	return fd, nil
}
