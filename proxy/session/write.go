package session

import (
	"slices"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/wire"
)

// write is what a slot keeps of a command that has verdicts.
type write struct {
	policy *policy.Policy
	spec   *command.Spec
	plan   repair.Plan
	notes  []note
	keys   []byte
	db     int
	sentAt time.Duration
	// source is the key whose TTL the command reads, and lifted what keybound had added to it.
	source keySpan
	lifted time.Duration
	// taken is what the table of added TTLs gets back if the command fails.
	taken     addedTTL
	takenFrom uint64
	// plain is a write that is sent with a script, as its client sent it.
	plain wire.Copy

	series
	writeReply
}

// note is one verdict on its way to becoming an event.
type note struct {
	policy.Verdict
	key keySpan
	did repair.Did
}

type keySpan struct{ start, end int }

func (w *write) keep(key []byte) keySpan {
	w.keys = append(w.keys, key...)
	return keySpan{len(w.keys) - len(key), len(w.keys)}
}

func (w *write) key(span keySpan) []byte { return w.keys[span.start:span.end] }

// write sends a call that has verdicts, with its repair. It returns false if the call must wait.
func (s *Session) write(call *policy.Call, raw []byte) bool {
	at := repair.Situation{Watching: s.watch != nil}
	plan, ready := s.plan(call, &at, s.hub.policy)
	if !ready {
		return !s.proved && s.challenge()
	}
	if plan.Way > repair.Wrapped && plan.Late != observe.NoRights {
		if refusal, known := s.checkRoom([]policy.Call{*call}, plan.Late != observe.BlockingMove); !known {
			return false
		} else if refusal.Kind != 0 {
			s.refuse(call, refusal)
			return true
		}
	}
	if plan.Way == repair.Native && len(call.Verdicts) == 1 && call.ReadsTTL() == 0 && s.cluster == nil {
		return s.sendInSeries(call, raw, plan, &at)
	}
	link, place := s.linkFor(call, mayRideShared(call, raw))
	if link == nil {
		return false
	}
	if plan.Way == repair.Guarded {
		s.sendGuarded(link, place, call, raw, plan)
		return true
	}
	if plan.Way == repair.Behind && at.Added != (repair.Window{}) {
		s.liftPlainly(link, place, call)
	}
	sl := s.oweFor(call, writing, link)
	sl.at = place
	sl.prepare(call, raw, plan, &at, s.hub.policy)
	if s.cluster == nil && !s.pinned && !s.subscribed && repair.MayBundle(call, plan, &at) {
		sl.link = link
		s.hub.bundler.add(sl, call, plan, &at)
		return true
	}
	sl.send(link, s.hub.compile(call, raw, plan, &at))
	if plan.Late == observe.AfterScript {
		sl.lookBehind()
	}
	return true
}

// plan chooses how a call is sent. It is not ready until the client's rights are
// known, and the writes that the call depends on have answered.
func (s *Session) plan(call *policy.Call, at *repair.Situation, p *policy.Policy) (plan repair.Plan, ready bool) {
	if p.Mode == policy.Audit {
		return plan, true
	}
	h := s.hub
	at.Now, at.Rights, at.Pinned = h.wallTime(), repair.AllRights, s.pinned
	if word := call.ReadsTTL(); word != 0 {
		if s.adding&addingBit(s.hub.added.hash(call.DB, call.Words[word])) != 0 {
			return plan, false
		}
		at.Added = s.addedTo(call)
	}
	plan = repair.Choose(call, at)
	if plan.Way == repair.Native && plan.Inline == 0 {
		return plan, true
	}
	if !s.proved {
		return plan, false
	}
	if plan.NeedsRights() {
		if at.Rights, ready = s.rightsFor(call); !ready {
			return plan, false
		}
		if at.Rights&repair.AllRights != repair.AllRights {
			plan = repair.Choose(call, at)
		}
	}
	return plan, true
}

// addingBit is a key's mark in Session.adding.
func addingBit(hash uint64) uint64 { return 1 << (hash % 64) }

// addedTo is the TTL that keybound has just added to the key whose TTL the call reads.
func (s *Session) addedTo(call *policy.Call) repair.Window {
	return s.hub.added.window(s.hub.added.hash(call.DB, call.Words[call.ReadsTTL()]), s.hub.now)
}

// compile returns the command that Redis gets for the call. It is valid until the next is compiled.
func (h *Hub) compile(call *policy.Call, raw []byte, plan repair.Plan, at *repair.Situation) []byte {
	switch {
	case plan.Way == repair.Wrapped:
		h.compiled = h.compiler.AppendWrapped(h.compiled[:0], call, plan, at)
	case plan.Inline != 0:
		h.compiled = plan.AppendWrite(h.compiled[:0], call)
	default:
		return raw
	}
	return h.compiled
}

// prepare keeps what the reply will need; the call itself lies in input that will be gone.
func (sl *slot) prepare(call *policy.Call, raw []byte, plan repair.Plan, at *repair.Situation, p *policy.Policy) {
	s, w := sl.s, &sl.write
	w.policy, w.spec, w.plan, w.db, w.sentAt, w.lifted = p, call.Spec, plan, call.DB, s.hub.now, at.Added.Left
	w.notes = slices.Grow(w.notes, len(call.Verdicts))
	for i := range call.Verdicts {
		sl.addNote(call, &call.Verdicts[i])
	}
	switch {
	case plan.Way == repair.Behind:
		s.owing++
	case plan.Way == repair.Wrapped && sl.parent == nil && plan.Inline == 0:
		w.plain.Set(raw)
	}
}

// addNote keeps a verdict, for which the notes must have room.
func (sl *slot) addNote(call *policy.Call, v *policy.Verdict) {
	s, w, key := sl.s, &sl.write, call.Words[v.Key]
	w.notes = w.notes[:len(w.notes)+1]
	n := &w.notes[len(w.notes)-1]
	n.Verdict = *v
	n.key, n.did = w.keep(key), 0
	if word := v.ReadsTTL(); word != 0 && (w.lifted > 0 || v.Carry > 0) {
		w.source = w.keep(call.Words[word])
		s.adding |= addingBit(s.hub.added.hash(call.DB, call.Words[word]))
	}
	replaces := v.Rule != nil && v.ReplacesTTL() && s.hub.added.any()
	if v.Intent.AddTTL == 0 && !replaces {
		return
	}
	hash := s.hub.added.hash(v.Database, key)
	s.adding |= addingBit(hash)
	if replaces && v.SettlesTTL() {
		// What follows, in this transaction or on any connection, must meet the writer's own TTL.
		w.takenFrom, w.taken = hash, s.hub.added.forget(hash)
	}
}
