package command

var setRows = []Spec{
	grow("SADD", -3, firstKey, elements(2, write(Set, Always))),
	read("SCARD", 2, firstKey),
	read("SDIFF", -2, allKeys),
	grow("SDIFFSTORE", -3, allKeys, does(stored(Set, 1))),
	read("SINTER", -2, allKeys),
	read("SINTERCARD", -3, countedKeys(1)),
	grow("SINTERSTORE", -3, allKeys, does(stored(Set, 1))),
	read("SISMEMBER", 3, firstKey),
	read("SMEMBERS", 2, firstKey),
	read("SMISMEMBER", -3, firstKey),
	change("SMOVE", 4, twoKeys, smove),
	change("SPOP", -2, firstKey, does(shrink(Set, Untold))),
	read("SRANDMEMBER", -2, firstKey),
	change("SREM", -3, firstKey, does(shrink(Set, Positive))),
	read("SSCAN", -3, firstKey),
	read("SUNION", -2, allKeys),
	grow("SUNIONSTORE", -3, allKeys, does(stored(Set, 1))),
}

func smove(dst []Effect, args [][]byte) []Effect {
	return move(dst, args, shrink(Set, Positive), write(Set, Positive).member(3))
}
