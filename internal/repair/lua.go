package repair

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"
)

// lua builds a script together with its arguments. Whatever varies from call to
// call is an argument, so Redis caches few scripts and no key becomes code.
//
// Scripts are sent whole, by EVAL: a NOSCRIPT answer to EVALSHA could not be
// retried without overtaking the rest of a pipeline. Redis hashes the text on
// every call, which is why it is terse. In every script, c is redis.pcall, k the
// key under repair, r the write's reply and d the Did bits.
type lua struct {
	text []byte
	// args holds count arguments, encoded.
	args  []byte
	count int
	// fixed says that the numbers now coming are the policy's own. They go into
	// the text, since Redis spends more on an argument than on a few more bytes.
	fixed bool
	// wraps is the write that the script is for, if it can serve again.
	wraps wrapped
}

func (l *lua) reset() {
	l.text, l.args, l.count, l.fixed, l.wraps.spec = l.text[:0], l.args[:0], 0, false, nil
}

// code appends text in which each "?" stands for the next of the numbers: as a
// string, which is what a command takes, or with "+0" after it as a number.
func (l *lua) code(text string, numbers ...int64) {
	for _, n := range numbers {
		if !l.fixed {
			l.number(n)
			text = l.refer(text)
			continue
		}
		at := strings.IndexByte(text, '?')
		l.text = append(l.text, text[:at]...)
		var isNumber bool
		if text, isNumber = strings.CutPrefix(text[at+1:], "+0"); isNumber {
			l.text = strconv.AppendInt(l.text, n, 10)
		} else {
			l.text = append(strconv.AppendInt(append(l.text, '\''), n, 10), '\'')
		}
	}
	l.text = append(l.text, text...)
}

// refer appends text up to its first "?", which becomes the last argument, and returns the rest.
func (l *lua) refer(text string) string {
	before, after, _ := strings.Cut(text, "?")
	l.text = append(append(l.text, before...), "ARGV["...)
	l.text = append(strconv.AppendInt(l.text, int64(l.count), 10), ']')
	return after
}

// insert puts a number into the text.
func (l *lua) insert(at, n int) {
	var digits [20]byte
	l.text = slices.Insert(l.text, at, strconv.AppendInt(digits[:0], int64(n), 10)...)
}

func (l *lua) number(n int64) {
	var digits [20]byte
	l.word(strconv.AppendInt(digits[:0], n, 10))
}

func (l *lua) word(word []byte) {
	l.args = redcon.AppendBulk(l.args, word)
	l.count++
}

// appendEval appends the EVAL of the script, with more arguments to follow.
func (l *lua) appendEval(dst []byte, words [][]byte, keys []int32, more int) []byte {
	dst = appendEvalHead(dst, l.text, len(keys), l.count+more)
	for _, key := range keys {
		dst = redcon.AppendBulk(dst, words[key])
	}
	return append(dst, l.args...)
}

func appendEvalHead(dst, text []byte, keys, args int) []byte {
	dst = append(redcon.AppendArray(dst, 3+keys+args), "$4\r\nEVAL\r\n"...)
	return appendNumber(redcon.AppendBulk(dst, text), int64(keys))
}

func appendNumber(dst []byte, n int64) []byte {
	var digits [20]byte
	return redcon.AppendBulk(dst, strconv.AppendInt(digits[:0], n, 10))
}
