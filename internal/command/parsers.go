package command

import "github.com/keybound/keybound/internal/resp"

// The parsers here are shared among families. Each takes the effect that is the
// same for every call, and fills in what the words tell.

// write is a Write of the first key that keeps its TTL.
func write(t Type, applied Test) Effect { return Effect{Op: Write, Type: t, Applied: applied, Key: 1} }

func shrink(t Type, applied Test) Effect {
	return Effect{Op: Shrink, Type: t, Applied: applied, Key: 1}
}

func deletion(applied Test) Effect { return Effect{Op: Delete, Applied: applied, Key: 1} }

// attempt is a deletion that depends on more than the key being there.
func attempt(applied Test) Effect {
	return Effect{Op: Delete, Applied: applied, Key: 1, Doubtful: true}
}

// stored is a result that replaces a key. An empty one deletes it, and answers 0.
func stored(t Type, key int) Effect {
	return write(t, Positive).on(key).clearing().adding(UnknownCount)
}

func (e Effect) on(key int) Effect     { e.Key = int32(key); return e }
func (e Effect) at(end End) Effect     { e.End = end; return e }
func (e Effect) adding(n int32) Effect { e.Adds = n; return e }
func (e Effect) clearing() Effect      { e.TTL = Clears; return e }
func (e Effect) valued(at int) Effect  { e.Values = word(at); return e }
func (e Effect) sure() Effect          { e.Sure = true; return e }
func (e Effect) ofFields() Effect      { e.Fields = true; return e }
func (e Effect) member(at int) Effect  { e.Members = word(at); return e.valued(at).adding(1) }
func (e Effect) holding(s Span) Effect { e.Values = s; return e }

// add appends a copy of e and returns it, to be filled in where it lies: an
// Effect is large, and copies cost the commonest writes more than their parsing.
func add(dst []Effect, e *Effect) ([]Effect, *Effect) {
	dst = append(dst, *e)
	return dst, &dst[len(dst)-1]
}

// does is the parser of a command whose effects never depend on its words.
func does(effects ...Effect) parser {
	return func(dst []Effect, _ [][]byte) []Effect { return append(dst, effects...) }
}

// each gives every key the same effect.
func each(keys keyFinder, e Effect) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		found, _ := keys(args)
		for key := found.First; key < found.Limit; key += found.Step {
			dst = append(dst, e.on(int(key)))
		}
		return dst
	}
}

// elements reads one new element from every word from first on.
func elements(first int, e Effect) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		dst, e := add(dst, &e)
		e.Values, e.Adds = span(first, len(args), 1), int32(len(args)-first)
		if e.Type == Set {
			e.Members = e.Values
		}
		// An array can run out of indexes.
		e.Sure = e.Applied == Always && e.Type != Array
		return dst
	}
}

// values reads a value, which adds no countable element, from every word from first on.
func values(first int, e Effect) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		return append(dst, e.holding(span(first, len(args), 1)))
	}
}

// ifInteger and ifFloat leave out a call whose number is certain to be refused.
func ifInteger(at int, then parser) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if _, ok := resp.ParseInt(args[at]); !ok {
			return dst
		}
		return then(dst, args)
	}
}

func ifFloat(at int, then parser) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if !mayBeFloat(args[at]) {
			return dst
		}
		return then(dst, args)
	}
}

// move takes an element from the first key and writes it to the second.
func move(dst []Effect, args [][]byte, from, to Effect) []Effect {
	to.Key, to.Adds = 2, 1
	if string(args[1]) == string(args[2]) {
		to.Adds, to.Members = 0, Span{}
	}
	return append(dst, from, to)
}

// ranks reads the start and stop of LTRIM and ZREMRANGEBYRANK.
func ranks(t Type, keeps func(start, stop int64) Keep) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		start, ok1 := resp.ParseInt(args[2])
		stop, ok2 := resp.ParseInt(args[3])
		if !ok1 || !ok2 {
			return dst
		}
		// No key is this long, and the arithmetic on ranks cannot overflow.
		const far = 1 << 61
		return append(dst, trim(t, keeps(min(max(start, -far), far), min(max(stop, -far), far))))
	}
}

// trim is Applied whatever it answers: its bound holds even if it removed nothing.
func trim(t Type, keep Keep) Effect { return Effect{Op: Trim, Type: t, Key: 1, Keep: keep} }

func keepCount(n int64, end End) Keep {
	return Keep{Trims: true, Counted: true, Count: max(n, 0), End: end}
}
