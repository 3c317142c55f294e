package integration

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keybound/keybound/integration/harness"
)

// docPage is a Markdown page of the checkout.
type docPage struct {
	name string
	// prose is the text outside the fenced blocks.
	prose  string
	blocks []docBlock
}

type docBlock struct{ language, text string }

func (b docBlock) isPolicy() bool {
	return b.language == "yaml" && strings.HasPrefix(b.text, "version:")
}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	flagName    = regexp.MustCompile(`(?:^|\s)(--[a-z][a-z-]*)`)
)

func readPage(t *testing.T, name string) docPage {
	t.Helper()
	text, err := os.ReadFile(harness.Path(name))
	must(t, err)
	page := docPage{name: name, prose: fencedBlock.ReplaceAllString(string(text), "")}
	for _, block := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		page.blocks = append(page.blocks, docBlock{block[1], block[2]})
	}
	return page
}

func readPages(t *testing.T) (pages []docPage) {
	t.Helper()
	for _, folder := range []string{".", "docs"} {
		paths, err := filepath.Glob(filepath.Join(harness.Path(folder), "*.md"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s has no pages: %v", folder, err)
		}
		for _, path := range paths {
			pages = append(pages, readPage(t, filepath.Join(folder, filepath.Base(path))))
		}
	}
	return pages
}

// captures lists the first group of each match.
func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestEachPolicyInTheDocsPassesCheck(t *testing.T) {
	t.Parallel()
	for _, page := range readPages(t) {
		for _, block := range page.blocks {
			if !block.isPolicy() {
				continue
			}
			if got := harness.Run(t, "check", harness.WriteFile(t, "policy.yaml", block.text)); got.Code != 0 {
				t.Errorf("%s:\n%s%+v", page.name, block.text, got)
			}
		}
	}
}

// anchors lists the page's headings as GitHub names them in a link.
func (p docPage) anchors() (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range captures(regexp.MustCompile(`(?m)^#+ (.*)`), p.prose) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}

func TestEachLinkInTheDocsLeadsSomewhere(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`\]\(([^)\s]+)\)`)
	for _, page := range readPages(t) {
		for _, address := range captures(link, page.prose) {
			parsed, err := url.Parse(address)
			must(t, err)
			if parsed.IsAbs() {
				continue
			}
			target := page.name
			if parsed.Path != "" {
				target = filepath.Join(filepath.Dir(page.name), parsed.Path)
			}
			if _, err := os.Stat(harness.Path(target)); err != nil {
				t.Errorf("%s links to %s, which is not there", page.name, address)
			} else if parsed.Fragment != "" && !slices.Contains(readPage(t, target).anchors(), parsed.Fragment) {
				t.Errorf("%s links to %s, which is no heading", page.name, address)
			}
		}
	}
}

// helpTexts is what --help prints for each command.
func helpTexts(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, name := range captures(regexp.MustCompile(`(?m)^  ([a-z]+) `), harness.Run(t, "--help").Stdout) {
		texts[name] = harness.Run(t, name, "--help").Stdout
	}
	if texts["serve"] == "" {
		t.Fatalf("--help lists no serve: %v", texts)
	}
	return texts
}

func TestTheDocsNameEveryFlagAndNoOther(t *testing.T) {
	t.Parallel()
	const anyCommand = ""
	helps, flags := helpTexts(t), map[string][]string{}
	for name, help := range helps {
		flags[name] = captures(regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?(--[a-z][a-z-]*)`), help)
		flags[anyCommand] = append(flags[anyCommand], flags[name]...)
	}

	documented := map[string]bool{"--help": true}
	// An example is a command of keybound's with its flags, or flags alone.
	check := func(where, example string) (named []string) {
		example, _, _ = strings.Cut(strings.TrimPrefix(example, "keybound "), " -- ")
		name, _, _ := strings.Cut(example, " ")
		if strings.HasPrefix(name, "--") {
			name = anyCommand
		}
		if flags[name] == nil {
			return nil
		}
		named = captures(flagName, example)
		for _, flag := range named {
			if !slices.Contains(flags[name], flag) {
				t.Errorf("%s names a flag that is not there: %s in %q", where, flag, example)
			}
		}
		return named
	}
	for name, help := range helps {
		for _, example := range captures(regexp.MustCompile(`(?m)^ +(keybound .*)`), help) {
			check("the help of "+name, example)
		}
	}
	for _, page := range readPages(t) {
		for _, example := range captures(codeSpan, page.prose) {
			// The bare flags of this page are the benchmark's.
			if page.name == "docs/performance.md" && strings.HasPrefix(example, "--") {
				continue
			}
			for _, flag := range check(page.name, example) {
				documented[flag] = true
			}
		}
	}
	for name := range helps {
		for _, flag := range flags[name] {
			if !documented[flag] {
				t.Errorf("no page explains %s %s", name, flag)
			}
		}
	}
}
