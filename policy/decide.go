package policy

import (
	"strings"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy/template"
)

// maxJudged bounds the keys of one unit that are judged only for the record: in
// audit mode, or because they are deleted.
const maxJudged = 10_000

// maxWritten bounds the keys of one unit's writes to many keys in the other modes,
// where each takes about 3 KiB until it has been answered.
const maxWritten = 250_000

// Unit is the commands that are decided together: one command, a run of a
// pipeline, or a transaction. It can be reused, and then allocates nothing.
type Unit struct {
	Calls []Call
	// Transaction says that the calls run as one, between MULTI and EXEC.
	Transaction bool

	verdicts []Verdict
	effects  []command.Effect
	lookups  []template.Lookup
	// warmed keeps the compiler from dropping what warm reads.
	warmed int64
	later  map[uint64]followUp
}

// Decide fills in the verdicts and the refusal of each call. now judges absolute expiries.
func (p *Policy) Decide(u *Unit, now time.Time) {
	p.listEffects(u)
	p.index.set.MatchAll(u.lookups)
	u.warmed = p.index.warm(u.lookups)
	followUps, lookups := false, u.lookups
	for i := range u.Calls {
		call := &u.Calls[i]
		for j := range call.Verdicts {
			v := &call.Verdicts[j]
			v.Rule, lookups = p.index.rule(lookups[0].Entry), lookups[1:]
			p.judge(call, v, now)
			followUps = followUps || (len(u.Calls) > 1 && v.followsUp())
		}
		p.refuse(call)
	}
	if followUps {
		p.creditFollowUps(u)
	}
}

// listEffects gives each effect that is to be judged a blank verdict, and a lookup of its key.
func (p *Policy) listEffects(u *Unit) {
	u.verdicts, u.lookups = u.verdicts[:0], u.lookups[:0]
	judged := 0
	for i := range u.Calls {
		call := &u.Calls[i]
		call.Denied, call.Verdicts, call.Unjudged, call.tooWide = p.Denies(call.Words), nil, 0, false
		if call.Spec == nil || call.Spec.Flags&command.Writes == 0 || !call.Spec.Accepts(len(call.Words)) {
			continue
		}
		u.effects = call.Spec.Effects(u.effects[:0], call.Words)
		if judged += len(u.effects); judged > maxJudged && (p.Mode == Audit || (len(u.effects) > 2 && u.effects[0].Op == command.Delete)) {
			call.Unjudged = min(judged-maxJudged, len(u.effects))
		} else if len(u.effects) > 2 && judged > maxWritten+2*len(u.Calls) {
			call.Unjudged, call.tooWide = len(u.effects), true
		}
		u.effects = u.effects[:len(u.effects)-call.Unjudged]
		if len(u.effects) > cap(u.verdicts)-len(u.verdicts) {
			// Earlier calls keep the array that they point into, so nothing is copied.
			u.verdicts = make([]Verdict, 0, max(len(u.effects), min(2*cap(u.verdicts), 1024)))
		}
		first := len(u.verdicts)
		for e := range u.effects {
			u.verdicts = append(u.verdicts, Verdict{})
			v := &u.verdicts[len(u.verdicts)-1]
			if v.Effect, v.Database = u.effects[e], call.DB; v.DB != 0 {
				db, _ := resp.ParseInt(call.Words[v.DB])
				v.Database = int(db)
			}
			u.lookups = append(u.lookups, template.Lookup{DB: v.Database, Key: call.Words[v.Key]})
		}
		call.Verdicts = u.verdicts[first:len(u.verdicts):len(u.verdicts)]
	}
}

// Denies returns the entry of deny_commands that names the command, or "".
func (p *Policy) Denies(words [][]byte) string {
	for _, entry := range p.DenyCommands {
		first := words[0]
		if len(entry) < len(first) || !strings.EqualFold(entry[:len(first)], string(first)) {
			continue
		}
		rest := entry[len(first):]
		if rest == "" || (rest[0] == ' ' && len(words) > 1 && len(words[1]) == len(rest)-1 && strings.EqualFold(rest[1:], string(words[1]))) {
			return entry
		}
	}
	return ""
}

func (p *Policy) judge(call *Call, v *Verdict, now time.Time) {
	if v.Expiry.Word != 0 {
		if v.WriterTTL = v.Expiry.TTL(now); v.WriterTTL <= 0 {
			v.WriterTTL = -1
		}
	}
	v.Mode = p.ModeOf(v.Rule)
	if v.Rule == nil {
		p.judgeUnmatched(v)
		return
	}
	v.Rule.judge(call, v)
	v.Refusable &^= v.Rule.Ignore
	if v.Mode < Enforce || v.Rule.Ignore.Has(v.Room.Kind) {
		v.Room = Room{}
	}
	if v.Mode == Audit {
		v.Intent, v.LimitByValue, v.DeleteIfEmptied = Intent{}, false, false
	}
}

func (p *Policy) judgeUnmatched(v *Verdict) {
	if v.Op != command.Write || p.Unmatched == AllowUnmatched {
		return
	}
	v.Broken = Unmatched
	if v.TTL != command.Sets && !v.Fields {
		v.Suspect = MissingTTL
	}
	if p.Unmatched == RejectUnmatched {
		v.Refusable = Unmatched
	}
}

// refuse finds the call's first reason for a refusal. A write to several keys is refused whole.
func (p *Policy) refuse(call *Call) {
	call.Refusal = Refusal{}
	if p.Mode < Enforce {
		return
	}
	if call.Denied != "" {
		call.Refusal = Refusal{Kind: Denied, Command: call.Denied}
		return
	}
	if call.tooWide {
		call.Refusal = Refusal{Kind: ValueTooBig, tooWide: true}
	}
	for i := range call.Verdicts {
		v := &call.Verdicts[i]
		// A want of room shows only on the server.
		kind := (v.Refusable & (v.Broken | MissingTTL)).First()
		if v.Mode == Enforce && kind != 0 && (call.Refusal.Kind == 0 || kind < call.Refusal.Kind) {
			call.Refusal = Refusal{Kind: kind, Rule: v.Rule, TTL: v.WriterTTL}
		}
	}
}
