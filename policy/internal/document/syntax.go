package document

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strings"
)

// placeOfSyntaxError finds the first line by which the file fails as the whole
// does. The YAML library's own line is often that of the enclosing block, or none.
func placeOfSyntaxError(data []byte, whole error) Place {
	lines := bytes.SplitAfter(data, []byte("\n"))
	ends := make([]int, len(lines)+1)
	for i, line := range lines {
		ends[i+1] = ends[i] + len(line)
	}
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, err := decode(data[:ends[i+1]])
		return err != nil && err.Error() == whole.Error()
	})
	return Place{index + 1, len(lines[index]) - len(bytes.TrimLeft(lines[index], " ")) + 1}
}

var libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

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

func explainSyntax(err error) string {
	symptom, fix := libraryPrefix.ReplaceAllString(err.Error(), ""), ""
	for _, known := range syntaxFixes {
		if fix = known.fix; strings.Contains(symptom, known.symptom) {
			break
		}
	}
	return fmt.Sprintf("not valid YAML: %s; %s", symptom, fix)
}
