// Package rendertest checks that keys and client names stay text in an output.
package rendertest

import (
	"bytes"
	"html"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
)

// Awkward holds names that a page, a terminal or Markdown would act on.
var Awkward = []string{
	`<script>document.title="run"</script>`, `<img src=x onerror=document.title="run">`, `"><b>bold</b>`, "<!--",
	"a|b", `a\|b`, `ends\`, "two\nlines", "cr\rlf", "tab\tbed", "\x1b[31mred\x1b]0;title\a", "\u009b31m", "\u202egnp.exe", "\xff\xfe",
	"@octocat", "@org/team", "#12", "owner/repo#3", "GH-7", "a5c3785ed8d6", "job:lock:id", "a:100:1", "https://example.com/x", "www.example.com",
	"me@example.com", "[text](https://example.com)", "![i](x)", "[^1]", "**b**", "_i_", "~~s~~", "$x$", "&lt;", "`code`", "``` x",
	strings.Repeat("`", 90) + "@octocat", "# title", "- item", "1. item", "> quote", "---",
}

var (
	github = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldhtml.WithUnsafe()))
	tag    = regexp.MustCompile(`<[^>]*>`)
	ownTag = regexp.MustCompile(`^</?(p|h[1-4]|ul|li|strong|code|table|thead|tbody|tr|th|td)>$`)
	code   = regexp.MustCompile(`<code>[^<]*</code>`)
	// live is what GitHub links or replaces in text that is not code.
	live = regexp.MustCompile(`(?i)@\w|#\d|\bGH-\d|:\w+:|://|www\.|\$|\b[a-f][0-9a-f]{6,39}\b`)
)

// HTML renders GitHub's Markdown, and fails if any of it became a link, a
// mention, an emoji or a tag that keybound's own layout does not use.
func HTML(tb testing.TB, markdown string) string {
	tb.Helper()
	Printable(tb, markdown)
	var out bytes.Buffer
	if err := github.Convert([]byte(markdown), &out); err != nil {
		tb.Fatal(err)
	}
	for _, found := range tag.FindAllString(out.String(), -1) {
		if !ownTag.MatchString(found) {
			tb.Errorf("the tag %s is live in %q", found, markdown)
		}
	}
	if found := live.FindString(TextOf(code.ReplaceAllString(out.String(), " "))); found != "" {
		tb.Errorf("%q is live in %q", found, markdown)
	}
	return out.String()
}

// TextOf is what a reader sees of the page.
func TextOf(page string) string { return html.UnescapeString(tag.ReplaceAllString(page, "")) }

// Printable fails if the output holds anything but printable text and newlines.
func Printable(tb testing.TB, output string) {
	tb.Helper()
	if !utf8.ValidString(output) {
		tb.Errorf("not UTF-8: %q", output)
	}
	if i := strings.IndexFunc(output, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }); i >= 0 {
		tb.Errorf("a terminal would act on %.20q", output[i:])
	}
}
