package command

// Effect is what one call does to one key. Positions index the call's words,
// the command's name being word 0, so 0 means "none".
type Effect struct {
	Op Op
	// Type is the key's type once the call has applied; AnyType where the call
	// does not tell (RENAME, RESTORE, DEL, EXPIRE).
	Type Type
	TTL  TTLChange
	// Applied tells from a reply that is no error whether the call took effect.
	Applied Test
	// End is the end of a list that a push uses.
	End End
	// Sure says that this call, once Redis has admitted it, can fail or lose only
	// because the key has another type. For a zset or a stream, it is worked out only past ManyWords.
	Sure bool
	// TakesPX says that appending "PX n" gives the write an expiry (SET).
	TakesPX bool
	// Fields says that Expiry, or a Persist, is that of hash fields, not of the
	// key. So HSETEX Keeps the key's TTL, and has an Expiry all the same.
	Fields bool
	// Doubtful marks a Delete or Expire that may leave an existing key as it is,
	// whatever its TTL: RENAMENX, DELEX IFEQ, GETDEL, an EXPIRE with an unknown option.
	Doubtful bool

	Key int32
	// Source is the key whose TTL this one inherits.
	Source int32
	// DB is the word that names the key's database, for MOVE and COPY.
	DB int32
	// Adds is the most elements that the call adds, or UnknownCount where it
	// replaces the key with something that its words do not show.
	Adds int32
	// Values are the string values, elements, members, fields and field values written.
	Values Span
	// Members are the fields or members that the call adds only if they are new,
	// or for HDEL the fields that it removes.
	Members Span
	// MinLength is the length that a string has at least afterwards (SETRANGE, SETBIT).
	MinLength int64
	Expiry    Expiry
	// Keep is the bound that a Trim, or an XADD's own MAXLEN or MINID, leaves.
	Keep Keep
}

// ManyWords is the most words of a call that a Lua script can pass on.
const ManyWords = 7000

// UnknownCount stands for a number of elements that the call does not show.
const UnknownCount = -1

// Op is the kind of an effect.
type Op uint8

// The kinds of effect.
const (
	Write   Op = iota + 1 // may create the key, or add to or replace its content
	Shrink                // pops or removes elements; the source of LMOVE and SMOVE
	Trim                  // LTRIM, XTRIM, ZREMRANGEBY*
	Delete                // DEL, UNLINK, GETDEL, DELEX; the source of RENAME and MOVE
	Expire                // EXPIRE and its kin, GETEX and HGETEX with an expiry
	Persist               // PERSIST, HPERSIST, GETEX and HGETEX with PERSIST
	Script                // a key that a script which may write declares
)

// Type is a name that TYPE answers.
type Type uint8

// The types. Those of modules follow Array.
const (
	AnyType Type = iota
	String
	Hash
	List
	Set
	ZSet
	Stream
	Array
	VectorSet
	JSON
	Bloom
	Cuckoo
	CountMin
	TopK
	TDigest
	TimeSeries
	// TypeCount is the number of types.
	TypeCount
)

// TTLChange is what a Write does to the key's TTL.
type TTLChange uint8

// The changes to a TTL.
const (
	Keeps    TTLChange = iota // an existing TTL stays; a new key has none
	Clears                    // the key is left without one
	Sets                      // the call brings its own Expiry
	Inherits                  // the key gets the TTL of Source
)

// Test is a condition on a reply that is no error.
type Test uint8

// The tests.
const (
	Always   Test = iota
	NotNull       // SET NX, LMOVE, GETDEL
	Null          // SET NX GET
	Positive      // an integer above zero: SETNX, COPY, DEL, EXPIRE
	Untold        // the reply does not tell: SET IFEQ GET
)

// End is an end of a list. The newest entries of a stream and the highest
// scores of a zset are at the Tail.
type End uint8

// The ends.
const (
	NoEnd End = iota
	Head
	Tail
)

// Span is the words First, First+Step, ... before Limit. The zero Span is empty.
type Span struct{ First, Limit, Step int32 }

// Len is the number of words in the span.
func (s Span) Len() int32 {
	if s.Limit <= s.First {
		return 0
	}
	return (s.Limit - s.First + s.Step - 1) / s.Step
}

func (s Span) appendTo(dst []int32) []int32 {
	for i := s.First; i < s.Limit; i += s.Step {
		dst = append(dst, i)
	}
	return dst
}

// Expiry is the expiry that a call brings.
type Expiry struct {
	// Value is the number as sent, and Word its position.
	Value int64
	Word  int32
	// Millis is false for seconds; Absolute is true for a Unix time.
	Millis, Absolute bool
	If               Condition
}

// Condition is the set of options that make an expiry depend on the TTL that is there.
type Condition uint8

// The conditions.
const (
	NX Condition = 1 << iota
	XX
	GT
	LT
)

// Keep is what a trim leaves. The zero Keep is no trim.
type Keep struct {
	// Count is the most elements left, if Counted. A trim by score, id or a range
	// such as "LTRIM k 10 -1" is not Counted.
	Count int64
	// End is the end that a Counted trim keeps; NoEnd for a range from the middle.
	End            End
	Trims, Counted bool
	// Approximate marks "MAXLEN ~", which may leave up to a node's entries more.
	Approximate bool
}
