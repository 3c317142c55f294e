package command

// What consumers send has no Write: it cannot make a stream or add to it, and a
// refusal would lose the entry in hand.
var streamRows = []Spec{
	change("XACK", -4, firstKey, nil),
	change("XACKDEL", -6, firstKey, does(shrink(Stream, Untold))),
	grow("XADD", -5, firstKey, xadd),
	change("XAUTOCLAIM", -6, firstKey, nil),
	change("XCFGSET", -2, firstKey, nil),
	change("XCLAIM", -6, firstKey, nil),
	change("XDEL", -3, firstKey, does(shrink(Stream, Positive))),
	change("XDELEX", -5, firstKey, does(shrink(Stream, Untold))),
	own("XGROUP", -2),
	grow("XGROUP CREATE", -5, secondKey, xgroupCreate),
	grow("XGROUP CREATECONSUMER", 5, secondKey, nil),
	change("XGROUP DELCONSUMER", 5, secondKey, nil),
	change("XGROUP DESTROY", 4, secondKey, nil),
	own("XGROUP HELP", 2),
	change("XGROUP SETID", -5, secondKey, nil),
	grow("XIDMPRECORD", 5, firstKey, nil),
	own("XINFO", -2),
	read("XINFO CONSUMERS", 4, secondKey),
	read("XINFO GROUPS", 3, secondKey),
	own("XINFO HELP", 2),
	read("XINFO STREAM", -3, secondKey),
	read("XLEN", 2, firstKey),
	change("XNACK", -7, firstKey, nil),
	read("XPENDING", -3, firstKey),
	read("XRANGE", -4, firstKey),
	read("XREAD", -4, xreadKeys).blocksIf(xreadBlocks),
	change("XREADGROUP", -7, xreadKeys, nil).blocksIf(xreadBlocks),
	read("XREVRANGE", -4, firstKey),
	grow("XSETID", -3, firstKey, nil),
	change("XTRIM", -4, firstKey, xtrim),
}

func xgroupCreate(dst []Effect, args [][]byte) []Effect {
	for _, option := range args[5:] {
		if is(option, "MKSTREAM") {
			return append(dst, write(Stream, Always).on(2))
		}
	}
	return dst
}

func readXread(args [][]byte) (keys Span, blocks bool) {
	for i := 1; i < len(args); i++ {
		switch option := args[i]; {
		case is(option, "STREAMS"):
			return span(i+1, i+1+(len(args)-i-1)/2, 1), blocks
		case is(option, "BLOCK"):
			blocks = true
		case is(option, "GROUP"):
			i += 2
		}
	}
	return Span{}, blocks
}

func xreadKeys(args [][]byte) (Span, Span) {
	keys, _ := readXread(args)
	return keys, Span{}
}

func xreadBlocks(args [][]byte) bool {
	_, blocks := readXread(args)
	return blocks
}

// streamOptions is what XADD and XTRIM take before the id.
type streamOptions struct {
	keep Keep
	// end is the first word that is no known option.
	end        int
	noMkStream bool
	// common says that every server knows these options and accepts their values.
	common bool
}

func readStreamOptions(args [][]byte) (o streamOptions, ok bool) {
	var limited, partial bool
	o.common = true
	i := 2
options:
	for ; i < len(args); i++ {
		switch option, more := args[i], len(args)-i-1; {
		case more > 0 && (is(option, "MAXLEN") || is(option, "MINID")):
			if o.keep.Trims {
				return o, false
			}
			i++
			approximate := more > 1 && is(args[i], "~")
			if approximate || more > 1 && is(args[i], "=") {
				i++
			}
			if o.keep.Trims = true; is(option, "MINID") {
				_, isTime := natural(args[i])
				o.common = o.common && isTime
			} else if count, ok := natural(args[i]); ok {
				o.keep = keepCount(count, Tail)
			} else {
				return o, false
			}
			o.keep.Approximate = approximate
		case more > 0 && is(option, "LIMIT"):
			i++
			limit, ok := natural(args[i])
			if !ok {
				return o, false
			}
			limited, partial = true, partial || limit > 0
		case is(option, "NOMKSTREAM"):
			o.noMkStream = true
		case is(option, "ACKED"):
			o.common, partial = false, true
		case is(option, "KEEPREF"), is(option, "DELREF"):
			o.common = false
		case more > 0 && is(option, "IDMPAUTO"):
			o.common, i = false, i+1
		case more > 1 && is(option, "IDMP"):
			o.common, i = false, i+2
		default:
			break options
		}
	}
	o.end = i
	// A trim that stops at a limit, or spares unacknowledged entries, may leave any number.
	if partial {
		o.keep = Keep{Trims: o.keep.Trims, Approximate: o.keep.Approximate}
	}
	return o, !limited || o.keep.Approximate
}

func xadd(dst []Effect, args [][]byte) []Effect {
	o, ok := readStreamOptions(args)
	if !ok || o.end == len(args) {
		return dst
	}
	e := Effect{Op: Write, Type: Stream, Key: 1, Adds: 1, Keep: o.keep, Values: span(o.end+1, len(args), 1)}
	id := args[o.end]
	isOption := len(id) > 0 && upper(id[0])-'A' < 26
	if words := e.Values.Len(); !isOption && (words == 0 || words%2 != 0) {
		return dst
	}
	if o.noMkStream || isOption {
		e.Applied = NotNull
	}
	e.Sure = many(args) && o.common && e.Applied == Always && is(id, "*")
	return append(dst, e)
}

func xtrim(dst []Effect, args [][]byte) []Effect {
	o, ok := readStreamOptions(args)
	switch {
	case ok && o.end < len(args):
		// An unknown option may spare any number of entries.
		return append(dst, trim(Stream, Keep{Trims: true}))
	case ok && o.keep.Trims:
		return append(dst, trim(Stream, o.keep))
	}
	return dst
}
