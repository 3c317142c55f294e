package route

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

var errDemoted = errors.New("the server is no longer the primary")

// ownConn is a connection in one of go-redis's pools.
type ownConn struct {
	net.Conn
	socket syscall.Conn
	// demoted, if set, reports whether the server must get no more commands.
	demoted func() bool
	// release undoes the closing of the connection along with its Upstream.
	release func() bool
}

func (u *Upstream) dialOwn(ctx context.Context, addr string, encrypted bool, demoted func() bool) (net.Conn, error) {
	conn, err := u.dial(ctx, addr, encrypted)
	if err != nil {
		return nil, err
	}
	socket := conn
	if secure, ok := conn.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	// Closing a client does not reach a subscription that still waits for its server's greeting.
	release := context.AfterFunc(u.ctx, func() { _ = socket.Close() })
	return &ownConn{Conn: conn, socket: socket.(syscall.Conn), demoted: demoted, release: release}, nil
}

func (c *ownConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// SyscallConn is how the pool checks a connection before it lends it. With it
// the pool replaces one that the server closed, under TLS too, or that leads
// to a demoted primary.
func (c *ownConn) SyscallConn() (syscall.RawConn, error) {
	if c.demoted != nil && c.demoted() {
		return nil, errDemoted
	}
	return c.socket.SyscallConn()
}

func (c *ownConn) Write(p []byte) (int, error) {
	if c.demoted != nil && c.demoted() {
		return 0, errDemoted
	}
	return c.Conn.Write(p)
}
