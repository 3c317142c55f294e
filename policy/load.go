package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keybound/keybound/policy/internal/document"
)

// MaxFileBytes is the size of the largest policy file.
const MaxFileBytes = 8 << 20

// DefaultGrace is the grace of a file that sets none.
const DefaultGrace = 2 * time.Second

// Load reads a policy file. Its error is Problems if the file could be read but
// is not a valid policy.
func Load(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a policy, which messages call name. Its error is Problems.
func Parse(name string, data []byte) (*Policy, error) {
	problems := newProblemList(name)
	sum := sha256.Sum256(data)
	file := fileDraft{Policy: Policy{Grace: DefaultGrace, Hash: hex.EncodeToString(sum[:6]), file: name}}
	file.problems, file.warnings = problems, newProblemList(name)
	if len(data) > MaxFileBytes {
		problems.add(document.Place{Line: 1, Column: 1},
			fmt.Sprintf("the file is over the limit of %d MiB; cover more keys with each template", MaxFileBytes>>20))
	} else if top, ok := document.Open(data, problems.add); ok {
		file.read(top)
	}
	if len(problems.problems) > 0 {
		return nil, problems.sorted()
	}
	loaded := file.Policy
	loaded.notes = file.warnings.problems
	return &loaded, nil
}

// Empty is the policy of a keybound that was given none: audit mode, no rules.
func Empty() *Policy {
	return &Policy{Grace: DefaultGrace, Hash: "none", index: newRuleIndex(nil)}
}

// fileDraft is a policy while its file is read.
type fileDraft struct {
	Policy
	rules              []*ruleDraft
	uses               []*presetUse
	problems, warnings *problemList
}

var fileFields = document.Fields[fileDraft]{
	"version": func(_ *fileDraft, v document.Value) {
		if text, ok := v.Text("1"); ok && text != "1" {
			v.Problem("this keybound does not know version %q; write `version: 1`", text)
		}
	},
	"mode": func(f *fileDraft, v document.Value) { f.Mode = readWord[Mode](v, modeNames) },
	"unmatched": func(f *fileDraft, v document.Value) {
		f.Unmatched = readWord[UnmatchedWrites](v, unmatchedNames)
	},
	"grace":         func(f *fileDraft, v document.Value) { f.Grace, _ = readDuration(v) },
	"deny_commands": (*fileDraft).readDenyCommands,
	"use":           (*fileDraft).readUse,
	"rules":         func(f *fileDraft, v document.Value) { readRules(&f.rules, v) },
}

func (f *fileDraft) read(top document.Value) {
	given := fileFields.Read(top, f, "version: 1")
	if given != nil && !given.Has("version") {
		top.Problem("the file has no version; start it with `version: 1`")
	}
	for _, rule := range f.rules {
		rule.lint(f)
	}
	f.rules = append(f.rules, f.presetRules()...)
	nameRules(f.rules)
	for i, draft := range f.rules {
		rule := draft.Rule
		rule.Index = i
		if !draft.given.Has("grace") {
			rule.Grace = f.Grace
		}
		f.Rules = append(f.Rules, &rule)
	}
	if f.checkTemplateBytes() {
		f.index = newRuleIndex(f.Rules)
		f.checkPrecedence()
	}
}

var commandName = regexp.MustCompile(`^[A-Z_][A-Z0-9_.-]*( [A-Z][A-Z0-9_-]*)?$`)

// shortList reads a list whose entries each cost much more than their text.
func shortList(v document.Value) []document.Value {
	const most = 1000
	items := v.Items()
	if len(items) > most {
		v.Problem("%s is over the limit of %d entries; shorten it", v.Name, most)
		return nil
	}
	return items
}

func (f *fileDraft) readDenyCommands(v document.Value) {
	for _, item := range shortList(v) {
		text, ok := item.Text("FLUSHALL")
		// ACL rules spell a subcommand "config|set".
		name := strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, "|", " ")), " "))
		switch {
		case !ok:
		case !commandName.MatchString(name):
			item.Problem("%q is not a command or a subcommand; write a list such as [FLUSHALL, CONFIG SET]", text)
		case !slices.Contains(f.DenyCommands, name):
			f.DenyCommands = append(f.DenyCommands, name)
			f.lintCommand(name, item.At)
		}
	}
}

// nameRules gives each rule without a name its first template, with its
// database where that alone tells two rules apart.
func nameRules(rules []*ruleDraft) {
	uses := map[string]int{}
	for _, rule := range rules {
		if rule.Name == "" && len(rule.Templates) > 0 {
			rule.Name = rule.Templates[0]
		}
		uses[rule.Name]++
	}
	first := map[string]*ruleDraft{}
	for _, rule := range rules {
		named := rule.isNamed()
		if !named && uses[rule.Name] > 1 && rule.DB != AnyDB {
			rule.Name += fmt.Sprintf(" (db %d)", rule.DB)
		}
		switch other := first[rule.Name]; {
		case other == nil || rule.Name == "":
			first[rule.Name] = rule
		case named:
			rule.given["name"].Problem("the rule on line %d is named %q too; give each rule its own name", other.whole.At.Line, rule.Name)
		case other.isNamed():
			other.given["name"].Problem("the rule on line %d is named %q too; give each rule its own name", rule.whole.At.Line, rule.Name)
		}
	}
}

// isNamed reports whether the file gives the rule a name.
func (r *ruleDraft) isNamed() bool { return r.use == nil && r.given.Has("name") }
