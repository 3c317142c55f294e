package proxy

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	// A descriptor that is lent may go to a dial or to the admin port instead, so one is not enough.
	spareFiles = 8
	lentFor    = time.Millisecond
)

// spares are descriptors held back, so that with no other left a client can
// still be accepted and told so.
type spares chan *os.File

// accept returns the next client, and whether there is no descriptor to serve it with.
func (s spares) accept(listener net.Listener) (conn net.Conn, exhausted bool, err error) {
	s.refill()
	conn, err = listener.Accept()
	for outOfFiles(err) && s.release() {
		// Accept fails even when nobody is waiting, and the next client may be long in coming.
		takeBack := time.AfterFunc(lentFor, func() { s.refill() })
		conn, err = listener.Accept()
		takeBack.Stop()
	}
	return conn, err == nil && s.refill(), err
}

func (s spares) refill() (exhausted bool) {
	for len(s) < cap(s) {
		file, err := os.Open("/")
		if err != nil {
			return outOfFiles(err)
		}
		select {
		case s <- file:
		default:
			_ = file.Close()
		}
	}
	return false
}

func (s spares) release() (released bool) {
	select {
	case file := <-s:
		_ = file.Close()
		return true
	default:
		return false
	}
}

func (s spares) close() {
	for released := true; released; {
		released = s.release()
	}
}

func outOfFiles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
