package command

import "math"

var keyRows = []Spec{
	grow("COPY", -3, twoKeys, copyKey),
	change("DEL", -2, allKeys, each(allKeys, deletion(Positive))).spread(SplitSum),
	read("DUMP", 2, firstKey),
	read("EXISTS", -2, allKeys).spread(SplitSum),
	change("EXPIRE", -3, firstKey, expireKey(seconds)),
	change("EXPIREAT", -3, firstKey, expireKey(unixSeconds)),
	read("EXPIRETIME", 2, firstKey),
	own("KEYS", 2).spread(AllConcat),
	change("MIGRATE", -6, migrateKeys, migrate).unshared(),
	change("MOVE", 3, firstKey, ifInteger(2, does(attempt(Positive), heir(1, Positive, 2)))),
	own("OBJECT", -2),
	read("OBJECT ENCODING", 3, secondKey),
	read("OBJECT FREQ", 3, secondKey),
	own("OBJECT HELP", 2),
	read("OBJECT IDLETIME", 3, secondKey),
	read("OBJECT REFCOUNT", 3, secondKey),
	change("PERSIST", 2, firstKey, does(Effect{Op: Persist, Applied: Positive, Key: 1})),
	change("PEXPIRE", -3, firstKey, expireKey(millis)),
	change("PEXPIREAT", -3, firstKey, expireKey(unixMillis)),
	read("PEXPIRETIME", 2, firstKey),
	read("PTTL", 2, firstKey),
	read("RANDOMKEY", 1, nil).spread(AllAny),
	change("RENAME", 3, twoKeys, ifApart(does(deletion(Always), heir(2, Always, 0)))),
	change("RENAMENX", 3, twoKeys, ifApart(does(attempt(Positive), heir(2, Positive, 0)))),
	grow("RESTORE", -4, firstKey, restore),
	grow("RESTORE-ASKING", -4, firstKey, restore).unshared(),
	read("SCAN", -2, nil).spread(AllScan),
	grow("SORT", -2, storeFinder(sortStore).keys, storeFinder(sortStore).stores(List)),
	read("SORT_RO", -2, firstKey),
	read("TOUCH", -2, allKeys).spread(SplitSum),
	read("TTL", 2, firstKey),
	read("TYPE", 2, firstKey),
	change("UNLINK", -2, allKeys, each(allKeys, deletion(Positive))).spread(SplitSum),
}

func expireKey(unit Expiry) parser {
	g := grammar{known: optNX | optXX | optGT | optLT, leastExpiry: math.MinInt64}
	return g.expires(unit, Effect{Applied: Positive})
}

// heir is a key that gets the first key's content and TTL, in the database that
// the word db names.
func heir(key int, applied Test, db int) Effect {
	e := write(AnyType, applied).on(key).adding(UnknownCount)
	e.TTL, e.Source, e.DB = Inherits, 1, int32(db)
	return e
}

// ifApart leaves out the renaming of a key to itself, which changes nothing.
func ifApart(then parser) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if string(args[1]) == string(args[2]) {
			return dst
		}
		return then(dst, args)
	}
}

func copyKey(dst []Effect, args [][]byte) []Effect {
	db := 0
	for i := 3; i < len(args); i++ {
		if !is(args[i], "DB") {
			continue
		}
		if i++; i == len(args) {
			return dst
		}
		if _, ok := natural(args[i]); !ok {
			return dst
		}
		db = i
	}
	return append(dst, heir(2, Positive, db))
}

func restore(dst []Effect, args [][]byte) []Effect {
	ttl, ok := natural(args[2])
	if !ok {
		return dst
	}
	e := write(AnyType, Always).clearing().adding(UnknownCount)
	if ttl > 0 {
		e.TTL, e.Expiry = Sets, Expiry{Value: ttl, Word: 2, Millis: true}
		for _, option := range args[4:] {
			e.Expiry.Absolute = e.Expiry.Absolute || is(option, "ABSTTL")
		}
	}
	return append(dst, e)
}

func sortStore(args [][]byte) (at int) {
	for i := 2; i < len(args)-1; i++ {
		switch option := args[i]; {
		case is(option, "STORE"):
			i++
			at = i
		case is(option, "BY"), is(option, "GET"):
			i++
		case is(option, "LIMIT"):
			i += 2
		}
	}
	return at
}

// migrated gives MIGRATE's keys, and whether they stay on this server too.
func migrated(args [][]byte) (keys Span, copies bool) {
	for i := 6; i < len(args); i++ {
		switch option := args[i]; {
		case is(option, "COPY"):
			copies = true
		case is(option, "AUTH"):
			i++
		case is(option, "AUTH2"):
			i += 2
		case is(option, "KEYS"):
			return span(i+1, len(args), 1), copies
		}
	}
	return word(3), copies
}

func migrateKeys(args [][]byte) (Span, Span) {
	keys, _ := migrated(args)
	return keys, Span{}
}

func migrate(dst []Effect, args [][]byte) []Effect {
	keys, copies := migrated(args)
	for key := keys.First; key < keys.Limit && !copies; key++ {
		dst = append(dst, attempt(Untold).on(int(key)))
	}
	return dst
}
