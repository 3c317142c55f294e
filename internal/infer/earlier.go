package infer

import (
	"hash/maphash"
	"strings"

	"github.com/keybound/keybound/policy/template"
)

// classOfName undoes appendName. Any other name stands for an id.
var classOfName = map[string]class{
	"key": anything, "bytes": binary, "email": email, "addr": address, "date": date, "name": name, "hash": digest, "token": token,
}

// AddTemplate takes a template that was inferred earlier or elsewhere, in place
// of its keys, and returns its group. What that resolves to covers the template.
func (t *Templates) AddTemplate(earlier *template.Template) Group {
	var parts []part
	for _, p := range earlier.Parts {
		if p.Kind == template.Literal {
			parts = append(parts, split(&t.buffer, []byte(p.Words[0]))...)
			continue
		}
		holds, ok := classOfName[strings.TrimRight(p.Name, "0123456789")]
		if !ok {
			holds = code
		}
		if p.Kind == template.Rest || p.Kind == template.Choice {
			holds |= colons
		}
		parts = append(parts, variableOf(holds))
	}
	if len(parts) > maxParts {
		parts = append(parts[:maxParts-1], variableOf(anything|colons))
	}
	// Its words have been judged once, so they need no further proof.
	keys := []uint64{maphash.String(t.seed, earlier.Text)}
	for holdings(parts) != 0 && len(keys) < plenty {
		keys = append(keys, keys[0]+uint64(len(keys)))
	}
	group, parts := t.place(parts, keys[0])
	t.groups[group].absorb(parts, 1, keys...)
	t.groups[group].settled = holdings(parts)&name != 0
	return group
}

// HoldsText reports whether a placeholder of an inferred template may stand for
// words, and not only for ids.
func HoldsText(inferred *template.Template) bool {
	for _, p := range inferred.Parts {
		if classOfName[strings.TrimRight(p.Name, "0123456789")]&(anything|binary|email|name|token) != 0 {
			return true
		}
	}
	return false
}
