package command

import (
	"math"

	"github.com/keybound/keybound/internal/resp"
)

// Bitmaps and HyperLogLogs are strings too.
var stringRows = []Spec{
	grow("APPEND", 3, firstKey, does(edit.valued(2))).replies(Length),
	read("BITCOUNT", -2, firstKey),
	grow("BITFIELD", -2, firstKey, bitfield).replies(Inexact),
	read("BITFIELD_RO", -2, firstKey),
	grow("BITOP", -4, keysFrom(2, 1), does(stored(String, 2))),
	read("BITPOS", -3, firstKey),
	grow("DECR", 2, firstKey, does(edit)).replies(Counter),
	grow("DECRBY", 3, firstKey, ifInteger(2, does(edit))).replies(Counter),
	change("DELEX", -2, firstKey, does(attempt(Positive))),
	change("DELIFEQ", 3, firstKey, does(attempt(Positive))),
	read("DIGEST", 2, firstKey),
	read("GET", 2, firstKey),
	read("GETBIT", 3, firstKey),
	change("GETDEL", 2, firstKey, does(attempt(NotNull))),
	change("GETEX", -2, firstKey, getexGrammar.getsAndExpires(Effect{Type: String, Applied: NotNull})),
	read("GETRANGE", 4, firstKey),
	grow("GETSET", 3, firstKey, does(replace.sure())),
	grow("INCR", 2, firstKey, does(edit)).replies(Counter),
	grow("INCRBY", 3, firstKey, ifInteger(2, does(edit))).replies(Counter),
	grow("INCRBYFLOAT", 3, firstKey, ifFloat(2, does(edit))),
	grow("INCREX", -2, firstKey, increx).replies(Inexact),
	read("LCS", -3, twoKeys),
	read("MGET", -2, allKeys).spread(SplitArray),
	grow("MSET", -3, keysFrom(1, 2), mset(Always)).spread(SplitPairs),
	grow("MSETEX", -4, msetexKeys, msetex),
	grow("MSETNX", -3, keysFrom(1, 2), mset(Positive)),
	grow("PFADD", -2, firstKey, does(edit)),
	read("PFCOUNT", -2, allKeys),
	grow("PFDEBUG", 3, secondKey, nil).unshared(),
	grow("PFMERGE", -2, allKeys, does(edit)),
	own("PFSELFTEST", 1),
	grow("PSETEX", 4, firstKey, setex(millis)),
	grow("SET", -3, firstKey, set).blocksIf(setAnswersTwice),
	grow("SETBIT", 4, firstKey, setbit),
	grow("SETEX", 4, firstKey, setex(seconds)),
	grow("SETNX", 3, firstKey, does(write(String, Positive).clearing().valued(2))),
	grow("SETRANGE", 4, firstKey, setrange).replies(Length),
	read("STRLEN", 2, firstKey),
	read("SUBSTR", 4, firstKey),
}

var (
	// edit changes a string in place, so its TTL stays.
	edit = write(String, Always)
	// replace makes the third word the key's value.
	replace = edit.clearing().valued(2)
)

var (
	setGrammar    = grammar{known: optCondition | optGet | optExpiry | optKeepTTL, leastExpiry: 1}
	msetexGrammar = grammar{known: optNX | optXX | optExpiry | optKeepTTL, leastExpiry: 1}
	getexGrammar  = grammar{known: optExpiry | optPersist, leastExpiry: 1}
	increxGrammar = grammar{known: optBy | optBound | optSaturate | optExpiry | optPersist | optExpiryNX, leastExpiry: 1}
)

func set(dst []Effect, args [][]byte) []Effect {
	if len(args) == 3 {
		dst, e := add(dst, &replace)
		e.TakesPX = true
		return dst
	}
	var o options
	if !o.read(setGrammar, args, 3) {
		return dst
	}
	dst, e := add(dst, &replace)
	o.lifetime(e)
	e.TakesPX = !o.has(optLifetime | optUnknown)
	switch {
	case o.has(optUnknown), o.has(optGet) && o.has(optCompare):
		e.Applied = Untold
	case o.has(optGet) && o.has(optNX):
		e.Applied = Null
	case o.has(optCondition):
		e.Applied = NotNull
	}
	return dst
}

// setAnswersTwice finds the call to which Redis 8 sends two replies, the old value
// and an error: GET with a digest of the wrong length.
func setAnswersTwice(args [][]byte) bool {
	const digestLength = 16
	var gets, malformed bool
	for i := 3; i < len(args) && len(args) >= 6; i++ {
		gets = gets || is(args[i], "GET")
		malformed = malformed || len(args[i]) != digestLength && (is(args[i-1], "IFDEQ") || is(args[i-1], "IFDNE"))
	}
	return gets && malformed
}

func setex(unit Expiry) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		expiry := unit
		if !expiry.read(args, 2, 1) {
			return dst
		}
		dst, e := add(dst, &edit)
		e.TTL, e.Expiry, e.Values = Sets, expiry, word(3)
		return dst
	}
}

func mset(applied Test) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if len(args)%2 == 0 {
			return dst
		}
		return setPairs(dst, span(1, len(args), 2), write(String, applied).clearing())
	}
}

func msetexKeys(args [][]byte) (Span, Span) { return counted(args, 1, 2), Span{} }

func msetex(dst []Effect, args [][]byte) []Effect {
	keys := counted(args, 1, 2)
	if keys.Len() == 0 {
		return dst
	}
	var o options
	if !o.read(msetexGrammar, args, int(keys.Limit)) {
		return dst
	}
	e := edit.clearing()
	o.lifetime(&e)
	if o.has(optCondition | optUnknown) {
		e.Applied = Positive
	}
	return setPairs(dst, keys, e)
}

func setPairs(dst []Effect, keys Span, e Effect) []Effect {
	e.Sure = e.Applied == Always
	for key := int(keys.First); key < int(keys.Limit); key += 2 {
		dst = append(dst, e.on(key).valued(key+1))
	}
	return dst
}

func increx(dst []Effect, args [][]byte) []Effect {
	var o options
	if !o.read(increxGrammar, args, 2) || o.has(optExpiryNX) && !o.has(optExpiry|optUnknown) {
		return dst
	}
	e := edit
	o.lifetime(&e)
	if o.has(optExpiryNX) && e.TTL == Sets {
		e.Expiry.If = NX
	}
	// An increment that overflows or passes a bound is dropped, expiry and all,
	// and answers like one by 0.
	if o.has(optUnknown) || !o.has(optSaturate) {
		e.Applied = Untold
	}
	return append(dst, e)
}

func setrange(dst []Effect, args [][]byte) []Effect {
	offset, ok := natural(args[2])
	if !ok {
		return dst
	}
	e := edit.valued(3)
	if length := int64(len(args[3])); length > 0 {
		e.MinLength = min(offset, math.MaxInt64-length) + length
	} else {
		// An empty value makes no key, and then answers 0.
		e.Applied = Positive
	}
	return append(dst, e)
}

// bitOffset reads the offset of a bit, or with "#" that of a field this wide.
func bitOffset(word []byte, width int64) (int64, bool) {
	word, scale := beforeNUL(word), int64(1)
	if width > 0 && len(word) > 0 && word[0] == '#' {
		word, scale = word[1:], width
	}
	// The product wraps round as it does in the server.
	offset, ok := resp.ParseInt(word)
	return offset * scale, ok && offset*scale >= 0
}

func setbit(dst []Effect, args [][]byte) []Effect {
	offset, ok := bitOffset(args[2], 0)
	if bit, isInteger := natural(args[3]); !ok || !isInteger || bit > 1 {
		return dst
	}
	e := edit
	e.MinLength = offset/8 + 1
	return append(dst, e)
}

// bitfieldEnd gives the length of a string that holds the field of a type, such
// as "u8", at an offset.
func bitfieldEnd(kind, offset []byte) (length int64, ok bool) {
	kind = beforeNUL(kind)
	if len(kind) == 0 {
		return 0, false
	}
	width, ok := resp.ParseInt(kind[1:])
	signed := upper(kind[0]) == 'I'
	if !ok || width < 1 || width > 64 || !signed && (upper(kind[0]) != 'U' || width == 64) {
		return 0, false
	}
	first, ok := bitOffset(offset, width)
	return first/8 + (first%8+width-1)/8 + 1, ok
}

func bitfield(dst []Effect, args [][]byte) []Effect {
	// No server can be set to refuse a string this long.
	const alwaysFits = 1 << 20
	e := edit.sure()
	for rest := args[2:]; len(rest) > 0; {
		words := 4
		switch {
		case is(rest[0], "OVERFLOW"):
			words = 2
		case is(rest[0], "GET"):
			words = 3
		case !is(rest[0], "SET") && !is(rest[0], "INCRBY"):
			return append(dst, write(String, Untold))
		}
		if len(rest) < words {
			return dst
		}
		operation := rest[:words]
		rest = rest[words:]
		if words == 2 {
			e.Sure = e.Sure && (is(operation[1], "WRAP") || is(operation[1], "SAT") || is(operation[1], "FAIL"))
			continue
		}
		length, ok := bitfieldEnd(operation[1], operation[2])
		if ok && words == 4 {
			_, ok = resp.ParseInt(operation[3])
			e.MinLength = max(e.MinLength, length)
		}
		if !ok {
			return dst
		}
		e.Sure = e.Sure && length <= alwaysFits && operation[1][0] >= 'a'
	}
	if e.MinLength == 0 {
		return dst
	}
	return append(dst, e)
}
