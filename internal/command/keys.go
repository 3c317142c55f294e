package command

// A keyFinder gives the keys of a call that has its row's arity. No command has
// more than two runs of them.
type keyFinder func(args [][]byte) (Span, Span)

var (
	firstKey  = keysAt(1, 1)
	secondKey = keysAt(2, 2)
	twoKeys   = keysAt(1, 2)
	allKeys   = keysFrom(1, 1)
)

func keysAt(first, last int) keyFinder {
	keys := span(first, last+1, 1)
	return func([][]byte) (Span, Span) { return keys, Span{} }
}

func keysFrom(first, step int) keyFinder {
	return func(args [][]byte) (Span, Span) { return span(first, len(args), step), Span{} }
}

// countedKeys finds "numkeys key..." at the given word.
func countedKeys(at int) keyFinder {
	return func(args [][]byte) (Span, Span) { return counted(args, at, 1), Span{} }
}

func keysButLast(args [][]byte) (Span, Span) { return span(1, len(args)-1, 1), Span{} }

func destinationAndCountedKeys(args [][]byte) (Span, Span) { return word(1), counted(args, 2, 1) }

// A storeFinder gives the word that a STORE option names, or 0.
type storeFinder func(args [][]byte) int

// keys is the keyFinder of a command that reads its first key and may store.
func (find storeFinder) keys(args [][]byte) (Span, Span) {
	if at := find(args); at > 0 {
		return word(1), word(at)
	}
	return word(1), Span{}
}

// stores is the parser of a command whose result replaces the key that it names.
func (find storeFinder) stores(t Type) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if at := find(args); at > 0 {
			return append(dst, stored(t, at))
		}
		return dst
	}
}
