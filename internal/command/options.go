package command

// option is a set of the words that follow SET and its kin.
type option uint32

const (
	optNX option = 1 << iota
	optXX
	optIfEq
	optIfNe
	optIfDigestEq
	optIfDigestNe
	optGet
	optKeepTTL
	optPersist
	optEX
	optPX
	optEXAT
	optPXAT
	optFieldsNX
	optFieldsXX
	optFields
	optGT
	optLT
	optExpiryNX
	optBy
	optBound
	optSaturate
	// optUnknown stands for every word that the command is not known to take.
	optUnknown

	optCompare   = optIfEq | optIfNe | optIfDigestEq | optIfDigestNe
	optCondition = optNX | optXX | optCompare
	optExpiry    = optEX | optPX | optEXAT | optPXAT
	optLifetime  = optExpiry | optKeepTTL | optPersist
	optHasValue  = optExpiry | optCompare | optBy | optBound | optFields
)

var optionWords = [...]struct {
	token  string
	option option
}{
	{"EX", optEX}, {"PX", optPX}, {"NX", optNX}, {"XX", optXX}, {"GET", optGet}, {"KEEPTTL", optKeepTTL},
	{"EXAT", optEXAT}, {"PXAT", optPXAT}, {"GT", optGT}, {"LT", optLT}, {"PERSIST", optPersist},
	{"FIELDS", optFields}, {"FNX", optFieldsNX}, {"FXX", optFieldsXX},
	{"IFEQ", optIfEq}, {"IFNE", optIfNe}, {"IFDEQ", optIfDigestEq}, {"IFDNE", optIfDigestNe},
	{"ENX", optExpiryNX}, {"BYINT", optBy}, {"BYFLOAT", optBy},
	{"LBOUND", optBound}, {"UBOUND", optBound}, {"SATURATE", optSaturate},
}

func (o option) has(some option) bool { return o&some != 0 }

// clash reports whether the set has two options of a group that allows one.
func (o option) clash(group option) bool { o &= group; return o&(o-1) != 0 }

// grammar is the options that a command takes.
type grammar struct {
	known option
	// fieldWords is the number of words for each field after FIELDS.
	fieldWords int
	// leastExpiry is the lowest expiry that is no error.
	leastExpiry int64
}

// options is what a grammar read.
type options struct {
	option
	expiry Expiry
	fields Span
}

// read takes options in any order from the given word on. Where one is repeated
// the last counts, and only its value is checked. It fails for a call that every
// server refuses, which it cannot know once it has met an unknown word.
func (o *options) read(g grammar, args [][]byte, from int) (ok bool) {
	ok = true
	expiryAt := 0
	for i := from; i < len(args); i++ {
		found := g.find(args[i])
		if found.has(optHasValue) {
			if i++; i == len(args) {
				ok = false
				break
			}
		}
		o.option |= found
		switch {
		case found.has(optExpiry):
			expiryAt = i
			o.expiry = Expiry{Millis: found.has(optPX | optPXAT), Absolute: found.has(optEXAT | optPXAT)}
		case found == optFields:
			o.fields = counted(args, i, g.fieldWords)
			i = max(i, int(o.fields.Limit)-1)
		}
	}
	if expiryAt > 0 && !o.expiry.read(args, expiryAt, g.leastExpiry) {
		o.expiry, ok = Expiry{}, false
	}
	if g.known.has(optFields) && o.fields.Len() == 0 {
		ok = false
	}
	ok = ok && !o.clash(optLifetime) && !o.clash(optNX|optXX) && !o.clash(optFieldsNX|optFieldsXX)
	return ok || o.has(optUnknown)
}

func (g grammar) find(word []byte) option {
	for i := range optionWords {
		if w := &optionWords[i]; g.known.has(w.option) && is(word, w.token) {
			return w.option
		}
	}
	return optUnknown
}

// lifetime gives a write the TTL that its options ask for; with none, it keeps
// the one that it came with.
func (o *options) lifetime(e *Effect) {
	switch {
	case o.expiry.Word > 0:
		e.TTL, e.Expiry = Sets, o.expiry
	case o.has(optPersist):
		e.TTL = Clears
	case o.has(optKeepTTL):
		e.TTL = Keeps
	}
}

// expires is the parser of EXPIRE, HEXPIRE and their kin.
func (g grammar) expires(unit Expiry, e Effect) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		var o options
		expiry := unit
		if !expiry.read(args, 2, g.leastExpiry) || !o.read(g, args, 3) || o.clash(optGT|optLT) || o.has(optNX) && o.has(optGT|optLT) {
			return dst
		}
		for i, condition := range [...]option{optNX, optXX, optGT, optLT} {
			if o.has(condition) {
				expiry.If |= NX << i
			}
		}
		dst, e := add(dst, &e)
		e.Op, e.Key, e.Expiry, e.Doubtful = Expire, 1, expiry, o.has(optUnknown)
		return dst
	}
}

// getsAndExpires is the parser of GETEX and HGETEX, which are reads without an option.
func (g grammar) getsAndExpires(e Effect) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		var o options
		ok := o.read(g, args, 2)
		e := e.on(1)
		switch {
		case ok && o.expiry.Word > 0:
			e.Op, e.Expiry, e.Doubtful = Expire, o.expiry, o.has(optUnknown)
		case ok && o.has(optPersist):
			e.Op = Persist
		default:
			return dst
		}
		return append(dst, e)
	}
}
