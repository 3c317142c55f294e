package document

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Value is a node of a document. A method that cannot read it as asked
// complains, and returns a zero value or false.
type Value struct {
	// Name is what messages call the value: its field's name.
	Name string
	At   Place

	node     *yaml.Node
	complain Complain
}

func (v Value) child(name string, node *yaml.Node) Value {
	at := Place{node.Line, node.Column}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{Name: name, At: at, node: node, complain: v.complain}
}

// Problem complains about the value.
func (v Value) Problem(format string, args ...any) { v.complain(v.At, fmt.Sprintf(format, args...)) }

// IsMap reports whether the value has fields.
func (v Value) IsMap() bool { return v.node.Kind == yaml.MappingNode }

// IsEmpty reports whether the value is absent, or "".
func (v Value) IsEmpty() bool {
	return v.isNull() || v.node.Kind == yaml.ScalarNode && v.node.Value == ""
}

func (v Value) isNull() bool { return v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null" }

// Text reads a scalar as it is written. The example shows the reader a right one.
func (v Value) Text(example string) (string, bool) {
	switch {
	case v.IsMap():
		v.Problem("%s must be one value, not a mapping; write one such as %s, in quotes if it starts with { or holds \": \"", v.Name, example)
	case v.node.Kind == yaml.SequenceNode:
		v.Problem("%s must be one value, not a list; write one such as %s, in quotes if it starts with [", v.Name, example)
	case v.IsEmpty():
		v.Problem("%s has no value; write one such as %s", v.Name, example)
	case !strings.HasPrefix(v.node.Tag, "!!") || v.node.Tag == "!!binary":
		v.Problem("%s has the YAML tag %s; remove it, or quote the value", v.Name, v.node.Tag)
	default:
		return v.node.Value, true
	}
	return "", false
}

// Word reads one of some lower-case words, in any letter case, and returns its
// index, or -1.
func (v Value) Word(words ...string) int {
	text, ok := v.Text(words[0])
	if !ok {
		return -1
	}
	index := slices.Index(words, strings.ToLower(strings.TrimSpace(text)))
	if index < 0 {
		v.Problem("%s cannot be %q; %s", v.Name, text, Suggest(text, words))
	}
	return index
}

// Bool reads true or false, or the older spellings of YAML.
func (v Value) Bool() bool {
	switch strings.ToLower(v.node.Value) {
	case "yes", "on":
		return true
	case "no", "off":
		return false
	}
	return v.Word("true", "false") == 0
}

var wholeNumber = regexp.MustCompile(`^[-+]?\d+(_\d+)*$`)

// Number reads a decimal whole number of at least least. It returns least if
// the value is none.
func (v Value) Number(least int64) int64 {
	text, ok := v.Text(strconv.FormatInt(least, 10))
	if !ok {
		return least
	}
	text = strings.TrimSpace(text)
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	switch {
	case !wholeNumber.MatchString(text):
		v.Problem("%s must be a whole number, not %q; write digits only", v.Name, text)
	case err != nil || n < least || n > math.MaxInt64>>10:
		v.Problem("%s cannot be %s; write a number from %d to 2^53 - 1", v.Name, text, least)
	default:
		return n
	}
	return least
}

// Items reads a list. No value is an empty list, and any other a list of one.
func (v Value) Items() []Value {
	if v.isNull() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(v.Name, node)
	}
	return items
}
