// Package document reads YAML strictly, and collects every problem with its
// line and column.
package document

import (
	"bytes"
	"errors"
	"io"

	"gopkg.in/yaml.v3"
)

// MaxExpandedBytes is the most that a document may hold once each alias is
// replaced by what it names.
const MaxExpandedBytes = 16 << 20

// Place is a line and a column, from 1.
type Place struct{ Line, Column int }

// Complain receives a problem. Its text says what is wrong and then, after
// "; ", what to do.
type Complain func(at Place, text string)

// Open parses the one document in data. It returns false, having complained,
// if there is nothing to read.
func Open(data []byte, complain Complain) (Value, bool) {
	documents, err := decode(data)
	switch {
	case err != nil:
		complain(explainSyntax(data, err))
	case len(documents) == 0:
		complain(Place{1, 1}, "the file is empty; start it with `version: 1`")
	case len(documents) > 1:
		complain(Place{documents[1].Line, documents[1].Column}, "a second YAML document starts here; remove the `---` and join the two")
	default:
		top := Value{complain: complain}.child("the file", documents[0].Content[0])
		return top, top.checkExpansion()
	}
	return Value{}, false
}

// decode returns the documents that are not empty.
func decode(data []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if next.Content[0].Tag != "!!null" {
			documents = append(documents, &next)
		}
	}
}

// checkExpansion measures the document without expanding it, so that whatever
// reads it afterwards may follow aliases freely.
func (v Value) checkExpansion() bool {
	sizes := map[*yaml.Node]int{}
	var measure func(*yaml.Node) (int, bool)
	measure = func(node *yaml.Node) (int, bool) {
		if node.Kind == yaml.AliasNode {
			size, done := sizes[node.Alias]
			if !done {
				v.child("", node).Problem("the alias *%s stands inside its own anchor; move it out", node.Value)
			}
			return size, done
		}
		total := len(node.Value) + 1
		for _, child := range node.Content {
			size, ok := measure(child)
			if !ok {
				return 0, false
			}
			if total += size; total > MaxExpandedBytes {
				v.child("", child).Problem("aliases expand the file past the limit of %d MiB; repeat less", MaxExpandedBytes>>20)
				return 0, false
			}
		}
		if node.Anchor != "" {
			sizes[node] = total
		}
		return total, true
	}
	_, ok := measure(v.node)
	return ok
}
