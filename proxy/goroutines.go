package proxy

import (
	"net"
	"sync"
	"time"

	"github.com/keybound/keybound/proxy/session"
	"github.com/keybound/keybound/proxy/wire"
)

// A connection reads into a small buffer, which grows while reads fill it.
const (
	leastRead = 512
	mostRead  = 256 << 10
)

// goroutineLoop serves a hub's connections with a reader and a writer each,
// which take turns at the hub.
type goroutineLoop struct {
	server *Server
	// running counts the loop's goroutines.
	running sync.WaitGroup

	mu      sync.Mutex
	hub     *session.Hub
	stopped bool
}

func startGoroutineLoop(s *Server) (loop, error) {
	l := &goroutineLoop{server: s}
	l.hub = session.NewHub(s.common, l.dial)
	l.running.Go(func() {
		ticker := time.NewTicker(session.TickEvery)
		defer ticker.Stop()
		for {
			select {
			case <-s.ctx.Done():
				return
			case <-ticker.C:
				l.post(func(*session.Hub) {})
			}
		}
	})
	return l, nil
}

func (l *goroutineLoop) begin() {
	l.mu.Lock()
	l.hub.Begin()
}

func (l *goroutineLoop) finish() {
	l.hub.Finish()
	l.mu.Unlock()
}

func (l *goroutineLoop) post(work func(*session.Hub)) {
	l.begin()
	defer l.finish()
	work(l.hub)
}

func (l *goroutineLoop) stop() {
	l.post(func(hub *session.Hub) {
		l.stopped = true
		hub.CloseAll()
	})
	l.running.Wait()
}

func (l *goroutineLoop) adopt(conn net.Conn) error {
	l.begin()
	defer l.finish()
	if l.stopped {
		return net.ErrClosed
	}
	socket := l.newSocket()
	socket.port = l.hub.Accept(socket, conn.LocalAddr().String(), conn.RemoteAddr().String())
	socket.attach(conn)
	return nil
}

func (l *goroutineLoop) dial(port *wire.Port) wire.Socket {
	socket := l.newSocket()
	socket.port = port
	addr := port.Addr
	l.running.Go(func() {
		conn, err := l.server.dial(addr)
		l.begin()
		defer l.finish()
		if err == nil {
			socket.attach(conn)
		} else if port.State() != wire.Closed {
			port.Handler.Ended(err)
		}
	})
	return socket
}

// goroutineSocket is one connection of a goroutineLoop. The loop's lock guards it.
type goroutineSocket struct {
	loop *goroutineLoop
	port *wire.Port
	conn net.Conn
	// resumed wakes a reader that waits for its port to be read again.
	resumed               sync.Cond
	writing, shut, closed bool
}

func (l *goroutineLoop) newSocket() *goroutineSocket {
	return &goroutineSocket{loop: l, resumed: sync.Cond{L: &l.mu}}
}

func (s *goroutineSocket) attach(conn net.Conn) {
	s.conn, s.port.Connected = conn, true
	s.loop.running.Go(s.read)
	s.Sync()
}

// Sync starts a writer if there is output, or closes the connection.
func (s *goroutineSocket) Sync() {
	s.resumed.Signal()
	switch state := s.port.State(); {
	case s.conn == nil || s.closed:
	case state == wire.Closed:
		s.closed = true
		// A TLS connection may block on its farewell.
		s.loop.running.Go(func() {
			_ = s.conn.SetDeadline(time.Now())
			_ = s.conn.Close()
		})
	case !s.writing && (s.port.Out.Len() > 0 || (state == wire.HalfClosed && !s.shut)):
		s.writing = true
		s.loop.running.Go(s.write)
	}
}

// WriteNow writes nothing, since a net.Conn cannot be told not to wait.
func (s *goroutineSocket) WriteNow([]byte) int { return 0 }

func (s *goroutineSocket) read() {
	buffer := make([]byte, leastRead)
	for {
		n, err := s.conn.Read(buffer)
		if !s.deliver(buffer[:n], err) {
			return
		}
		switch {
		case n == len(buffer) && n < mostRead:
			buffer = make([]byte, 2*n)
		case n < len(buffer)/64 && len(buffer) > 32<<10:
			buffer = make([]byte, len(buffer)/2)
		}
	}
}

// deliver hands on what was read, and returns once the port may be read again.
func (s *goroutineSocket) deliver(p []byte, err error) (more bool) {
	l, port := s.loop, s.port
	l.begin()
	defer l.mu.Unlock()
	if len(p) > 0 && port.State() != wire.Closed {
		port.Handler.Receive(p)
	}
	if err != nil && port.State() != wire.Closed {
		port.Handler.Ended(err)
	}
	l.hub.Finish()
	for err == nil && port.Paused() && port.State() != wire.Closed {
		s.resumed.Wait()
	}
	return err == nil && port.State() != wire.Closed
}

// write writes until the port has no output left. What arrives during one write goes out together in the next.
func (s *goroutineSocket) write() {
	l, port := s.loop, s.port
	l.begin()
	defer l.finish()
	for port.Out.Len() > 0 {
		out := port.Out
		port.Out, port.Taken = wire.Buffer{}, out.Len()
		l.finish()
		_, err := s.conn.Write(out.Bytes())
		out.Reset()
		l.begin()
		if port.Taken = 0; err != nil {
			port.Break()
		}
		if port.State() != wire.Closed {
			port.Handler.Sent()
		}
	}
	if port.State() == wire.HalfClosed && !s.shut {
		s.shut = true
		l.finish()
		_ = closeWrite(s.conn)
		l.begin()
	}
	s.writing = false
}
