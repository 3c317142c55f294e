package learn

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// Result is a drafted policy.
type Result struct {
	// Text is the policy file.
	Text []byte
	// Questions counts the rules that ask their owner something.
	Rules, Presets, Questions int
}

// Policy drafts the policy for all that has been added.
func (d *Draft) Policy() (*Result, error) {
	plan, err := d.plan()
	if err != nil {
		return nil, err
	}
	result := &Result{Rules: len(plan.rules), Presets: len(plan.presets)}
	var out file
	out.comment("", "Drafted by keybound learn from "+d.sources()+".")
	out.comment("", "Each TTL and cap here is the application's own. Answer each TODO, then raise the mode.")
	for _, gap := range d.gaps {
		out.comment("", "Incomplete: "+gap+".")
	}
	out.WriteString("version: 1\nmode: audit\n")
	if !plan.shapeless.empty() {
		out.comment("", "Some keys share no fixed text, so no rule covers them. "+strings.Join(plan.shapeless.seen(), " "))
	}
	out.WriteString("unmatched: report\n")
	if len(plan.presets) > 0 {
		out.WriteString("\nuse:\n")
	}
	for _, preset := range plan.presets {
		fmt.Fprintf(&out, "  - %s # %s\n", preset.Name, preset.Library)
	}
	if len(plan.rules) > 0 {
		out.WriteString("\nrules:")
	}
	for _, r := range plan.rules {
		b := r.bounds()
		if r.contested != "" && !b.audit {
			b.audit = true
			b.questions = append(b.questions, "This may also match keys of "+r.contested+". Narrow it, as in <id:int>; then remove `mode: audit`.")
		}
		result.Questions += min(1, len(b.questions))
		if err := out.rule(r, b); err != nil {
			return nil, err
		}
	}
	result.Text = out.Bytes()
	if _, err := policy.Parse("draft", result.Text); err != nil {
		return nil, fmt.Errorf("the draft is no valid policy: %w", err)
	}
	return result, nil
}

func (d *Draft) sources() string {
	keys := render.Counted(d.keys, "stored key")
	if d.traffic == nil {
		return keys
	}
	span := max(time.Second, d.traffic.At.Sub(d.traffic.Since).Round(time.Second))
	traffic := render.Counted(d.traffic.Commands, "command") + " over " + policy.FormatDuration(span)
	if d.keys == 0 {
		return traffic
	}
	return keys + " and " + traffic
}

type file struct{ bytes.Buffer }

const commentWidth = 100

// comment writes text that can hold anything as comment lines.
func (f *file) comment(indent, text string) {
	line := indent + "#"
	for word := range strings.SplitSeq(render.Text(text), " ") {
		if len(line)+len(word) >= commentWidth && len(line) > len(indent)+1 {
			f.WriteString(line + "\n")
			line = indent + "#  "
		}
		line += " " + word
	}
	f.WriteString(line + "\n")
}

// fields are a rule's, in the order of the file.
type fields struct {
	Key      yaml.Node `yaml:"key"`
	Type     string    `yaml:"type,omitempty"`
	TTL      string    `yaml:"ttl"`
	Cap      int64     `yaml:"cap,omitempty"`
	Overflow string    `yaml:"overflow,omitempty"`
	Mode     string    `yaml:"mode,omitempty"`
}

func (f *file) rule(r *rule, b bounds) error {
	f.WriteString("\n")
	for _, line := range r.seen() {
		f.comment("  ", line)
	}
	for _, question := range b.questions {
		f.comment("  ", "TODO(owner): "+question)
	}
	rule := fields{Key: yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}, Type: b.keyType, TTL: "required", Cap: b.cap}
	for _, t := range r.templates {
		key := &yaml.Node{}
		key.SetString(t.Text)
		rule.Key.Content = append(rule.Key.Content, key)
	}
	if len(r.templates) == 1 {
		rule.Key = *rule.Key.Content[0]
	}
	if b.ttl > 0 {
		rule.TTL = policy.FormatDuration(b.ttl)
	}
	if b.cap > 0 {
		rule.Overflow = "report"
	}
	if b.audit {
		rule.Mode = policy.Audit.String()
	}
	text, err := yaml.Marshal([]fields{rule})
	for line := range bytes.Lines(text) {
		f.WriteString("  ")
		f.Write(line)
	}
	return err
}

// commonest lists the few names with the highest counts.
func commonest(counts audit.Counts, withCounts bool) string {
	const most = 6
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	if withCounts {
		for i, name := range names {
			names[i] = render.Number(counts[name]) + " " + name
		}
	}
	if len(names) > most {
		names = append(names[:most], render.Counted(len(names)-most, "other"))
	}
	return joined(names)
}

func joined[T string | int](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, ", ")
}
