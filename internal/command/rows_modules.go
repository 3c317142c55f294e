package command

var moduleRows = []Spec{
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
	change("VSETATTR", 4, firstKey, values(3, write(VectorSet, Untold))).replies(Inexact),
	read("VSIM", -4, firstKey),
}
