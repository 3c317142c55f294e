package command

import (
	"bytes"
	"strconv"

	"github.com/keybound/keybound/internal/resp"
)

func upper(b byte) byte {
	if b-'a' < 26 {
		return b - ('a' - 'A')
	}
	return b
}

// is reports whether a server reads word as the upper-case token. Servers compare
// C strings, so whatever follows a NUL does not count.
func is(word []byte, token string) bool {
	if len(word) < len(token) || len(word) > len(token) && word[len(token)] != 0 {
		return false
	}
	for i := range len(token) {
		if upper(word[i]) != token[i] {
			return false
		}
	}
	return true
}

func beforeNUL(word []byte) []byte {
	before, _, _ := bytes.Cut(word, []byte{0})
	return before
}

// natural reads an integer that is not negative.
func natural(word []byte) (int64, bool) {
	n, ok := resp.ParseInt(word)
	return n, ok && n >= 0
}

// mayBeFloat is false only for a word that no server reads as a float. Their
// parsers differ on hexadecimal, range and length.
func mayBeFloat(word []byte) bool {
	word = unsigned(beforeNUL(word))
	if is(word, "INF") || is(word, "INFINITY") || len(word) > 2 && is(word[:2], "0X") {
		return true
	}
	digits := 0
	for _, b := range word {
		if b-'0' <= 9 {
			digits++
		} else if b != '.' && b != '-' && b != '+' && upper(b) != 'E' {
			return false
		}
	}
	return digits > 0
}

// plainFloat reads a decimal that every server accepts.
func plainFloat(word []byte) (float64, bool) {
	// A string this short stays on the stack, and the checks below leave
	// ParseFloat no error to allocate.
	if len(word) > 32 {
		return 0, false
	}
	whole, rest := leadingDigits(unsigned(word))
	if len(rest) > 0 && rest[0] == '.' {
		_, rest = leadingDigits(rest[1:])
	}
	if len(rest) > 0 && upper(rest[0]) == 'E' {
		var exponent int
		if exponent, rest = leadingDigits(unsigned(rest[1:])); exponent == 0 || exponent > 2 {
			return 0, false
		}
	}
	if whole == 0 || len(rest) > 0 {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(word), 64)
	return f, err == nil
}

func unsigned(word []byte) []byte {
	if len(word) > 0 && (word[0] == '-' || word[0] == '+') {
		return word[1:]
	}
	return word
}

func leadingDigits(word []byte) (count int, rest []byte) {
	for count < len(word) && word[count]-'0' <= 9 {
		count++
	}
	return count, word[count:]
}

// word is the span of one word.
func word(at int) Span { return span(at, at+1, 1) }

func span(first, limit, step int) Span {
	if limit <= first {
		return Span{}
	}
	return Span{int32(first), int32(limit), int32(step)}
}

// counted is the items, each of step words, whose number is the word at; it is
// empty if they are not all there.
func counted(args [][]byte, at, step int) Span {
	if at >= len(args) {
		return Span{}
	}
	n, ok := natural(args[at])
	if !ok || n > int64((len(args)-at-1)/step) {
		return Span{}
	}
	return span(at+1, at+1+int(n)*step, step)
}

// many reports whether a call is too long for a script to pass on.
func many(args [][]byte) bool { return len(args) > ManyWords }
