package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"go.uber.org/zap"
)

const (
	// reservedFiles are kept for the shared links, the admin port and keybound's own checks.
	reservedFiles    = 64
	handshakeTimeout = 10 * time.Second
	refusalTimeout   = 200 * time.Millisecond

	tooManyClients = "-ERR max number of clients reached\r\n"
	protectedMode  = "-DENIED Redis is running in protected mode with no password for the default user, so keybound accepts " +
		"connections only from the loopback interface, as Redis would. Set a password in Redis, or start keybound with " +
		"--protected-mode=false once you are sure that nobody else can reach it.\r\n"
)

// Serve accepts clients until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	if s.draining {
		_ = listener.Close()
	}
	s.mu.Unlock()

	reserve := make(spares, spareFiles)
	defer reserve.close()
	for {
		switch conn, exhausted, err := reserve.accept(listener); {
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil:
			s.complain("cannot accept a client", zap.Error(err))
			time.Sleep(50 * time.Millisecond)
		case exhausted:
			// The next client needs this one's descriptor.
			s.refuse(conn, tooManyClients)
		default:
			s.admit(conn)
		}
	}
}

func (s *Server) admit(conn net.Conn) {
	switch {
	case s.Clients() >= s.maxClients():
		go s.refuse(conn, tooManyClients)
	case s.options.Protected != nil && !local(conn.RemoteAddr()) && s.options.Protected():
		go s.refuse(conn, protectedMode)
	case s.options.TLS != nil:
		s.clients.Add(1)
		go s.handshake(tls.Server(conn, s.options.TLS))
	default:
		s.clients.Add(1)
		s.hand(conn)
	}
}

// maxClients allows each client its connection, and one to each primary.
func (s *Server) maxClients() int {
	if s.options.MaxClients > 0 {
		return s.options.MaxClients
	}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		files.Cur = 1024
	}
	usable := int(min(files.Cur, 1<<30))
	return (usable - min(reservedFiles, usable/2)) / (1 + max(len(s.options.Upstream.Map().Primaries), 1))
}

func local(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return !ok || tcp.IP.IsLoopback()
}

// handshake comes before anything else, so that a stranger costs Redis no connection.
func (s *Server) handshake(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(s.ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		if !errors.Is(err, io.EOF) {
			s.complain("a client's TLS handshake failed", zap.Stringer("addr", conn.RemoteAddr()), zap.Error(err))
		}
		_ = conn.Close()
		s.clients.Add(-1)
		return
	}
	s.hand(conn)
}

func (s *Server) hand(conn net.Conn) {
	if err := s.loops[s.next.Add(1)%uint64(len(s.loops))].adopt(conn); err != nil {
		s.clients.Add(-1)
		go s.refuse(conn, tooManyClients)
	}
}

// refuse tells a client why it is turned away.
func (s *Server) refuse(conn net.Conn, reply string) {
	s.complain("refused a client", zap.Stringer("addr", conn.RemoteAddr()), zap.String("reply", reply[1:len(reply)-2]))
	if s.options.TLS != nil {
		conn = tls.Server(conn, s.options.TLS)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(refusalTimeout))
	if _, err := io.WriteString(conn, reply); err == nil && closeWrite(conn) == nil {
		// Closing with the client's first command unread would reset the connection, reply and all.
		_, _ = io.CopyN(io.Discard, conn, 64<<10)
	}
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
