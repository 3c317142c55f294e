package infer

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// Only the start of a key is read, so that a huge one costs no more than a long
// one, and its template is short enough for a policy. What lies beyond becomes
// one variable.
const (
	maxParts = 64
	maxBytes = 512
)

// split cuts a key into parts, which point into the key and are kept in buffer.
func split(buffer *[maxParts]part, key []byte) []part {
	unread := len(key) > maxBytes
	key = key[:min(len(key), maxBytes)]
	parts := buffer[:0]
	var found class
	at := 0
	for at < len(key) && len(parts) < maxParts-2 {
		rest := key[at:]
		size := atomSize(rest)
		if holds, length := recognise(key, at, size); length > 0 {
			parts, size = append(parts, variableOf(holds)), length
		} else if size > 0 {
			parts = appendAtom(parts, rest[:size])
		} else if size = 1; isPunctuation(rest[0]) {
			parts = append(parts, part{text: rest[:1]})
			if rest[0] == '@' {
				found |= email
			}
		} else {
			parts, size = append(dropDebris(parts), variableOf(binary|colons)), binarySize(rest)
		}
		found |= parts[len(parts)-1].holds
		at += size
	}
	if unread || at < len(key) {
		// The last part may be half of something that would have been masked.
		last := len(parts) - 1
		for last > 0 && !parts[last-1].endsField() && parts[last-1].role != word {
			last--
		}
		parts = append(parts[:last], variableOf(anything|colons))
	}
	if found&email != 0 {
		parts = joinEmails(parts)
	}
	if found&(token|code) != 0 {
		parts = joinTokens(parts)
	}
	return coalesce(parts)
}

func isDigit(c byte) bool       { return c-'0' < 10 }
func isLower(c byte) bool       { return c-'a' < 26 }
func isUpper(c byte) bool       { return c-'A' < 26 }
func isHex(c byte) bool         { return isDigit(c) || (c|0x20)-'a' < 6 }
func isAlnum(c byte) bool       { return isDigit(c) || isLower(c|0x20) }
func isPunctuation(c byte) bool { return c >= ' ' && c <= '~' && !isAlnum(c) }

// atomSize is the length of the letters and digits, in any script, that text starts with.
func atomSize(text []byte) int {
	size := 0
	for size < len(text) {
		if isAlnum(text[size]) {
			size++
			continue
		}
		if text[size] < utf8.RuneSelf {
			break
		}
		r, width := utf8.DecodeRune(text[size:])
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			break
		}
		size += width
	}
	return size
}

// binarySize is the length of the raw bytes that text starts with. They may hold
// any byte, so only a common word ends them.
func binarySize(text []byte) int {
	for at := 1; at < len(text); at++ {
		size := atomSize(text[at:])
		if size >= 4 && senseOf(text[at:at+size])&common != 0 {
			if isPunctuation(text[at-1]) && at > 1 {
				return at - 1
			}
			return at
		}
		at += size
	}
	return len(text)
}

// dropDebris removes the first bytes of a binary id, which were printable by chance.
func dropDebris(parts []part) []part {
	keep := 0
	for i := range parts {
		p := &parts[i]
		closed := i+1 < len(parts) && parts[i+1].endsField()
		if p.role == word || (i == 0 && p.doubtful() && (closed || len(p.text) >= 5)) {
			keep = i + 1
		}
	}
	if keep > 0 && keep < len(parts) && parts[keep].role == separator {
		keep++
	}
	return parts[:keep]
}

// joinEmails makes one variable of each e-mail address.
func joinEmails(parts []part) []part {
	for at := 1; at < len(parts)-1; at++ {
		if !parts[at].is('@') || parts[at-1].endsField() || parts[at+1].role == separator {
			continue
		}
		first := at
		for first > 0 && (parts[first-1].role != separator || parts[first-1].isOneOf(".-_+%'")) {
			first--
		}
		// In "reset-alice@example.com" nothing but the vocabulary tells where the address starts.
		for prefix := first == 0; prefix && first+2 < at && parts[first].role == word && parts[first+1].role == separator; {
			first += 2
		}
		if first == 0 && at > 2 && parts[0].role == unknown && parts[1].role == separator {
			parts[0].sense |= mailbox
			first = 2
		}
		end, complete := at+2, false
		for ; end < len(parts); end++ {
			if parts[end].role != separator {
				complete = parts[end].sense&topLevel != 0 && parts[end-1].is('.')
			} else if !parts[end].isOneOf(".-") || end+1 == len(parts) ||
				(complete && parts[end+1].role != unknown && parts[end+1].role != short && parts[end+1].sense&topLevel == 0) {
				break
			}
		}
		parts, at = replace(parts, first, end, email), first
	}
	return parts
}

// joinTokens gives each token the pieces that its own punctuation cut off.
func joinTokens(parts []part) []part {
	for at := 0; at < len(parts); at++ {
		if parts[at].holds&(token|name) != token {
			continue
		}
		first, end := at, at+1
		for first > 0 && (inToken(&parts[first-1], first == 1) || (parts[first].is('+') && parts[first-1].role == unknown)) {
			first--
		}
		for next := end; next < len(parts); next++ {
			// Chance makes short words too, but then more of the token follows.
			if p := &parts[next]; (next == end && inToken(p, false)) || p.holds&token != 0 || p.is('=') {
				end = next + 1
			} else if !inToken(p, false) && (p.role == separator || p.role == variable || len(p.text) > 4 || (len(p.text) == 4 && p.role == word)) {
				break
			}
		}
		// A separator beside a word belongs to the template.
		if first > 0 && first < at && parts[first-1].role != separator && parts[first].role == separator {
			first++
		}
		if end < len(parts) && end > at+1 && parts[end].role != separator && parts[end-1].role == separator {
			end--
		}
		parts, at = replace(parts, first, end, token), first
	}
	return parts
}

func inToken(p *part, leading bool) bool {
	switch p.role {
	case separator:
		return p.isOneOf("-_+/=%.")
	case variable:
		return p.holds&(token|code|number|name) != 0
	case word:
		// Chance makes a word such as "OOut" more often than people do.
		return (len(p.text) < 3 && !leading) || (len(p.text) <= 5 && isUpper(p.text[0]) && isUpper(p.text[1]) && isLower(p.text[len(p.text)-1]))
	default:
		return (len(p.text) < 4 && (!leading || len(p.text) < 3)) || bytes.ContainsFunc(p.text, func(r rune) bool { return !unicode.IsLower(r) })
	}
}

// replace puts one variable in the place of parts[first:end].
func replace(parts []part, first, end int, holds class) []part {
	for i := first; i < end; i++ {
		holds |= parts[i].holds & (colons | anything)
	}
	parts[first] = variableOf(holds)
	return parts[:first+1+copy(parts[first+1:], parts[end:])]
}
