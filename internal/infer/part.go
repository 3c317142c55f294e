package infer

import (
	"bytes"
	"strings"
)

// part is a piece of a key, or of a template.
type part struct {
	// text is what a fixed part says. That of a variable is never kept or shown.
	text []byte
	role role
	// holds is what a variable has been seen to hold.
	holds class
	sense sense
}

type role uint8

const (
	// separator is one byte of punctuation.
	separator role = iota
	// word is fixed: the vocabulary has it, or enough keys have shown it to be.
	word
	// short is too short to give anything away, but may be one of many values: "rt", "en", "5m".
	short
	// unknown is a fixed word or somebody's name. One key cannot tell which.
	unknown
	variable
)

// class is a set of the things that a variable may hold.
type class uint16

const (
	number class = 1 << iota
	uuid
	// code is a short id of letters and digits.
	code
	digest
	// token is random text, which may have punctuation of its own.
	token
	date
	email
	address
	name
	binary
	// anything is text in no one shape.
	anything
	// colons marks a variable that may hold ':'.
	colons
)

func variableOf(holds class) part { return part{role: variable, holds: holds} }

func (p *part) doubtful() bool { return p.role == short || p.role == unknown }

func (p *part) is(c byte) bool { return p.role == separator && p.text[0] == c }

func (p *part) isOneOf(set string) bool {
	return p.role == separator && strings.IndexByte(set, p.text[0]) >= 0
}

// endsField reports whether the part is a separator that no id holds.
func (p *part) endsField() bool { return p.is(':') || p.is('|') || p.is('{') || p.is('}') }

// endsStep also holds for the slashes within a field.
func (p *part) endsStep() bool { return p.endsField() || p.is('/') }

func (p part) mayBeName() bool { return p.role == unknown || p.holds&name != 0 }

// open reports whether the part is a variable whose values have punctuation and words of their own.
func (p *part) open() bool { return p.holds&(name|token) != 0 && !p.isRest() }

func holdings(parts []part) (holds class) {
	for i := range parts {
		holds |= parts[i].holds
	}
	return holds
}

// followsActor reports whether part i stands where "user:" or "tenant/" would have a name.
func followsActor(parts []part, i int) bool {
	return i >= 2 && parts[i-2].sense&actor != 0 && parts[i-1].endsStep() && !bytes.HasSuffix(parts[i-2].text, []byte("s"))
}

// leadingWord is the position of the part that names the key's namespace, or -1.
// A hash tag names none, as it tends to hold an id.
func leadingWord(parts []part) int {
	for i := range parts {
		if parts[i].is('{') {
			break
		}
		if parts[i].role != separator {
			return i
		}
	}
	return -1
}

// showable reports whether one key is enough to show a doubtful part.
func showable(parts []part, i int) bool {
	return parts[i].role == short || (i == leadingWord(parts) && parts[i].sense&mailbox == 0 && !bytes.ContainsAny(parts[i].text, "0123456789"))
}

// conceal turns into variables the words that may yet prove to be names, so that
// "user:jsmith:cart" gives "user:<name>:cart", which is safe to log at first sight.
// It spares a first word if ids are all that follows, as in "rlflx:<id>".
func conceal(parts []part) []part {
	for i := range parts {
		beforeID := i+2 < len(parts) && parts[i+2].role == variable && !parts[i+2].mayBeName()
		switch p := &parts[i]; {
		case p.role == unknown && (!showable(parts, i) || !beforeID || hasWord(parts[i+1:])),
			p.role != separator && p.role != variable && followsActor(parts, i) && !beforeID && (i+1 == len(parts) || parts[i+1].endsStep()):
			*p = variableOf(name)
		}
	}
	return coalesce(parts)
}

// coalesce joins, in place, the variables that are pieces of one value, such as
// those of "john.smith" or "1.5". Where dots or dashes are all that divides a
// key, only names are joined.
func coalesce(parts []part) []part {
	out, fielded := parts[:0], hasFields(parts)
	for _, p := range parts {
		last := len(out) - 1
		if p.role == variable && last > 0 && out[last-1].role == variable && out[last].role == separator && !out[last].endsField() &&
			!out[last].is('/') && (fielded || (out[last-1].holds&name != 0 && p.holds&(name|email) != 0)) {
			last--
		}
		if p.role == variable && last >= 0 && out[last].role == variable {
			out = out[:last+1]
			out[last].holds |= p.holds
			continue
		}
		out = append(out, p)
	}
	return out
}

func hasFields(parts []part) bool {
	for i := range parts {
		if parts[i].is(':') || parts[i].is('/') || parts[i].is('|') {
			return true
		}
	}
	return false
}

// The marks in a signature. No fixed part holds these bytes.
const (
	variableMark = 0xff
	restMark     = 0xfd
)

// appendSignature appends what identifies the parts, whatever their variables hold.
func appendSignature(dst []byte, parts []part) []byte {
	for i := range parts {
		switch p := &parts[i]; {
		case p.role != variable:
			dst = append(dst, p.text...)
		case p.isRest():
			dst = append(dst, restMark)
		default:
			dst = append(dst, variableMark)
		}
	}
	return dst
}

// isRest reports whether the part stands for any text at all.
func (p *part) isRest() bool { return p.holds&(anything|colons) == anything|colons }

// textOf is the signature as a map's key.
func textOf(parts []part) string {
	var buffer [maxBytes]byte
	return string(appendSignature(buffer[:0], parts))
}

// appendSetting appends the shape of what follows a word. Words in one setting
// are rivals for being fixed.
func appendSetting(dst []byte, after []part) []byte {
	for i := range after {
		if after[i].role == unknown {
			dst = append(dst, variableMark)
		} else {
			dst = appendSignature(dst, after[i:i+1])
		}
	}
	return dst
}
