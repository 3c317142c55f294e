package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy/internal/document"
)

// Problem is an error or a warning at a place in a policy file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	// Suggestion says what to write instead.
	Suggestion string `json:"suggestion"`
}

// Place is "file:line:column".
func (p Problem) Place() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

func (p Problem) String() string { return p.Place() + ": " + p.Message + "; " + p.Suggestion }

// Problems is the error of a policy that is not valid: all that is wrong with
// it, in the order of the file.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// problemList collects the problems of one file.
type problemList struct {
	file string
	// seen keeps an anchor's mistake from being told once for each alias.
	seen     map[Problem]bool
	problems Problems
}

func newProblemList(file string) *problemList {
	return &problemList{file: render.Text(file), seen: map[Problem]bool{}}
}

// add takes what is wrong and then, after the last "; ", what to do.
func (l *problemList) add(at document.Place, text string) {
	text = render.Text(text)
	problem := Problem{File: l.file, Line: at.Line, Column: at.Column, Message: text}
	if cut := strings.LastIndex(text, "; "); cut >= 0 {
		problem.Message, problem.Suggestion = text[:cut], text[cut+2:]
	}
	if !l.seen[problem] {
		l.seen[problem] = true
		l.problems = append(l.problems, problem)
	}
}

func (l *problemList) sorted() Problems {
	slices.SortFunc(l.problems, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	return l.problems
}
