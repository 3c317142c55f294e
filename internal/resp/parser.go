// Package resp frames commands and replies. It accepts the commands that Redis
// accepts and words its errors as Redis does, so that the policy and the server
// always read the same thing.
package resp

import (
	"bytes"
	"encoding/binary"
	"math"
)

// Command is one parsed command.
type Command struct {
	Words [][]byte
	// Raw is the command in canonical form, which is all that Redis is sent.
	Raw []byte
}

// ProtocolError is the text of the error that ends a connection.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// The errors of a Parser that is Untrusted, which a client escapes by authenticating.
const (
	ErrUntrustedCount  ProtocolError = "unauthenticated multibulk length"
	ErrUntrustedLength ProtocolError = "unauthenticated bulk length"
)

// Redis's default limits.
const (
	maxWord        = 512 << 20
	maxLine        = 64 << 10
	untrustedWords = 10
	untrustedWord  = 16 << 10
)

// Parser reads the commands of one connection.
type Parser struct {
	// Untrusted applies the small limits of a client that has not authenticated.
	Untrusted bool

	// A command that arrives in pieces is checked from where the last try ended.
	checked, wordsLeft int
	needs              int
}

// Needs is how many bytes the incomplete command is known to have.
func (p *Parser) Needs() int { return p.needs }

// Next parses the command at the start of buf, appending its words to words.
// It returns the bytes used, or 0 if the command is incomplete; the next call
// must then start at the same command. A command may have no words, which Redis
// ignores.
func (p *Parser) Next(buf []byte, words [][]byte) (all [][]byte, raw []byte, used int, err error) {
	if len(buf) == 0 {
		return words, nil, 0, nil
	}
	if buf[0] != '*' {
		return parseInline(buf, words)
	}
	if p.wordsLeft > 0 {
		if _, end, _, err := p.readWords(buf, p.checked, p.wordsLeft, nil, false); end == 0 {
			return words, nil, 0, err
		}
		p.checked, p.wordsLeft, p.needs = 0, 0, 0
	}

	count, at, regular, ok := header(buf, 0)
	switch {
	case at == 0 && len(buf) > maxLine:
		return words, nil, 0, ProtocolError("too big mbulk count string")
	case at == 0:
		return words, nil, 0, nil
	case !ok || count > math.MaxInt32:
		return words, nil, 0, ProtocolError("invalid multibulk length")
	case count > untrustedWords && p.Untrusted:
		return words, nil, 0, ErrUntrustedCount
	case count <= 0:
		return words, nil, at, nil
	}
	all, end, regularWords, err := p.readWords(buf, at, int(count), words, true)
	switch {
	case end == 0:
		return words, nil, 0, err
	case regular && regularWords:
		return all, buf[:end], end, nil
	}
	return all, AppendCommand(nil, all[len(words):]), end, nil
}

// readWords reads count bulk strings from buf[at:]. end is 0 unless all are there.
func (p *Parser) readWords(buf []byte, at, count int, words [][]byte, keep bool) (all [][]byte, end int, regular bool, err error) {
	regular = true
	for ; count > 0; count-- {
		// Nearly every word is short, whole and regular.
		if length, start := shortHeader(buf, at); start > 0 && buf[at] == Bulk {
			if stop := start + length; stop+1 < len(buf) && buf[stop] == '\r' && buf[stop+1] == '\n' {
				if at = stop + 2; keep {
					words = append(words, buf[start:stop])
				}
				continue
			}
		}
		length, start, regularHeader, ok := header(buf, at)
		switch {
		case start == 0 && len(buf)-at > maxLine:
			return nil, 0, false, ProtocolError("too big bulk count string")
		case start == 0:
			p.checked, p.wordsLeft, p.needs = at, count, 0
			return nil, 0, false, nil
		case buf[at] != '$':
			return nil, 0, false, ProtocolError("expected '$', got '" + string(buf[at:at+1]) + "'")
		case !ok || length < 0 || length > maxWord:
			return nil, 0, false, ProtocolError("invalid bulk length")
		case length > untrustedWord && p.Untrusted:
			return nil, 0, false, ErrUntrustedLength
		}
		stop := start + int(length)
		if stop+2 > len(buf) {
			p.checked, p.wordsLeft, p.needs = at, count, stop+2
			return nil, 0, false, nil
		}
		if keep {
			words = append(words, buf[start:stop])
		}
		// Redis skips the two bytes after a word without looking at them.
		regular = regular && regularHeader && buf[stop] == '\r' && buf[stop+1] == '\n'
		at = stop + 2
	}
	return words, at, regular, nil
}

// header reads a line such as "$12\r\n" at buf[at:]. next is 0 if the line is
// incomplete. Like Redis, it takes any byte after the CR, but calls only LF regular.
func header(buf []byte, at int) (number int64, next int, regular, ok bool) {
	if length, next := shortHeader(buf, at); next > 0 && buf[at] != '\r' {
		return int64(length), next, true, true
	}
	cr := bytes.IndexByte(buf[at:], '\r')
	if cr < 0 || at+cr+1 >= len(buf) {
		return 0, 0, false, false
	}
	if cr > 0 {
		number, ok = ParseInt(buf[at+1 : at+cr])
	}
	return number, at + cr + 2, buf[at+cr+1] == '\n', ok
}

// shortHeader reads a regular line of one or two digits. For any other, next is 0.
func shortHeader(buf []byte, at int) (number, next int) {
	if len(buf)-at < 5 {
		return 0, 0
	}
	const crlf = '\r' | '\n'<<8
	b := binary.LittleEndian.Uint32(buf[at+1:])
	first, second := byte(b)-'0', byte(b>>8)-'0'
	if first <= 9 && uint16(b>>8) == crlf {
		return int(first), at + 4
	}
	if first-1 < 9 && second <= 9 && b>>16 == crlf {
		return int(first*10 + second), at + 5
	}
	return 0, 0
}
