// Package template reads key templates such as "user:<id:int>:cart", and finds
// the first of many that matches a key.
package template

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/keybound/keybound/internal/render"
)

// MaxLength is the most bytes in a template's text.
const MaxLength = 1024

// maxDigits is the length of a SHA-512 in hex.
const maxDigits = 128

// Template is a parsed key template.
type Template struct {
	Text  string
	Parts []Part
}

// Part is a run of literal bytes, or a placeholder.
type Part struct {
	Kind Kind
	// Name is a placeholder's.
	Name string
	// Words are the bytes of a Literal, or the alternatives of a Choice.
	Words []string
	// Digits is the length of a FixedHex.
	Digits int
}

// Kind says what a part matches.
type Kind uint8

// The kinds of part.
const (
	Literal  Kind = iota
	Segment       // <name>
	Rest          // <name...>
	Int           // <name:int>
	Hex           // <name:hex>
	FixedHex      // <name:hex40>
	UUID          // <name:uuid>
	Choice        // <name:a|b>
)

var (
	narrowings      = map[string]Kind{"int": Int, "hex": Hex, "uuid": UUID}
	placeholderName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]*$`)
	fixedHex        = regexp.MustCompile(`^(?i:hex)([1-9]\d{0,2})$`)
	quoter          = strings.NewReplacer(`\`, `\\`, `<`, `\<`)
)

// Quote returns the template text that matches exactly these bytes.
func Quote(literal string) string { return render.Text(quoter.Replace(literal)) }

// Parse reads a template. Its error says what to write instead, after "; ".
func Parse(text string) (*Template, error) {
	switch {
	case text == "":
		return nil, errors.New("the template is empty; write one such as user:<id>")
	case len(text) > MaxLength:
		return nil, fmt.Errorf("the template has %d bytes, over the limit of %d; end it with <rest...>", len(text), MaxLength)
	}
	t := &Template{Text: text}
	for rest := text; ; {
		literal, stop, after, err := unescapeUntil(rest, "<")
		if err != nil {
			return nil, err
		}
		if literal != "" {
			t.Parts = append(t.Parts, Part{Kind: Literal, Words: []string{literal}})
		}
		if stop == 0 {
			return t, nil
		}
		var part Part
		if part, rest, err = parsePlaceholder(after); err != nil {
			return nil, err
		}
		t.Parts = append(t.Parts, part)
	}
}

var errUnclosed = errors.New(`a "<" is never closed; close it with ">", or write \< for the character itself`)

// parsePlaceholder reads from just after "<" to just after ">".
func parsePlaceholder(text string) (part Part, rest string, err error) {
	end := strings.IndexAny(text, ":<>")
	if end < 0 || text[end] == '<' {
		return part, "", errUnclosed
	}
	name, dots := strings.CutSuffix(text[:end], "...")
	narrowed := text[end] == ':'
	part, rest = Part{Kind: Segment, Name: name}, text[end+1:]
	switch {
	case !narrowed && strings.Contains(name, "|"):
		return part, "", fmt.Errorf("the choice <%s> has no name; write <name:%[1]s>", name)
	case !placeholderName.MatchString(name):
		return part, "", fmt.Errorf(`%q is no name for a placeholder; use letters, digits, "_" and "-", as in <id> or <rest...>`, text[:end])
	case dots && narrowed:
		return part, "", fmt.Errorf("<%s...> matches any bytes and cannot be narrowed; drop the dots or what follows them", name)
	case dots:
		part.Kind = Rest
	case narrowed:
		return parseNarrowing(name, rest)
	}
	return part, rest, nil
}

// parseNarrowing reads from just after "<name:" to just after ">".
func parseNarrowing(name, rest string) (Part, string, error) {
	part := Part{Kind: Choice, Name: name}
	for closed := false; !closed; {
		word, stop, after, err := unescapeUntil(rest, "|<>")
		switch {
		case err != nil:
			return part, "", err
		case stop == 0 || stop == '<':
			return part, "", errUnclosed
		case word == "":
			return part, "", fmt.Errorf("<%s:...> has an empty choice; for an optional part, list two templates under key", name)
		case strings.Trim(word, " ") != word:
			return part, "", fmt.Errorf("<%s:...> has a space beside %q; remove it", name, strings.Trim(word, " "))
		}
		part.Words, rest, closed = append(part.Words, word), after, stop == '>'
	}
	if len(part.Words) > 1 {
		return part, rest, nil
	}
	if found := fixedHex.FindStringSubmatch(part.Words[0]); found != nil {
		digits, _ := strconv.Atoi(found[1])
		if digits > maxDigits {
			return part, "", fmt.Errorf("<%s:%s> is over the limit of %d digits; write <%[1]s:hex>", name, found[0], maxDigits)
		}
		return Part{Kind: FixedHex, Name: name, Digits: digits}, rest, nil
	}
	kind, known := narrowings[strings.ToLower(part.Words[0])]
	if !known {
		return part, "", fmt.Errorf("<%s:%s> is no kind of placeholder; write <%[1]s>, <%[1]s...>, <%[1]s:int>, <%[1]s:uuid>, <%[1]s:hex> or a choice such as <%[1]s:a|b>", name, part.Words[0])
	}
	return Part{Kind: kind, Name: name}, rest, nil
}

// unescapeUntil reads up to the first unescaped byte of stops, which it
// returns, or 0 at the end. A backslash that escapes nothing stands for itself,
// as in App\Models.
func unescapeUntil(text, stops string) (literal string, stop byte, rest string, err error) {
	var out []byte
	for i := 0; i < len(text); i++ {
		b := text[i]
		switch {
		case strings.IndexByte(stops, b) >= 0:
			return string(out), b, text[i+1:], nil
		case strings.HasPrefix(text[i:], `\x`):
			decoded, err := hex.DecodeString(text[i+2 : min(i+4, len(text))])
			if err != nil || len(decoded) != 1 {
				return "", 0, "", errors.New(`\x needs two hex digits; write a byte as \x06, or a backslash as \\`)
			}
			b, i = decoded[0], i+3
		case b == '\\' && i+1 < len(text) && strings.IndexByte(`\<>|`, text[i+1]) >= 0:
			i++
			b = text[i]
		}
		out = append(out, b)
	}
	return string(out), 0, "", nil
}

// Count is the number of placeholders with this name.
func (t *Template) Count(name string) int {
	count := 0
	for _, part := range t.Parts {
		if part.Kind != Literal && part.Name == name {
			count++
		}
	}
	return count
}

// Size is the room that the template takes in a Set: the bytes of its text and
// its choices, with 36 for a UUID.
func (t *Template) Size() (size int) {
	for _, part := range t.Parts {
		for _, spelling := range part.spellings() {
			size += len(spelling)
		}
	}
	return size
}

// StartsOpen reports whether the template starts with <name> or <name...>, and
// so has no namespace of its own.
func (t *Template) StartsOpen() bool { return t.Parts[0].Kind == Segment || t.Parts[0].Kind == Rest }

// Fill returns the key that has these values for its placeholders.
func (t *Template) Fill(values map[string][]byte) []byte {
	key := []byte{}
	for _, part := range t.Parts {
		if part.Kind == Literal {
			key = append(key, part.Words[0]...)
		} else {
			key = append(key, values[part.Name]...)
		}
	}
	return key
}
