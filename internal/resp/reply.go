package resp

import (
	"bytes"
	"math"
)

// The first bytes of the replies that keybound looks at.
const (
	Status  = '+'
	Error   = '-'
	Integer = ':'
	Bulk    = '$'
	Array   = '*'
	Null    = '_'
	Double  = ','
	Push    = '>'
)

const maxHead = 4 << 10

// Reply is a reply, or as much of its start as holds its first line.
type Reply []byte

// Head returns the first line of the reply at the start of buf, or nil if more
// must come first. A very long status or error is cut short.
func Head(buf []byte) Reply {
	if end := bytes.IndexByte(buf[:min(len(buf), maxHead)], '\n'); end >= 0 {
		return buf[:end+1]
	}
	if len(buf) >= maxHead {
		return buf[:maxHead]
	}
	return nil
}

// Failed reports whether the reply is an error.
func (r Reply) Failed() bool { return r[0] == Error || r[0] == '!' }

// Is reports whether the reply starts with the text, as in "-NOAUTH".
func (r Reply) Is(prefix string) bool {
	return len(r) >= len(prefix) && string(r[:len(prefix)]) == prefix
}

// IsNull reports whether the reply is a null of either protocol.
func (r Reply) IsNull() bool { return r[0] == Null || r.Is("$-1") || r.Is("*-1") }

// Text is the first line without its type and line end.
func (r Reply) Text() []byte {
	line, _, _ := bytes.Cut(r[1:], []byte{'\r'})
	return line
}

// Number is the reply's integer, or its length. It is 0 if there is neither.
func (r Reply) Number() int64 {
	n, _ := ParseInt(r.Text())
	return n
}

// Body is the content of a whole bulk string.
func (r Reply) Body() []byte {
	start := len(Head(r))
	return r[start : start+int(max(r.Number(), 0))]
}

// Elements splits a whole array or push.
func (r Reply) Elements() []Reply {
	var elements []Reply
	for rest := r[len(Head(r)):]; len(rest) > 0; {
		used, _ := Whole(rest, 1)
		if used == 0 {
			break
		}
		elements, rest = append(elements, rest[:used]), rest[used:]
	}
	return elements
}

// ParseInt reads an integer as Redis does: no plus sign, blank or leading zero.
func ParseInt(text []byte) (int64, bool) {
	digits, negative := text, len(text) > 0 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) > 19 || (digits[0] == '0' && len(text) > 1) {
		return 0, false
	}
	var n uint64
	for _, digit := range digits {
		if digit -= '0'; digit > 9 {
			return 0, false
		}
		n = n*10 + uint64(digit)
	}
	switch {
	case negative && n <= -math.MinInt64:
		return -int64(n), true
	case n > math.MaxInt64:
		return 0, false
	}
	return int64(n), true
}
