package infer

import "bytes"

// recognise finds, at key[at:], a value that has separators of its own. atom is
// the length of the letters and digits there. The size is 0 if there is none.
func recognise(key []byte, at, atom int) (holds class, size int) {
	text := key[at:]
	if atom == 0 {
		afterSeparator := at == 0 || isPunctuation(key[at-1])
		switch {
		case !afterSeparator:
		case text[0] == '-' && fits(text, "-9") > 0:
			return number, 1 + atomSize(text[1:])
		case text[0] == ':' && (fits(text, "::9") > 0 || fits(text, "::ffff:") > 0):
			size, _, _ = hexGroups(text)
			return address | colons, size
		}
		return 0, 0
	}
	if atom == 2 && isLocale(text) {
		return code, len("en-US")
	}
	if atom == len(text) || !isHex(text[0]) {
		return 0, 0
	}
	if size = fits(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"); size > 0 {
		return uuid, size + atomSize(text[size:])
	}
	if atom > 4 {
		return 0, 0
	}
	if size = max(fits(text, "xx:xx:xx:xx:xx:xx"), fits(text, "xx-xx-xx-xx-xx-xx"), ipv6Size(text, atom)); size > 0 {
		holds = address | colons
	} else if size = ipv4Size(text); size > 0 {
		holds = address
	} else if size = dateSize(text); size > 0 {
		holds = date
	} else {
		return 0, 0
	}
	if bytes.IndexByte(text[:size], ':') >= 0 {
		return holds | colons, size + atomSize(text[size:])
	}
	return holds &^ colons, size + atomSize(text[size:])
}

// fits returns the length of form if text starts with it, and else 0. In a form
// 9 is a digit and x a hex digit.
func fits(text []byte, form string) int {
	if len(text) < len(form) {
		return 0
	}
	for i := range len(form) {
		c, want := text[i], form[i]
		ok := (want == 'x' && isHex(c)) || (want == '9' && isDigit(c)) || (want == c && want != 'x')
		if !ok {
			return 0
		}
	}
	return len(form)
}

func isLocale(text []byte) bool {
	return len(text) >= 5 && isLower(text[0]) && isLower(text[1]) && (text[2] == '-' || text[2] == '_') &&
		isUpper(text[3]) && isUpper(text[4]) && atomSize(text[3:]) == 2 && string(text[3:5]) != "ID"
}

func ipv4Size(text []byte) int {
	size := 0
	for octet := range 4 {
		if octet > 0 {
			if size == len(text) || text[size] != '.' {
				return 0
			}
			size++
		}
		start := size
		for size < len(text) && isDigit(text[size]) {
			size++
		}
		if size == start || size > start+3 {
			return 0
		}
	}
	return size
}

// ipv6Size also takes a network's prefix, and a port behind the address. It
// leaves alone a word of hex letters, as in Spring's "feed::42".
func ipv6Size(text []byte, atom int) int {
	if text[atom] != ':' || (atom < 4 && !isDigit(text[0])) || (!isDigit(text[0]) && senseOf(text[:atom]) != 0) {
		return 0
	}
	size, groups, compressed := hexGroups(text)
	lettered := bytes.ContainsAny(text[:size], "abcdefABCDEF")
	if groups >= 8 || (compressed && groups > 0 && (atom == 4 || lettered)) || (groups >= 4 && atom == 4 && lettered) {
		return size
	}
	return 0
}

// hexGroups measures groups of up to four hex digits between colons.
func hexGroups(text []byte) (size, groups int, compressed bool) {
	for at := 0; at < len(text); {
		if !compressed && fits(text[at:], "::") > 0 {
			at += 2
			size, compressed = at, true
		} else if groups > 0 {
			if text[at] != ':' {
				break
			}
			at++
		}
		if tail := ipv4Size(text[at:]); tail > 0 {
			return at + tail, groups + 2, compressed
		}
		length := atomSize(text[at:])
		if length == 0 || length > 4 || fits(text[at:], "xxxx"[:length]) == 0 {
			break
		}
		at += length
		size, groups = at, groups+1
	}
	return size, groups, compressed
}

var (
	dayForms  = []string{"9999-99-99", "9999/99/99", "9999.99.99", "9999_99_99", "9999-W99", "9999-99"}
	timeForms = []string{"T99:99:99", " 99:99:99", "T99:99", " 99:99", "T99", ".999999999", ".999999", ".999", "+99:99", "-99:99"}
)

func dateSize(text []byte) int {
	if fits(text, "20") == 0 && (len(text) < 2 || string(text[:2]) != "19") {
		return 0
	}
	for _, form := range dayForms {
		size := fits(text, form)
		if size == 0 {
			continue
		}
		for i, form := range timeForms {
			if timed := size > len("9999-99-99"); timed || i < 5 {
				size += fits(text[size:], form)
			}
		}
		return size
	}
	return 0
}
