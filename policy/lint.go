package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy/internal/document"
	"github.com/keybound/keybound/policy/template"
)

// LintOptions says where a policy is to run.
type LintOptions struct {
	// Cluster warns of what Redis Cluster cannot serve.
	Cluster bool
}

// Lint warns of what is valid but may not be meant, in the order of the file.
func (p *Policy) Lint(options LintOptions) []Problem {
	warnings := newProblemList(p.file)
	warnings.problems = slices.Clone(p.notes)
	p.lintOverlaps(warnings)
	if options.Cluster {
		p.lintCluster(warnings)
	}
	return warnings.sorted()
}

// foreignWildcard is how other tools spell the variable part of a key.
var foreignWildcard = regexp.MustCompile(`\*|%[sdv]\b|\$\{\w+\}|\{\w*(id|Id|ID)\}`)

// lint warns of what one rule shows by itself.
func (r *ruleDraft) lint(f *fileDraft) {
	warn := func(field, format string, args ...any) {
		f.warnings.add(r.given[field].At, fmt.Sprintf(format, args...))
	}
	for _, key := range r.keys {
		if found := foreignWildcard.FindString(key.Text); found != "" {
			f.warnings.add(key.at, fmt.Sprintf(`%s in %s matches only those very characters; write <name> or <name...> for a part that varies, or \x%02x if %q is meant`,
				found, key.Text, found[0], found[:1]))
		}
		if strings.TrimSpace(key.Text) != key.Text || strings.ContainsAny(key.Text, "\u00a0\u200b\ufeff") {
			f.warnings.add(key.at, fmt.Sprintf(`%+q has a space that is easy to miss; remove it, or write its bytes as in \x20`, key.Text))
		}
		if strings.Contains(key.Text, ", ") {
			f.warnings.add(key.at, fmt.Sprintf("%q is one template, comma and all; put several in a list, as in [a:<id>, b:<id>]", key.Text))
		}
	}
	if r.Cap != 0 && r.Overflow == TrimOverflow {
		switch r.Type {
		case "":
			warn("overflow", "with no type, trim drops the oldest elements of any list, zset or stream that matches, and hashes and sets are only reported; add `type:` to say which is meant")
		case "zset":
			warn("overflow", "past %d members, trim drops those with the lowest scores, which in a schedule are the jobs due first; write `overflow: reject` or `overflow: report` if it holds work", r.Cap)
		case "stream":
			warn("overflow", "past %d entries, trim drops the oldest, even those that a consumer group has not read or acknowledged; use `retention: {keep_newest: %[1]d}`, which spares them, if it holds work", r.Cap)
		}
	}
	if r.Type != "" && command.ParseType(r.Type) == command.AnyType {
		warn("type", "keybound knows no command that writes the type %q, so each write that it knows is wrong-type; compare it with what TYPE answers", r.Type)
	}
	if r.given.Has("mode") && r.MaxMode == Enforce && f.Mode != Enforce {
		warn("mode", "a rule's mode can only lower the file's, which is %s; set the file to enforce, and the other rules to `mode: %[1]s`", f.Mode)
	}
	if r.Retention != nil && (r.Lifetime == Required || r.MaxMode == Audit) {
		warn("retention", "retention prunes nothing here, since sweep leaves alone a rule with `ttl: required` or its own `mode: audit`; change that when the keys are to be pruned")
	}
	if r.Retention != nil && r.Lifetime == Added && r.TTL <= r.Retention.ConsumerWindow {
		warn("ttl", "the whole key expires after %s, within consumer_window (%s); raise ttl, or write `ttl: none`",
			FormatDuration(r.TTL), FormatDuration(r.Retention.ConsumerWindow))
	}
}

// lintCommand warns of a denial that may deny nothing. It is no error, since a
// module or a newer server may have the command.
func (f *fileDraft) lintCommand(name string, at document.Place) {
	if command.Named(name) != nil {
		return
	}
	var known []string
	for _, spec := range command.All() {
		known = append(known, spec.Name)
	}
	fix := "check its spelling, and put a comma between two commands"
	if near := document.Nearest(name, known); near != "" {
		fix = fmt.Sprintf("did you mean %q?", near)
	}
	f.warnings.add(at, fmt.Sprintf("keybound knows no command %s; %s", name, fix))
}

// lintOverlaps warns once for each template that loses some of its keys to a
// rule that treats them differently.
func (p *Policy) lintOverlaps(warnings *problemList) {
	x := p.index
	told := map[[2]document.Place]bool{}
	complete := x.set.Overlaps(func(o template.Overlap) {
		earlier, later := x.rules[o.Earlier], x.rules[o.Later]
		about := [2]document.Place{x.keys[o.Later].at}
		if later.use != nil {
			// A preset orders its own rules, and its open templates are meant to come last.
			if earlier.use == later.use || x.keys[o.Later].StartsOpen() && !x.keys[o.Earlier].StartsOpen() {
				return
			}
			// Each rule that takes a library's keys may lose its jobs, so each is named.
			about[1] = x.keys[o.Earlier].at
		}
		if told[about] || p.shadowed[o.Earlier] || p.shadowed[o.Later] && later.use == nil {
			return
		}
		fields := earlier.differences(later)
		if len(fields) == 0 {
			return
		}
		told[about] = true
		warnings.add(x.keys[o.Later].at, fmt.Sprintf(`a key such as "%s" matches %s but goes to %s first, which differs in %s; narrow one of the two, unless that is meant`,
			render.Text(string(o.Key())), x.describe([]int{o.Later}), x.describe([]int{o.Earlier}), strings.Join(fields, ", ")))
	})
	if !complete {
		warnings.add(document.Place{Line: 1, Column: 1}, "the templates overlap in too many ways to compare them all; start more of them with literal text")
	}
}

// differences names the fields by which two rules treat a key differently.
func (r *Rule) differences(other *Rule) (fields []string) {
	compare := func(field string, same bool) {
		if !same {
			fields = append(fields, field)
		}
	}
	compare("deny", r.Deny == other.Deny)
	compare("mode", r.MaxMode == other.MaxMode)
	compare("type", r.Type == other.Type)
	compare("ttl", r.Lifetime == other.Lifetime && r.TTL == other.TTL)
	compare("jitter", r.Jitter == other.Jitter)
	compare("sliding", r.Sliding == other.Sliding)
	compare("min_ttl", r.MinTTL == other.MinTTL)
	compare("max_ttl", r.MaxTTL == other.MaxTTL)
	compare("clamp", r.Clamp == other.Clamp)
	compare("on_value", slices.EqualFunc(r.OnValue, other.OnValue, func(a, b OnValue) bool {
		return a.TTL == b.TTL && slices.Equal(a.Contains, b.Contains)
	}))
	compare("cap", r.Cap == other.Cap)
	compare("overflow", r.Overflow == other.Overflow)
	compare("newest", r.Newest == other.Newest)
	compare("delete_when_empty", r.DeleteWhenEmpty == other.DeleteWhenEmpty)
	compare("max_value_bytes", r.MaxValueBytes == other.MaxValueBytes)
	compare("max_keys", r.MaxKeys == other.MaxKeys)
	compare("repair", r.Deferred == other.Deferred)
	compare("grace", r.Grace == other.Grace)
	compare("ignore", r.Ignore == other.Ignore)
	compare("retention", r.Retention.settings() == other.Retention.settings())
	return fields
}

// settings is the retention in a form that == compares.
func (r *Retention) settings() (plain Retention) {
	if r != nil {
		plain = *r
		plain.keepWhile = nil
	}
	return plain
}
