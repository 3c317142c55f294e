package policy

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	texttemplate "text/template"

	"github.com/keybound/keybound/policy/internal/document"
	"github.com/keybound/keybound/policy/template"
)

//go:embed presets/*.tmpl
var presetFiles embed.FS

// Preset is the built-in rules for one library's keys. None of them adds a TTL,
// trims or refuses.
type Preset struct {
	// Name is what "use" calls the preset.
	Name    string `json:"name"`
	Library string `json:"library"`
	// Prefix is the library's default, and Setting the option that changes it.
	Prefix  string `json:"prefix"`
	Setting string `json:"prefix_setting"`

	// joined says that the preset's templates put a colon after the prefix;
	// namespaced, that a colon follows it only if there is one.
	joined, namespaced bool
	// marks are the templates that Recognises looks for.
	marks []string
	// onCluster says what keeps the library's keys in one slot; empty if it
	// needs nothing.
	onCluster string

	loaded  func() *Policy
	markSet func() *template.Set
}

var presets = []*Preset{
	{
		Name: "asynq", Library: "asynq (Go)", Prefix: "asynq", joined: true,
		marks: []string{"asynq:{<queue...>}:<part...>", "asynq:<set:queues|servers|workers>"},
	},
	{
		Name: "bullmq", Library: "BullMQ (Node.js)", Prefix: "bull", Setting: "prefix", joined: true,
		marks:     []string{"bull:<queue>:<part:meta|id|events|wait|marker|delayed|stalled-check>"},
		onCluster: "give BullMQ and the preset a prefix such as {bull}, or name each queue as in {mail}",
	},
	{
		Name: "celery", Library: "Celery (Python)", Setting: "global_keyprefix",
		marks:     []string{"_kombu.binding.<exchange...>", "celery-<kind:task|taskset>-meta-<id...>", "unacked_index"},
		onCluster: "give Celery and the preset a prefix such as {celery}",
	},
	{
		Name: "connect-redis", Library: "connect-redis (Node.js)", Prefix: "sess:", Setting: "prefix",
		marks: []string{"sess:<sid>"},
	},
	{
		Name: "django-redis", Library: "django-redis (Python)", Setting: "KEY_PREFIX", joined: true,
		marks: []string{":<version:int>:<key...>"},
	},
	{
		Name: "rate-limiter-flexible", Library: "rate-limiter-flexible (Node.js)", Prefix: "rlflx", Setting: "keyPrefix", namespaced: true,
		marks: []string{"rlflx:<key...>"},
	},
	{
		Name: "rq", Library: "RQ (Python)", Prefix: "rq", joined: true,
		marks:     []string{"rq:<kind:job|queue|worker|results>:<name...>", "rq:<set:queues|workers>"},
		onCluster: "keep RQ on a Redis that is no cluster",
	},
	{
		Name: "sidekiq", Library: "Sidekiq (Ruby)", Setting: "namespace", namespaced: true,
		marks:     []string{"stat:<outcome:processed|failed>", "stat:<outcome:processed|failed>:<y:int>-<m:int>-<d:int>"},
		onCluster: "give Sidekiq and the preset a namespace such as {sidekiq}",
	},
}

func init() {
	for _, p := range presets {
		p.loaded = sync.OnceValue(func() *Policy { return builtIn(Parse(p.Name, []byte("version: 1\nuse: "+p.Name))) })
		p.markSet = sync.OnceValue(func() *template.Set {
			var entries []template.Entry
			for _, mark := range p.marks {
				entries = append(entries, template.Entry{Template: builtIn(template.Parse(mark)), DB: AnyDB})
			}
			return template.NewSet(entries)
		})
	}
}

// builtIn unwraps what is made from the binary's own text, which tests cover.
func builtIn[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Presets lists the presets by name.
func Presets() []*Preset { return slices.Clone(presets) }

// FindPreset returns the preset with this name, in any letter case.
func FindPreset(name string) (*Preset, error) {
	var names []string
	for _, p := range presets {
		if strings.EqualFold(p.Name, name) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("there is no preset %q; %s", name, document.Suggest(name, names))
}

// Recognises reports whether a key is distinctive of the library under its
// default prefix, and so shows that the library is in use. Not every key that
// the preset's rules match is: Celery's <queue> is any key without a colon, and
// anyone may have Sidekiq's queue:<queue> or retry.
func (p *Preset) Recognises(key []byte) bool { return p.markSet().Match(0, key) >= 0 }

// Policy is the policy that has this preset alone, with its default prefix.
func (p *Preset) Policy() *Policy { return p.loaded() }

// Source returns the preset as a policy file. The prefix is template text, as
// the library's Setting has it.
func (p *Preset) Source(prefix string) (string, error) {
	if p.joined || p.namespaced {
		prefix = strings.TrimSuffix(prefix, ":")
	}
	if p.namespaced && prefix != "" {
		prefix += ":"
	}
	// A last backslash must not escape what the preset puts behind it.
	if backslashes := len(prefix) - len(strings.TrimRight(prefix, `\`)); backslashes%2 == 1 {
		prefix += `\`
	}
	// The stand-in for the rest of a key leaves room for the preset's longest.
	if _, err := template.Parse(prefix + strings.Repeat(" ", 128)); err != nil {
		return "", fmt.Errorf("prefix: %w", err)
	}
	var out strings.Builder
	source := builtIn(texttemplate.ParseFS(presetFiles, "presets/"+p.Name+".tmpl"))
	err := source.Execute(&out, inSingleQuotes(prefix))
	return out.String(), err
}
