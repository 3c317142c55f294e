package redistest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/tidwall/redcon"
)

// Patience is how long a test waits for something that must happen.
const Patience = 20 * time.Second

// Raw is a client that adds nothing to what it is given, and returns replies byte
// for byte. A failure ends the test, so only the test's goroutine may use it.
type Raw struct {
	Conn net.Conn

	tb testing.TB
	in *bufio.Reader
}

// Dial connects a Raw client, which is closed when the test ends.
func Dial(tb testing.TB, addr string) *Raw {
	tb.Helper()
	conn, err := net.DialTimeout("tcp", addr, Patience)
	if err != nil {
		tb.Fatal(err)
	}
	return NewRaw(tb, conn)
}

// NewRaw makes a Raw client of a connection, such as one with TLS.
func NewRaw(tb testing.TB, conn net.Conn) *Raw {
	tb.Cleanup(func() { _ = conn.Close() })
	return &Raw{Conn: conn, tb: tb, in: bufio.NewReader(conn)}
}

// Raw returns a Raw client that goes straight to the server.
func (s *Server) Raw() *Raw {
	s.tb.Helper()
	return Dial(s.tb, s.Addr)
}

// Encode returns one command in RESP.
func Encode(words ...string) string {
	frame := redcon.AppendArray(nil, len(words))
	for _, word := range words {
		frame = redcon.AppendBulkString(frame, word)
	}
	return string(frame)
}

// Do sends one command and returns its reply.
func (r *Raw) Do(words ...string) string {
	r.tb.Helper()
	r.Send(words...)
	return r.Read()
}

// Send sends one command without waiting for its reply.
func (r *Raw) Send(words ...string) {
	r.tb.Helper()
	r.Write(Encode(words...))
}

// Write sends bytes as they are, in one write.
func (r *Raw) Write(data string) {
	r.tb.Helper()
	_ = r.Conn.SetWriteDeadline(time.Now().Add(Patience))
	if _, err := io.WriteString(r.Conn, data); err != nil {
		r.tb.Fatalf("sending: %v", err)
	}
}

// Read returns the next RESP2 or RESP3 reply or push.
func (r *Raw) Read() string {
	r.tb.Helper()
	_ = r.Conn.SetReadDeadline(time.Now().Add(Patience))
	reply, err := r.frame(nil)
	if err != nil {
		r.tb.Fatalf("reading a reply, after %.200q: %v", reply, err)
	}
	return string(reply)
}

// Quiet reports whether the connection stays open and silent for this long.
func (r *Raw) Quiet(wait time.Duration) bool {
	_ = r.Conn.SetReadDeadline(time.Now().Add(wait))
	_, err := r.in.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// Rest returns what arrives until the peer closes or resets the connection.
func (r *Raw) Rest() string {
	r.tb.Helper()
	_ = r.Conn.SetReadDeadline(time.Now().Add(Patience))
	rest, err := io.ReadAll(r.in)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.tb.Fatalf("the connection stayed open, after %.200q", rest)
	}
	return string(rest)
}

// frame appends one value. It shares no code with the proxy's own framing, which
// it is there to check.
func (r *Raw) frame(dst []byte) ([]byte, error) {
	line, err := r.in.ReadBytes('\n')
	if dst = append(dst, line...); err != nil {
		return dst, err
	}
	if len(line) < 3 || line[len(line)-2] != '\r' {
		return dst, errors.New("a line does not end in CRLF")
	}
	kind := line[0]
	switch kind {
	case '+', '-', ':', '_', ',', '#', '(':
		return dst, nil
	}
	n, err := strconv.Atoi(string(line[1 : len(line)-2]))
	if err != nil || n < 0 {
		return dst, err
	}
	switch kind {
	case '$', '=', '!':
		body := make([]byte, n+2)
		n, err = io.ReadFull(r.in, body)
		return append(dst, body[:n]...), err
	case '*', '~', '>':
	case '%':
		n *= 2
	case '|':
		// Attributes belong to the value behind them.
		n = 2*n + 1
	default:
		return dst, fmt.Errorf("unknown type %q", kind)
	}
	for ; n > 0 && err == nil; n-- {
		dst, err = r.frame(dst)
	}
	return dst, err
}
