package command

var listRows = []Spec{
	grow("BLMOVE", 6, twoKeys, lmove).with(NoScript).blocking(),
	change("BLMPOP", -5, countedKeys(2), each(countedKeys(2), shrink(List, Untold))).blocking(),
	change("BLPOP", -3, keysButLast, each(keysButLast, shrink(List, Untold))).with(NoScript).blocking(),
	change("BRPOP", -3, keysButLast, each(keysButLast, shrink(List, Untold))).with(NoScript).blocking(),
	grow("BRPOPLPUSH", 4, twoKeys, rpoplpush).with(NoScript).blocking(),
	read("LINDEX", 3, firstKey),
	grow("LINSERT", 5, firstKey, linsert).replies(Length),
	read("LLEN", 2, firstKey),
	grow("LMOVE", 5, twoKeys, lmove),
	change("LMPOP", -4, countedKeys(1), each(countedKeys(1), shrink(List, Untold))),
	change("LPOP", -2, firstKey, does(shrink(List, NotNull))),
	read("LPOS", -3, firstKey),
	grow("LPUSH", -3, firstKey, elements(2, write(List, Always).at(Head))).replies(Length),
	grow("LPUSHX", -3, firstKey, elements(2, write(List, Positive).at(Head))).replies(Length),
	read("LRANGE", 4, firstKey),
	change("LREM", 4, firstKey, ifInteger(2, does(shrink(List, Positive)))),
	grow("LSET", 4, firstKey, ifInteger(2, does(write(List, Always).valued(3)))),
	change("LTRIM", 4, firstKey, ranks(List, ltrimKeeps)),
	change("RPOP", -2, firstKey, does(shrink(List, NotNull))),
	grow("RPOPLPUSH", 3, twoKeys, rpoplpush),
	grow("RPUSH", -3, firstKey, elements(2, write(List, Always).at(Tail))).replies(Length),
	grow("RPUSHX", -3, firstKey, elements(2, write(List, Positive).at(Tail))).replies(Length),
}

func listEnd(word []byte) End {
	switch {
	case is(word, "LEFT"):
		return Head
	case is(word, "RIGHT"):
		return Tail
	}
	return NoEnd
}

func lmove(dst []Effect, args [][]byte) []Effect {
	to := listEnd(args[4])
	if listEnd(args[3]) == NoEnd || to == NoEnd {
		return dst
	}
	return move(dst, args, shrink(List, NotNull), write(List, NotNull).at(to))
}

func rpoplpush(dst []Effect, args [][]byte) []Effect {
	return move(dst, args, shrink(List, NotNull), write(List, NotNull).at(Head))
}

func linsert(dst []Effect, args [][]byte) []Effect {
	if !is(args[2], "BEFORE") && !is(args[2], "AFTER") {
		return dst
	}
	return append(dst, write(List, Positive).valued(4).adding(1))
}

func ltrimKeeps(start, stop int64) Keep {
	switch {
	case start == 0 && stop == -1:
		return Keep{}
	case start == 0 && stop >= 0:
		return keepCount(stop+1, Head)
	case start < 0 && stop == -1:
		return keepCount(-start, Tail)
	case start < 0 == (stop < 0):
		return keepCount(stop-start+1, NoEnd)
	case start < 0:
		return keepCount(min(-start, stop+1), NoEnd)
	}
	return Keep{Trims: true}
}
