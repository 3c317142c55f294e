package resp

import (
	"bytes"
	"errors"
)

// ErrBadReply means that the peer does not speak RESP.
var ErrBadReply = errors.New("the reply is not RESP")

// Scanner finds the ends of RESP2 and RESP3 replies as they stream past,
// without decoding or holding them.
type Scanner struct {
	// owed counts the values that the open reply still lacks.
	owed int64
	// body counts the bytes that the open string still lacks.
	body int64
	// inLine is set within a line whose end has not come.
	inLine bool
}

// Open reports whether a reply has begun and not ended.
func (s *Scanner) Open() bool { return s.owed > 0 || s.body > 0 || s.inLine }

// Scan takes bytes of the open reply, or of a new one, and stops at its end. It
// leaves a length that is cut short for the next call.
func (s *Scanner) Scan(buf []byte) (used int, err error) {
	if !s.Open() && len(buf) > 0 && buf[0] != Push {
		s.owed = 1
	}
	for used < len(buf) {
		switch {
		case s.body > 0:
			n := min(s.body, int64(len(buf)-used))
			s.body -= n
			used += int(n)
		case s.inLine:
			end := bytes.IndexByte(buf[used:], '\n')
			if end < 0 {
				return len(buf), nil
			}
			s.inLine = false
			used += end + 1
		default:
			if n, start := shortHeader(buf, used); start > 0 && buf[used] == Bulk && start+n+2 <= len(buf) {
				s.owed--
				used = start + n + 2
				break
			}
			n, err := s.value(buf[used:])
			if n == 0 {
				return used, err
			}
			used += n
		}
		if !s.Open() {
			break
		}
	}
	return used, nil
}

// value takes the start of one value.
func (s *Scanner) value(buf []byte) (used int, err error) {
	switch buf[0] {
	case Status, Error, Integer, Null, Double, '#', '(':
		s.owed--
		s.inLine = true
		return 1, nil
	case Bulk, '=', '!', Array, '~', '%', '|', Push:
	default:
		return 0, ErrBadReply
	}
	n, used, _, ok := header(buf, 0)
	switch {
	case used == 0 && len(buf) < maxHead:
		return 0, nil
	case !ok || n < -1:
		return 0, ErrBadReply
	}
	switch buf[0] {
	case Array, '~':
		s.owed += max(n, 0) - 1
	case '%':
		s.owed += 2*n - 1
	case '|': // an attribute stands before the value that it describes
		s.owed += 2 * n
	case Push: // Redis 7.0 can put one between the elements of an array
		s.owed += n
	default:
		s.owed--
		if n >= 0 {
			s.body = n + 2
		}
	}
	return used, nil
}

// Whole measures up to most whole replies at the start of buf. It stops before
// a push, an error that is not the first reply, and anything incomplete or malformed.
func Whole(buf []byte, most int) (used, replies int) {
	for ; replies < most && used < len(buf) && buf[used] != Push; replies++ {
		if n, start := shortHeader(buf, used); start > 0 && buf[used] == Bulk && start+n+2 <= len(buf) {
			used = start + n + 2
			continue
		}
		if buf[used] == Error && replies > 0 {
			break
		}
		var scanner Scanner
		n, err := scanner.Scan(buf[used:])
		if err != nil || scanner.Open() {
			break
		}
		used += n
	}
	return used, replies
}
