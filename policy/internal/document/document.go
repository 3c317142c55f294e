// Package document reads YAML strictly, and collects every problem with its
// line and column.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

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
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			complain(Place{1, 1}, "the file is empty; start it with `version: 1`")
			return Value{}, false
		case errors.Is(err, io.EOF):
			top := Value{Name: "the file", complain: complain}.child("the file", root)
			return top, top.checkExpansion()
		case err != nil:
			complain(explainSyntax(err))
			return Value{}, false
		case next.Content[0].Tag == "!!null":
		case root != nil:
			complain(Place{next.Line, next.Column}, "a second YAML document starts here; remove the `---` and join the two")
			return Value{}, false
		default:
			root = next.Content[0]
		}
	}
}

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxFixes gives the usual cure for what the YAML library reports.
var syntaxFixes = []struct{ symptom, fix string }{
	{"UTF-", "save the file as UTF-8"},
	{"control characters", `save the file as UTF-8, and write a byte of a key as \x06`},
	{"tab character", "indent with spaces"},
	{"cannot start any token", "indent with spaces, not tabs, and quote a value that starts with %, @ or `"},
	{"escape", "put the value in single quotes, where a backslash is left as it is"},
	{"anchor", "quote a value that starts with * or &, and define an anchor before its alias"},
	{"alphabetic or numeric", "quote a value that starts with * or &"},
	{"", "check the indentation, and quote a value that starts with { or [, ends with a colon, or has braces inside a [list]"},
}

func explainSyntax(err error) (Place, string) {
	found := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(found[1])
	fix := ""
	for _, known := range syntaxFixes {
		if fix = known.fix; strings.Contains(found[2], known.symptom) {
			break
		}
	}
	return Place{max(line, 1), 1}, fmt.Sprintf("not valid YAML: %s; %s", found[2], fix)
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
