package document

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strings"
)

// explainSyntax finds the first line by which the file fails as the whole
// does. The YAML library's own line is often that of the enclosing block, or none.
func explainSyntax(data []byte, whole error) (Place, string) {
	lines := bytes.SplitAfter(data, []byte("\n"))
	ends := make([]int, len(lines)+1)
	for i, line := range lines {
		ends[i+1] = ends[i] + len(line)
	}
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, err := decode(data[:ends[i+1]])
		return err != nil && err.Error() == whole.Error()
	})
	symptom, fix := libraryPrefix.ReplaceAllString(whole.Error(), ""), ""
	// A value that runs on fails only on the line after its cause.
	evidence := symptom + string(data[ends[max(index-1, 0)]:ends[index+1]])
	for _, known := range syntaxFixes {
		if fix = known.fix; strings.Contains(evidence, known.symptom) {
			break
		}
	}
	indent := len(lines[index]) - len(bytes.TrimLeft(lines[index], " "))
	return Place{index + 1, indent + 1}, fmt.Sprintf("not valid YAML: %s; %s", symptom, fix)
}

var libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxFixes gives the usual cure for what the YAML library reports, or for
// what stands at that place.
var syntaxFixes = []struct{ symptom, fix string }{
	{"UTF-", "save the file as UTF-8"},
	{"control characters", `save the file as UTF-8, and write a byte of a key as \x06`},
	{"```", "remove the code fence"},
	{"\u00a0", "replace each no-break space (U+00A0) here and on the line above with a plain one"},
	{"tab character", "indent with spaces"},
	{"cannot start any token", "indent with spaces, not tabs, and quote a value that starts with %, @ or `"},
	{"escape character", "put the value in single quotes, where a backslash is left as it is"},
	{"hexdecimal", "put the value in single quotes, where a backslash is left as it is"},
	{"unknown anchor", "quote a value that starts with * or &, and define an anchor before its alias"},
	{"alphabetic or numeric", "quote a value that starts with * or &"},
	{"", "check the indentation, and quote a value that starts with { or [, ends with a colon, or has braces inside a [list]"},
}
