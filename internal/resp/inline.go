package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const (
	blanks   = " \t\n\v\f\r"
	wordEnds = " \t\n\r"
)

var escapes = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'a': '\a'}

// parseInline reads a command written as one line of text.
func parseInline(buf []byte, words [][]byte) (all [][]byte, raw []byte, used int, err error) {
	end := bytes.IndexByte(buf, '\n')
	// Redis looks for the line's end as in a C string: it sees none past a NUL.
	if end < 0 || bytes.IndexByte(buf[:end], 0) >= 0 {
		if len(buf) > maxLine {
			err = ProtocolError("too big inline request")
		}
		return words, nil, 0, err
	}
	all = words
	line := bytes.TrimSuffix(buf[:end], []byte{'\r'})
	for line = bytes.TrimLeft(line, blanks); len(line) > 0; line = bytes.TrimLeft(line, blanks) {
		word, rest, ok := cutWord(line)
		if !ok {
			return words, nil, 0, ProtocolError("unbalanced quotes in request")
		}
		all, line = append(all, word), rest
	}
	return all, AppendCommand(nil, all[len(words):]), end + 1, nil
}

func cutWord(line []byte) (word, rest []byte, ok bool) {
	i := bytes.IndexAny(line, wordEnds+`"'`)
	switch {
	case i < 0:
		return line, nil, true
	case line[i] != '"' && line[i] != '\'':
		return line[:i], line[i:], true
	}
	word = append([]byte{}, line[:i]...)
	quote := line[i]
	for rest = line[i+1:]; len(rest) > 0; {
		if rest[0] == quote {
			return word, rest[1:], len(rest) == 1 || strings.IndexByte(blanks, rest[1]) >= 0
		}
		b, size := unescape(rest, quote)
		word, rest = append(word, b), rest[size:]
	}
	return nil, nil, false
}

// unescape reads one byte of quoted text.
func unescape(text []byte, quote byte) (b byte, size int) {
	if text[0] != '\\' || len(text) == 1 || (quote == '\'' && text[1] != '\'') {
		return text[0], 1
	}
	if len(text) >= 4 && text[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if control, ok := escapes[text[1]]; ok {
		return control, 2
	}
	return text[1], 2
}
