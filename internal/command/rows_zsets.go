package command

import "math"

// Geospatial indexes are zsets too.
var zsetRows = []Spec{
	change("BZMPOP", -5, countedKeys(2), each(countedKeys(2), zpop)).blocking(),
	change("BZPOPMAX", -3, keysButLast, each(keysButLast, zpop)).with(NoScript).blocking(),
	change("BZPOPMIN", -3, keysButLast, each(keysButLast, zpop)).with(NoScript).blocking(),
	grow("GEOADD", -5, firstKey, scored(2, sureCoordinates)),
	read("GEODIST", -4, firstKey),
	read("GEOHASH", -2, firstKey),
	read("GEOPOS", -2, firstKey),
	grow("GEORADIUS", -6, geoStore(6).keys, geoStore(6).stores(ZSet)),
	grow("GEORADIUSBYMEMBER", -5, geoStore(5).keys, geoStore(5).stores(ZSet)),
	read("GEORADIUSBYMEMBER_RO", -5, firstKey),
	read("GEORADIUS_RO", -6, firstKey),
	read("GEOSEARCH", -7, firstKey),
	grow("GEOSEARCHSTORE", -8, twoKeys, does(stored(ZSet, 1))),
	grow("ZADD", -4, firstKey, scored(1, sureScore)).replies(Double),
	read("ZCARD", 2, firstKey),
	read("ZCOUNT", 4, firstKey),
	read("ZDIFF", -3, countedKeys(1)),
	grow("ZDIFFSTORE", -4, destinationAndCountedKeys, zstore),
	grow("ZINCRBY", 4, firstKey, ifFloat(2, does(write(ZSet, Always).member(3)))).replies(Double),
	read("ZINTER", -3, countedKeys(1)),
	read("ZINTERCARD", -3, countedKeys(1)),
	grow("ZINTERSTORE", -4, destinationAndCountedKeys, zstore),
	read("ZLEXCOUNT", 4, firstKey),
	change("ZMPOP", -4, countedKeys(1), each(countedKeys(1), zpop)),
	read("ZMSCORE", -3, firstKey),
	change("ZPOPMAX", -2, firstKey, does(zpop)),
	change("ZPOPMIN", -2, firstKey, does(zpop)),
	read("ZRANDMEMBER", -2, firstKey),
	read("ZRANGE", -4, firstKey),
	read("ZRANGEBYLEX", -4, firstKey),
	read("ZRANGEBYSCORE", -4, firstKey),
	grow("ZRANGESTORE", -5, twoKeys, does(stored(ZSet, 1))),
	read("ZRANK", -3, firstKey),
	change("ZREM", -3, firstKey, does(shrink(ZSet, Positive))),
	change("ZREMRANGEBYLEX", 4, firstKey, does(trim(ZSet, Keep{Trims: true}))),
	change("ZREMRANGEBYRANK", 4, firstKey, ranks(ZSet, removedRanksKeep)),
	change("ZREMRANGEBYSCORE", 4, firstKey, does(trim(ZSet, Keep{Trims: true}))),
	read("ZREVRANGE", -4, firstKey),
	read("ZREVRANGEBYLEX", -4, firstKey),
	read("ZREVRANGEBYSCORE", -4, firstKey),
	read("ZREVRANK", -3, firstKey),
	read("ZSCAN", -3, firstKey),
	read("ZSCORE", 3, firstKey),
	read("ZUNION", -3, countedKeys(1)),
	grow("ZUNIONSTORE", -4, destinationAndCountedKeys, zstore),
}

var zpop = shrink(ZSet, Untold)

func zstore(dst []Effect, args [][]byte) []Effect {
	if counted(args, 2, 1).Len() == 0 {
		return dst
	}
	return append(dst, stored(ZSet, 1))
}

func removedRanksKeep(start, stop int64) Keep {
	switch {
	case start == 0 && stop < 0:
		return keepCount(-stop-1, Tail)
	case start > 0 && stop == -1:
		return keepCount(start, Head)
	}
	return Keep{Trims: true}
}

// geoStore finds the last STORE or STOREDIST among the options from the given word on.
func geoStore(from int) storeFinder {
	return func(args [][]byte) (at int) {
		for i := from; i < len(args)-1; i++ {
			if is(args[i], "STORE") || is(args[i], "STOREDIST") {
				i++
				at = i
			}
		}
		return at
	}
}

type zaddOptions struct{ nx, xx, gt, lt, changed, incr, unknown bool }

// readZaddOptions also gives the word of the first score.
func readZaddOptions(args [][]byte) (o zaddOptions, first int) {
	for first = 2; first < len(args) && !mayBeFloat(args[first]); first++ {
		switch option := args[first]; {
		case is(option, "NX"):
			o.nx = true
		case is(option, "XX"):
			o.xx = true
		case is(option, "GT"):
			o.gt = true
		case is(option, "LT"):
			o.lt = true
		case is(option, "CH"):
			o.changed = true
		case is(option, "INCR"):
			o.incr = true
		default:
			o.unknown = true
		}
	}
	return o, first
}

func (o zaddOptions) applied() Test {
	switch {
	case o.unknown:
		return Untold
	case o.incr && (o.nx || o.xx || o.gt || o.lt):
		return NotNull
	case o.nx, o.xx && o.changed:
		return Positive
	case o.xx:
		// It answers the number of new members, which is always 0.
		return Untold
	}
	return Always
}

// scored is the parser of ZADD and GEOADD: options, then members that each
// follow this many numbers.
func scored(numbers int, sure func(numbers [][]byte) bool) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		o, first := readZaddOptions(args)
		members := span(first+numbers, len(args), numbers+1)
		if members.Len() == 0 || (len(args)-first)%(numbers+1) != 0 ||
			o.nx && (o.xx || o.gt || o.lt) || o.gt && o.lt || o.incr && members.Len() > 1 {
			return dst
		}
		e := Effect{Op: Write, Type: ZSet, Applied: o.applied(), Key: 1, Values: members}
		if !o.xx {
			e.Members, e.Adds = members, members.Len()
		}
		e.Sure = many(args) && e.Applied == Always && (numbers == 1 || !o.gt && !o.lt)
		for i := first; i < len(args); i += numbers + 1 {
			for _, number := range args[i : i+numbers] {
				if !mayBeFloat(number) {
					return dst
				}
			}
			e.Sure = e.Sure && sure(args[i:i+numbers])
		}
		return append(dst, e)
	}
}

func sureScore(numbers [][]byte) bool {
	_, ok := plainFloat(numbers[0])
	return ok || len(unsigned(numbers[0])) == len("INF") && is(unsigned(numbers[0]), "INF")
}

func sureCoordinates(numbers [][]byte) bool {
	longitude, ok1 := plainFloat(numbers[0])
	latitude, ok2 := plainFloat(numbers[1])
	return ok1 && ok2 && math.Abs(longitude) <= 180 && math.Abs(latitude) <= 85.05112878
}
