package render_test

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/render/rendertest"
)

func TestText(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"printable text stays", "naïve:<id> 键", "naïve:<id> 键"},
		{"a newline is spelled out", "a\nb", `a\x0ab`},
		{"a terminal escape is spelled out", "\x1b[2J", `\x1b[2J`},
		{"a byte that is not UTF-8 is spelled out", "\xff", `\xff`},
		{"a change of direction is spelled out", "\u202e", `\xe2\x80\xae`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := render.Text(c.in); got != c.want || render.Text(got) != got {
				t.Errorf("got %q, then %q, want %q", got, render.Text(got), c.want)
			}
		})
	}
}

func TestMarkdownLeavesProseAlone(t *testing.T) {
	const prose = "Set a TTL (at most 1h30m, ±10%): the writer's 1,024 keys take 1.5 MiB."
	if got := render.Markdown.Escape(prose); got != prose {
		t.Errorf("got %q", got)
	}
	if got, want := render.Markdown.Escape("Trim jobs:<id>, now."), "Trim `jobs:<id>`, now."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// names holds the awkward names, and seeded mixtures of what Markdown reads.
func names() []string {
	parts := append(strings.Split("`|\\*_~[]()<>&#@:.,;-+!$'\"/=1a ", ""), "www.", "http://", "id", "GH-1", "\n")
	random := rand.New(rand.NewPCG(1, 2))
	all := append([]string(nil), rendertest.Awkward...)
	for range 3000 {
		var name strings.Builder
		for range 1 + random.IntN(8) {
			name.WriteString(parts[random.IntN(len(parts))])
		}
		if trimmed := strings.Trim(name.String(), " "); trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}

func TestMarkdownShowsANameAsItIs(t *testing.T) {
	for _, name := range names() {
		for _, markdown := range []string{render.Markdown.Escape(name), render.Markdown.Code(name)} {
			page := rendertest.HTML(t, markdown)
			if got := strings.TrimSpace(rendertest.TextOf(page)); got != render.Text(name) || !strings.HasPrefix(page, "<p>") {
				t.Errorf("%q, written %q, shows as %q", name, markdown, page)
			}
		}
	}
}

func TestMarkdownKeepsANameInItsCell(t *testing.T) {
	cell := regexp.MustCompile(`<td>.*</td>`)
	for _, name := range names() {
		var out strings.Builder
		if err := render.Markdown.Table(&out, []string{"key", "next"}, [][]string{{name, "end"}}); err != nil {
			t.Fatal(err)
		}
		cells := cell.FindAllString(rendertest.HTML(t, out.String()), -1)
		if len(cells) != 2 || rendertest.TextOf(cells[0]) != render.Text(name) || cells[1] != "<td>end</td>" {
			t.Errorf("%q, written %q, shows as %q", name, out.String(), cells)
		}
	}
}

func TestATableKeepsANameOnItsLine(t *testing.T) {
	for _, name := range rendertest.Awkward {
		var out strings.Builder
		if err := render.Plain.Table(&out, []string{"key", "next"}, [][]string{{name, "end"}}); err != nil {
			t.Fatal(err)
		}
		rendertest.Printable(t, out.String())
		if lines := strings.Split(out.String(), "\n"); len(lines) != 3 || !strings.HasPrefix(lines[1], render.Text(name)+"  ") {
			t.Errorf("%q shows as %q", name, out.String())
		}
	}
}

func TestJSONIsPrintableAndReadsBack(t *testing.T) {
	const name = "<id>\n\x1b\x7f\u009b\u202e\U000e0001é"
	var out strings.Builder
	if err := render.WriteJSON(&out, name); err != nil {
		t.Fatal(err)
	}
	rendertest.Printable(t, out.String())
	var got string
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got != name || !strings.Contains(out.String(), "<id>") {
		t.Errorf("%s reads back as %q, %v", out.String(), got, err)
	}
}
