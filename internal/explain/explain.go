// Package explain tells what the proxy would do with one command, on the
// proxy's own engine and compiler.
package explain

import (
	"fmt"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// Explanation is the rule, the verdict and the commands that Redis would get.
type Explanation struct {
	Command []string `json:"command"`
	Mode    string   `json:"mode"`
	// Verdict is pass, report, repair, refuse or unchecked.
	Verdict string `json:"verdict"`
	Keys    []Key  `json:"keys"`
	// Reply is keybound's own answer to a command that it refuses.
	Reply string `json:"reply,omitempty"`
	// Sent is what Redis gets at once; After, what it gets once the write has applied.
	Sent  [][]string `json:"sent"`
	After [][]string `json:"after,omitempty"`
	Note  string     `json:"note,omitempty"`
}

// Key is the verdict on one key.
type Key struct {
	Key string `json:"key"`
	// Rule is empty for an unmatched key.
	Rule     string    `json:"rule"`
	Mode     string    `json:"mode"`
	Findings []Finding `json:"findings"`
	Repairs  []string  `json:"repairs"`
}

// Finding is one that the command raises, or may.
type Finding struct {
	Kind     string          `json:"kind"`
	Severity policy.Severity `json:"severity"`
	// Certain is false if it depends on the key, or on what the application does within grace.
	Certain bool   `json:"certain"`
	Fix     string `json:"fix"`
}

var notes = map[observe.Lateness]string{
	observe.BlockingMove: "a blocking command cannot run in a script, so the repair follows its reply",
	observe.AfterScript:  "a script's declared keys are repaired once it has succeeded; scan finds the others",
	observe.Unwrappable:  "neither a script nor a transaction can hold this write, so the repair follows its reply",
	observe.Deferred:     "the repair is deferred: it is made after grace, unless the application has made it",
}

// Command explains one command in a database, for a user with every right.
func Command(p *policy.Policy, db int, args []string) Explanation {
	raw := resp.Encode(args...)
	words := resp.Decode(raw)[0].Words
	unit := policy.Unit{Calls: []policy.Call{{Spec: command.Lookup(words), Words: words, DB: db}}}
	p.Decide(&unit, time.Now())
	call := &unit.Calls[0]

	e := Explanation{Command: texts(words), Mode: p.Mode.String(), Verdict: "pass", Keys: []Key{}, Sent: [][]string{}}
	for i := range call.Verdicts {
		key := describe(call, &call.Verdicts[i])
		if e.Keys = append(e.Keys, key); len(key.Findings) > 0 {
			e.Verdict = "report"
		}
	}
	switch {
	case call.Refusal.Kind != 0:
		e.Verdict, e.Reply = "refuse", "-"+render.Text(call.Refusal.Error())
		return e
	case call.Denied != "":
		e.Verdict, e.Note = "report", "denied: deny_commands names "+call.Denied+", so enforce mode would refuse it"
	case call.Spec == nil:
		e.Verdict, e.Note = "unchecked", "keybound does not know this command, and passes it on"
	case call.Spec.Flags&command.Writes != 0 && len(call.Verdicts) == 0 && !call.Spec.Accepts(len(words)):
		e.Note = "Redis will refuse this number of arguments"
	}
	e.compile(call)
	return e
}

func (e *Explanation) compile(call *policy.Call) {
	var compiler repair.Compiler
	at := repair.Situation{Rights: repair.AllRights, Now: time.Now()}
	plan := repair.Choose(call, &at)
	if plan.Way != repair.Native || plan.Inline != 0 {
		e.Verdict = "repair"
	}
	if note, ok := notes[plan.Late]; ok {
		e.Note = note
	}
	if plan.Way == repair.Wrapped {
		e.Sent = commands(compiler.AppendWrapped(nil, call, plan, &at))
		return
	}
	var repairs []byte
	for i := range call.Verdicts {
		v := &call.Verdicts[i]
		for _, step := range compiler.Steps(call.Spec, call.Words[v.Key], v, plan) {
			repairs = append(repairs, step.Command...)
		}
	}
	e.Sent, e.After = commands(plan.AppendWrite(nil, call)), commands(repairs)
	if plan.Way == repair.Guarded {
		e.Sent, e.After = append(append([][]string{{"MULTI"}, e.Sent[0]}, e.After...), []string{"EXEC"}), nil
	}
}

func describe(call *policy.Call, v *policy.Verdict) Key {
	key := Key{Key: render.Text(string(call.Words[v.Key])), Mode: v.Mode.String(), Findings: []Finding{}, Repairs: repairs(v)}
	kinds := v.Broken
	if v.Rule != nil {
		key.Rule, kinds = render.Text(v.Rule.Name), kinds|v.Suspect
	}
	for kind := range kinds.Each() {
		key.Findings = append(key.Findings, Finding{
			Kind: kind.String(), Severity: kind.Severity(v.Rule), Certain: v.Broken.Has(kind), Fix: policy.Advice(kind, v.Rule, v.WriterTTL),
		})
	}
	return key
}

func repairs(v *policy.Verdict) []string {
	list := []string{}
	add := func(wanted bool, text string) {
		if wanted {
			list = append(list, text)
		}
	}
	add(v.Intent.AddTTL > 0, "add a TTL of "+policy.FormatDuration(v.Intent.AddTTL)+" if the key has none")
	add(v.Intent.RenewTTL > 0, "renew a shorter TTL to "+policy.FormatDuration(v.Intent.RenewTTL))
	add(v.Intent.LimitTTL > 0, "lower a longer TTL to "+policy.FormatDuration(v.Intent.LimitTTL))
	add(v.LimitByValue, "lower the TTL if the value falls under on_value")
	add(v.Intent.TrimTo > 0, fmt.Sprintf("keep the newest %d elements", v.Intent.TrimTo))
	add(v.Room.Kind != 0, fmt.Sprintf("refuse the write if the key would grow past %d", v.Room.Limit))
	add(v.DeleteIfEmptied, "delete the key if these are its last fields")
	return list
}

func commands(raw []byte) (list [][]string) {
	for _, command := range resp.Decode(raw) {
		list = append(list, texts(command.Words))
	}
	return list
}

func texts(words [][]byte) []string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = render.Text(string(word))
	}
	return list
}
