package command

var arrayRows = []Spec{
	read("ARCOUNT", 2, firstKey),
	change("ARDEL", -3, firstKey, does(shrink(Array, Positive))),
	change("ARDELRANGE", -4, firstKey, does(shrink(Array, Positive))),
	read("ARGET", 3, firstKey),
	read("ARGETRANGE", 4, firstKey),
	read("ARGREP", -6, firstKey),
	read("ARINFO", -2, firstKey),
	// ARINSERT and ARRING answer an index, which ARSEEK can move past 2^53.
	grow("ARINSERT", -3, firstKey, elements(2, write(Array, Always))).replies(Inexact),
	read("ARLASTITEMS", -3, firstKey),
	read("ARLEN", 2, firstKey),
	read("ARMGET", -3, firstKey),
	grow("ARMSET", -4, firstKey, armset),
	read("ARNEXT", 2, firstKey),
	read("AROP", -5, firstKey),
	grow("ARRING", -4, firstKey, elements(3, write(Array, Always))).replies(Inexact),
	read("ARSCAN", -4, firstKey),
	change("ARSEEK", 3, firstKey, nil),
	grow("ARSET", -4, firstKey, elements(3, write(Array, Always))),
}

func armset(dst []Effect, args [][]byte) []Effect {
	if len(args)%2 != 0 {
		return dst
	}
	values := span(3, len(args), 2)
	return append(dst, write(Array, Always).holding(values).adding(values.Len()))
}
