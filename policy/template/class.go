package template

import "slices"

// class is a set of bytes: a value below 256 is that byte alone, and each of
// the others holds those before it.
type class uint16

const (
	digit class = 256 + iota
	hexDigit
	notColon
	anyByte
)

// narrowest is the smallest class of several bytes that holds b.
func narrowest(b byte) class {
	switch {
	case '0' <= b && b <= '9':
		return digit
	case 'a' <= b && b <= 'f', 'A' <= b && b <= 'F':
		return hexDigit
	case b != ':':
		return notColon
	}
	return anyByte
}

func (c class) single() bool { return c < digit }

func (c class) has(b byte) bool { return c == class(b) || c >= narrowest(b) }

// runs gives the bytes that each open-ended placeholder is a run of.
var runs = map[Kind]class{Segment: notColon, Rest: anyByte, Int: digit, Hex: hexDigit}

const uuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

// spellings lists the sequences that the part may start with. A part in runs
// goes on with any number of that class.
func (p Part) spellings() [][]class {
	switch p.Kind {
	case Literal, Choice:
		all := make([][]class, len(p.Words))
		for i, word := range p.Words {
			for _, b := range []byte(word) {
				all[i] = append(all[i], class(b))
			}
		}
		return all
	case UUID:
		var spelling []class
		for _, b := range []byte(uuidShape) {
			if b == 'x' {
				spelling = append(spelling, hexDigit)
			} else {
				spelling = append(spelling, class(b))
			}
		}
		return [][]class{spelling}
	case FixedHex:
		return [][]class{slices.Repeat([]class{hexDigit}, p.Digits)}
	case Int:
		return [][]class{{digit}, {'-', digit}}
	}
	return [][]class{{runs[p.Kind]}}
}

// plainestFirst has every byte, starting with those that read best in an
// example of a key.
var plainestFirst = func() []byte {
	order := []byte("x1ayz234567890bcdefghijklmnopqrstuvwABCDEFGHIJKLMNOPQRSTUVWXYZ")
	for i := range 256 {
		if b := byte(i + '!'); !slices.Contains(order, b) {
			order = append(order, b)
		}
	}
	return order
}()

// common returns a byte that both classes hold.
func common(a, b class) (byte, bool) {
	switch narrow, wide := min(a, b), max(a, b); {
	case narrow.single():
		return byte(narrow), wide.has(byte(narrow))
	case narrow <= hexDigit:
		return '1', true
	}
	return 'x', true
}
