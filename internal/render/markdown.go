package render

import (
	"regexp"
	"strings"
)

// GitHub finds mentions, issue numbers, addresses and :emoji: in the text that
// is left once escapes and entities are undone. It spares only code, so a word
// is either known to be inert or set as code.
var (
	inertWord = regexp.MustCompile(`^[("']*([-+±]?[\pL\pN]+([-'/][\pL\pN]+|[.,]\pN+[\pL\pN]*)*%?[)"'.,;:?!]*|[-+±–—×/])$`)
	// GitHub links these although they look inert: ticket numbers (GH-7), www.
	// hosts and commit hashes.
	ticketOrHost = regexp.MustCompile(`(?i)[a-z]-\d|www\.`)
	commitHash   = regexp.MustCompile(`(?i)\b[0-9a-f]{7,40}\b`)
	// blockStart is what would open a list at the start of a line.
	blockStart = regexp.MustCompile(`^( *\d*)([-+.)])( |$)`)
)

func inert(word string) bool {
	return inertWord.MatchString(word) && !ticketOrHost.MatchString(word) &&
		strings.Trim(commitHash.FindString(word), "0123456789") == ""
}

func markdownWords(s string) string {
	words := strings.Split(s, " ")
	for i, word := range words {
		if word == "" || inert(word) {
			continue
		}
		// A sentence's own punctuation reads better outside the span.
		core := strings.TrimRight(word, ".,;")
		if core == "" {
			core = word
		}
		words[i] = codeSpans(core) + word[len(core):]
	}
	return strings.Join(words, " ")
}

// codeSpans sets s as code. Backticks and bars stay outside the spans, where one
// spelling holds in a table and out of it.
func codeSpans(s string) string {
	var out strings.Builder
	for s != "" {
		end := strings.IndexAny(s, "`|")
		switch {
		case end == 0 && s[0] == '|':
			out.WriteString(`\|`)
			end = 1
		case end == 0:
			out.WriteString("&#96;")
			end = 1
		case end < 0:
			end = len(s)
			fallthrough
		default:
			out.WriteString(codeSpan(s[:end]))
		}
		s = s[end:]
	}
	return out.String()
}

func codeSpan(s string) string {
	// Markdown drops one space from each end of a span that has one at both.
	if strings.HasPrefix(s, " ") && strings.HasSuffix(s, " ") && strings.TrimSpace(s) != "" {
		s = " " + s + " "
	}
	return "`" + s + "`"
}
