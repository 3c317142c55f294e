package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy/internal/document"
)

// presetUse is an entry of the file's "use".
type presetUse struct {
	preset *Preset
	prefix string
	db     int
	entry  document.Value
}

var useFields = document.Fields[presetUse]{
	"preset": (*presetUse).readPreset,
	"prefix": func(u *presetUse, v document.Value) {
		if !v.IsEmpty() {
			u.prefix, _ = v.Text("myapp")
		}
	},
	"db": func(u *presetUse, v document.Value) { u.db = int(v.Number(0)) },
}

func (u *presetUse) readPreset(v document.Value) {
	if name, ok := v.Text("bullmq"); ok {
		var err error
		if u.preset, err = FindPreset(name); err != nil {
			v.Problem("%v", err)
		}
	}
}

func (f *fileDraft) readUse(v document.Value) {
	for _, item := range shortList(v) {
		use := &presetUse{db: AnyDB, entry: item}
		var given document.Given
		if !item.IsMap() {
			use.readPreset(item)
		} else if given = useFields.Read(item, use, "{preset: celery, db: 1}"); !given.Has("preset") {
			item.Problem("the entry names no preset; write it as in {preset: celery, db: 1}")
		}
		if use.preset == nil {
			continue
		}
		if !given.Has("prefix") {
			use.prefix = use.preset.Prefix
		}
		f.uses = append(f.uses, use)
	}
}

// presetRules reads the rules of each use. Those that start with a placeholder
// go last, so that Celery's <queue> does not take Sidekiq's retry.
func (f *fileDraft) presetRules() (rules []*ruleDraft) {
	for _, use := range f.uses {
		rules = append(rules, use.rules()...)
	}
	open := func(r *ruleDraft) int {
		if r.keys[0].StartsOpen() {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(rules, func(a, b *ruleDraft) int { return cmp.Compare(open(a), open(b)) })
	return rules
}

func (u *presetUse) rules() (rules []*ruleDraft) {
	source, err := u.preset.Source(u.prefix)
	if err != nil {
		u.entry.Problem("%v", err)
		return nil
	}
	top, ok := document.Open([]byte(source), func(_ document.Place, text string) { u.entry.Problem("%s", text) })
	if !ok {
		return nil
	}
	document.Fields[[]*ruleDraft]{"version": func(*[]*ruleDraft, document.Value) {}, "rules": readRules}.Read(top, &rules, "")
	for _, rule := range rules {
		rule.use, rule.whole, rule.DB, rule.Owner = u, u.entry, u.db, u.preset.Name
		if u.prefix != u.preset.Prefix {
			rule.Name += fmt.Sprintf(" (prefix %q)", u.prefix)
		}
		for i := range rule.keys {
			rule.keys[i].at = u.entry.At
		}
	}
	return slices.DeleteFunc(rules, func(r *ruleDraft) bool { return len(r.keys) == 0 })
}

// inSingleQuotes makes template text fit between YAML's single quotes.
func inSingleQuotes(text string) string { return strings.ReplaceAll(render.Text(text), "'", "''") }
