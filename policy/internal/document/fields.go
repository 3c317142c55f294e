package document

import (
	"maps"
	"slices"
	"strings"
)

// Fields says how each field of a mapping is read into a T.
type Fields[T any] map[string]func(*T, Value)

// Given holds the fields that a mapping has.
type Given map[string]Value

// Has reports whether the field was given, rightly or not.
func (g Given) Has(name string) bool { return g[name].node != nil }

// Names lists the fields in alphabetical order.
func (f Fields[T]) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Read reads a mapping into target. It returns nil if v is no mapping. Fields
// that start with "x-" are skipped: they are a place for anchors.
func (f Fields[T]) Read(v Value, target *T, example string) Given {
	if !v.IsMap() {
		v.Problem("%s must have fields; write them as in `%s`", v.Name, example)
		return nil
	}
	given := Given{}
	f.collect(v, given)
	for name, value := range given {
		f[name](target, value)
	}
	return given
}

// collect adds the fields that given lacks: the mapping's own, then those of
// its merge keys, in order.
func (f Fields[T]) collect(v Value, given Given) {
	var merged []Value
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.child("a field's name", pair[0])
		name, ok := key.Text("ttl")
		if !ok {
			continue
		}
		value := v.child(name, pair[1])
		switch first, twice := lines[name]; {
		case key.node.Tag == "!!merge":
			merged = append(merged, value.Items()...)
		case twice:
			key.Problem("%s is given twice, here and on line %d; remove one, or start a new item with \"- \"", name, first)
		case strings.HasPrefix(name, "x-"):
		case f[name] == nil:
			key.Problem("unknown field %q; %s", name, Suggest(name, f.Names()))
		case !given.Has(name):
			given[name] = value
		}
		lines[name] = key.At.Line
	}
	for _, source := range merged {
		if source.IsMap() {
			f.collect(source, given)
		} else {
			source.Problem("<< merges only mappings; give it an alias such as *defaults")
		}
	}
}
