package infer

import (
	"bytes"
	"unicode/utf8"
)

// appendAtom appends the one or two parts that a run of letters and digits makes.
func appendAtom(parts []part, atom []byte) []part {
	var digits, uppers, hex, foreign int
	letters := 0 // the length of the run of letters that the atom starts with
	for i, c := range atom {
		switch {
		case isDigit(c):
			digits++
		case isUpper(c):
			uppers++
		case c >= utf8.RuneSelf:
			foreign++
		}
		if isHex(c) {
			hex++
		}
		if digits == 0 {
			letters = i + 1
		}
	}
	size := len(atom)
	switch {
	case digits == size && isCompactDate(atom):
		return append(parts, variableOf(date))
	case digits == size:
		return append(parts, variableOf(number))
	case hex == size && size >= 32:
		return append(parts, variableOf(digest))
	case foreign > 0 && digits == 0 && size <= 2*longestWord:
		return append(parts, part{text: atom, role: unknown})
	case foreign > 0:
		return append(parts, variableOf(name))
	case digits == 0:
		return append(parts, lettersPart(atom, uppers))
	}

	numbered := letters+digits == size
	switch {
	case digits <= 3 && senseOf(atom)&common != 0, numbered && letters == 1 && digits <= 2 && atom[0]|0x20 == 'v':
		return append(parts, part{text: atom, role: word})
	case isDuration(atom, digits):
		return append(parts, part{text: atom, role: short})
	case hex == size && (size >= 6 || !numbered):
		return append(parts, variableOf(code))
	case numbered && letters >= 3:
		stem := lettersPart(atom[:letters], min(uppers, letters))
		if stem.role == word {
			return append(parts, stem, variableOf(number))
		}
		if stem.role == unknown && digits == 1 {
			return append(parts, part{text: atom, role: unknown})
		}
		if stem.role == variable {
			return append(parts, stem)
		}
		return append(parts, variableOf(name))
	case size >= 16 || (size >= 4 && !numbered && uppers > 0 && uppers+digits < size):
		return append(parts, variableOf(token))
	}
	return append(parts, variableOf(code))
}

// lettersPart judges ASCII letters, of which uppers are capitals.
func lettersPart(atom []byte, uppers int) part {
	if uppers > 0 && uppers < len(atom) && (uppers > 1 || !isUpper(atom[0])) {
		return camelPart(atom)
	}
	p := part{text: atom, role: unknown, sense: senseOf(atom)}
	switch {
	case p.sense&person != 0:
		return variableOf(name)
	case p.sense&common != 0 || string(atom) == "id" || string(atom) == "ip":
		p.role = word
	case len(atom) <= 2:
		p.role = short
	case isCompound(atom):
		p.role = word
	case !pronounceable(atom) && len(atom) < 10:
		return variableOf(name)
	case !pronounceable(atom):
		// It may still be a name, and then the punctuation around it is the key's.
		return variableOf(token | name)
	}
	return p
}

// camelPart judges letters of mixed case, as in "userProfile" or "HTTPCache", by their humps.
func camelPart(atom []byte) part {
	var humps, tiny, strange int
	var last sense
	for rest := atom; len(rest) > 0; humps++ {
		size := 1
		for size < len(rest) && isUpper(rest[0]) && isUpper(rest[size]) && (size+1 == len(rest) || isUpper(rest[size+1])) {
			size++
		}
		for size < len(rest) && isLower(rest[size]) {
			size++
		}
		hump := rest[:size]
		rest, last = rest[size:], senseOf(hump)
		switch {
		case last&person != 0 && size > 3:
			return variableOf(name)
		case last&common != 0 || isCompound(hump):
		case size <= 2:
			tiny++
		case pronounceable(hump):
			strange++
		default:
			return variableOf(token)
		}
	}
	switch known := humps - tiny - strange; {
	case strange == 0 && known >= tiny:
		return part{text: atom, role: word}
	case len(atom) >= 4*humps && len(atom) <= 2*longestWord:
		return part{text: atom, role: unknown}
	case len(atom) <= 3:
		return variableOf(code)
	}
	return variableOf(token)
}

// pronounceable tells a word or an abbreviation from random letters, as far as it can.
func pronounceable(letters []byte) bool {
	vowels, run, longest := 0, 0, 0
	for _, c := range letters {
		switch c | 0x20 {
		case 'a', 'e', 'i', 'o', 'u', 'y':
			vowels, run = vowels+1, 0
		default:
			run++
			longest = max(longest, run)
		}
	}
	return len(letters) <= 6 || (len(letters) <= 18 && longest <= 4 && vowels*5 >= len(letters))
}

func isDuration(atom []byte, digits int) bool {
	switch string(bytes.TrimLeft(atom, "0123456789")) {
	case "s", "m", "h", "d", "w", "ms", "min":
		return digits <= 3
	}
	return false
}

func isCompactDate(digits []byte) bool {
	return len(digits) == 8 && string(digits[:2]) == "20" && string(digits[4:6]) <= "12" && string(digits[6:]) <= "31"
}
