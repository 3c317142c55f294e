package command

// The modules that ship with Redis 8. A reply that holds a boolean in RESP3, or
// a timestamp that may pass 2^53, is Inexact.
var moduleRows = []Spec{
	grow("BF.ADD", 3, firstKey, does(write(Bloom, Always))).replies(Inexact),
	read("BF.CARD", 2, firstKey),
	read("BF.DEBUG", 2, firstKey),
	read("BF.EXISTS", 3, firstKey),
	read("BF.INFO", -2, firstKey),
	grow("BF.INSERT", -4, firstKey, does(write(Bloom, Always))).replies(Inexact),
	grow("BF.LOADCHUNK", 4, firstKey, does(write(Bloom, Always))),
	grow("BF.MADD", -3, firstKey, does(write(Bloom, Always))).replies(Inexact),
	read("BF.MEXISTS", -3, firstKey),
	grow("BF.RESERVE", -4, firstKey, does(write(Bloom, Always))),
	read("BF.SCANDUMP", 3, firstKey),

	grow("CF.ADD", 3, firstKey, does(write(Cuckoo, Always))).replies(Inexact),
	grow("CF.ADDNX", 3, firstKey, does(write(Cuckoo, Untold))).replies(Inexact),
	read("CF.COMPACT", 2, firstKey),
	read("CF.COUNT", 3, firstKey),
	read("CF.DEBUG", 2, firstKey),
	change("CF.DEL", 3, firstKey, does(shrink(Cuckoo, Untold))).replies(Inexact),
	read("CF.EXISTS", 3, firstKey),
	read("CF.INFO", 2, firstKey),
	grow("CF.INSERT", -4, firstKey, does(write(Cuckoo, Always))).replies(Inexact),
	grow("CF.INSERTNX", -4, firstKey, does(write(Cuckoo, Untold))).replies(Inexact),
	grow("CF.LOADCHUNK", 4, firstKey, does(write(Cuckoo, Always))),
	read("CF.MEXISTS", -3, firstKey),
	grow("CF.RESERVE", -3, firstKey, does(write(Cuckoo, Always))),
	read("CF.SCANDUMP", 3, firstKey),

	grow("CMS.INCRBY", -4, firstKey, does(write(CountMin, Always))),
	read("CMS.INFO", 2, firstKey),
	grow("CMS.INITBYDIM", 4, firstKey, does(write(CountMin, Always))),
	grow("CMS.INITBYPROB", 4, firstKey, does(write(CountMin, Always))),
	grow("CMS.MERGE", -4, destinationAndCountedKeys, does(write(CountMin, Always))),
	read("CMS.QUERY", -3, firstKey),

	grow("JSON.ARRAPPEND", -3, firstKey, values(3, editJSON)),
	read("JSON.ARRINDEX", -4, firstKey),
	grow("JSON.ARRINSERT", -5, firstKey, values(4, editJSON)),
	read("JSON.ARRLEN", -2, firstKey),
	change("JSON.ARRPOP", -2, firstKey, does(shrink(JSON, Untold))).replies(Inexact),
	change("JSON.ARRTRIM", 5, firstKey, does(shrink(JSON, Untold))),
	change("JSON.CLEAR", -2, firstKey, does(shrink(JSON, Positive))),
	own("JSON.DEBUG", -2),
	own("JSON.DEBUG HELP", -2),
	read("JSON.DEBUG MEMORY", -3, secondKey),
	change("JSON.DEL", -2, firstKey, jsonDel),
	change("JSON.FORGET", -2, firstKey, jsonDel),
	read("JSON.GET", -2, firstKey),
	grow("JSON.MERGE", -4, firstKey, does(write(JSON, NotNull).valued(3))),
	read("JSON.MGET", -3, keysButLast),
	grow("JSON.MSET", -4, keysFrom(1, 3), triples(write(JSON, Always))),
	change("JSON.NUMINCRBY", 4, firstKey, does(editJSON)).replies(Inexact),
	change("JSON.NUMMULTBY", 4, firstKey, does(editJSON)).replies(Inexact),
	change("JSON.NUMPOWBY", 4, firstKey, does(editJSON)).replies(Inexact),
	read("JSON.OBJKEYS", -2, firstKey),
	read("JSON.OBJLEN", -2, firstKey),
	read("JSON.RESP", -2, firstKey),
	grow("JSON.SET", -4, firstKey, does(write(JSON, NotNull).valued(3))),
	grow("JSON.STRAPPEND", -3, firstKey, values(2, editJSON)).replies(Inexact),
	read("JSON.STRLEN", -2, firstKey),
	change("JSON.TOGGLE", 3, firstKey, does(editJSON)).replies(Inexact),
	read("JSON.TYPE", -2, firstKey),

	grow("TDIGEST.ADD", -3, firstKey, does(write(TDigest, Always))),
	read("TDIGEST.BYRANK", -3, firstKey),
	read("TDIGEST.BYREVRANK", -3, firstKey),
	read("TDIGEST.CDF", -3, firstKey),
	grow("TDIGEST.CREATE", -2, firstKey, does(write(TDigest, Always))),
	read("TDIGEST.INFO", 2, firstKey),
	read("TDIGEST.MAX", 2, firstKey),
	grow("TDIGEST.MERGE", -4, destinationAndCountedKeys, does(write(TDigest, Always).clearing())),
	read("TDIGEST.MIN", 2, firstKey),
	read("TDIGEST.QUANTILE", -3, firstKey),
	read("TDIGEST.RANK", -3, firstKey),
	grow("TDIGEST.RESET", 2, firstKey, does(shrink(TDigest, Always))),
	read("TDIGEST.REVRANK", -3, firstKey),
	read("TDIGEST.TRIMMED_MEAN", 4, firstKey),

	grow("TOPK.ADD", -3, firstKey, values(2, write(TopK, Always))),
	read("TOPK.COUNT", -3, firstKey),
	grow("TOPK.INCRBY", -4, firstKey, values(2, write(TopK, Always))),
	read("TOPK.INFO", 2, firstKey),
	read("TOPK.LIST", -2, firstKey),
	read("TOPK.QUERY", -3, firstKey),
	grow("TOPK.RESERVE", -3, firstKey, does(write(TopK, Always))),

	grow("TS.ADD", -4, firstKey, does(write(TimeSeries, Always))).replies(Inexact),
	grow("TS.ALTER", -2, firstKey, nil),
	grow("TS.CREATE", -2, firstKey, does(write(TimeSeries, Always))),
	change("TS.CREATERULE", -6, twoKeys, nil),
	grow("TS.DECRBY", -3, firstKey, does(write(TimeSeries, Always))).replies(Inexact),
	change("TS.DEL", 4, firstKey, does(trim(TimeSeries, Keep{Trims: true}))),
	change("TS.DELETERULE", 3, twoKeys, nil),
	read("TS.GET", -2, firstKey),
	grow("TS.INCRBY", -3, firstKey, does(write(TimeSeries, Always))).replies(Inexact),
	read("TS.INFO", -2, firstKey),
	grow("TS.MADD", -4, keysFrom(1, 3), triples(write(TimeSeries, Untold))).replies(Inexact),
	own("TS.MGET", -3),
	own("TS.MRANGE", -4),
	own("TS.MREVRANGE", -4),
	own("TS.QUERYINDEX", -2),
	read("TS.RANGE", -4, firstKey),
	read("TS.REVRANGE", -4, firstKey),

	grow("VADD", -5, firstKey, does(write(VectorSet, Always).adding(1))).replies(Inexact),
	read("VCARD", 2, firstKey),
	read("VDIM", 2, firstKey),
	read("VEMB", -3, firstKey),
	read("VGETATTR", 3, firstKey),
	read("VINFO", 2, firstKey),
	read("VISMEMBER", 3, firstKey),
	read("VLINKS", -3, firstKey),
	read("VRANDMEMBER", -2, firstKey),
	read("VRANGE", -4, firstKey),
	change("VREM", 3, firstKey, does(shrink(VectorSet, Untold))).replies(Inexact),
	change("VSETATTR", 4, firstKey, does(write(VectorSet, Untold).valued(3))).replies(Inexact),
	// VSIM answers from another thread, and holds up its connection until then.
	read("VSIM", -4, firstKey).unshared(),
}

// editJSON changes the places that a path finds, which may be none.
var editJSON = write(JSON, Untold)

func jsonDel(dst []Effect, args [][]byte) []Effect {
	if len(args) == 2 || string(args[2]) == "$" || string(args[2]) == "." {
		return append(dst, attempt(Positive))
	}
	return append(dst, shrink(JSON, Positive))
}

// triples reads "key place value" from every three words.
func triples(e Effect) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if len(args)%3 != 1 {
			return dst
		}
		for key := 1; key < len(args); key += 3 {
			dst = append(dst, e.on(key).valued(key+2))
		}
		return dst
	}
}
