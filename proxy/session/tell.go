package session

import (
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// noteSent tells the observer what needs no reply to be known.
func (s *Session) noteSent(call *policy.Call, p *policy.Policy) {
	if call.Denied != "" {
		s.tellDenied(call, p, 0)
	}
	s.hub.batch.Unchecked[observe.QueueFull] += uint64(call.Unjudged)
	if call.Spec != nil && call.Spec.Flags&command.RunsScript != 0 {
		s.hub.batch.Unchecked[observe.Script]++
	}
}

func (s *Session) tellDenied(call *policy.Call, p *policy.Policy, refused policy.Kinds) {
	if s.proved {
		*s.hub.tell(nil) = observe.Event{
			Client: s.client, Policy: p, Command: call.Denied, DB: call.DB,
			Applied: refused == 0, Broken: policy.Denied, Refusable: policy.Denied, Refused: refused,
		}
	}
}

func (s *Session) tellRefusal(call *policy.Call, refusal policy.Refusal, p *policy.Policy) {
	if refusal.Command != "" {
		s.tellDenied(call, p, policy.Denied)
		return
	}
	for i := range call.Verdicts {
		v := &call.Verdicts[i]
		if v.Rule == refusal.Rule && v.Refusable.Has(refusal.Kind) {
			event := s.event(p, call.Spec, v, call.Words[v.Key])
			event.Broken, event.Suspect, event.Refused = refusal.Kind, 0, refusal.Kind
			return
		}
	}
}

// event starts an event with what is known of a verdict before its reply.
func (s *Session) event(p *policy.Policy, spec *command.Spec, v *policy.Verdict, key []byte) *observe.Event {
	if key == nil {
		key = []byte{}
	}
	e := s.hub.tell(key)
	e.Client, e.Policy, e.Rule, e.Command, e.DB = s.client, p, v.Rule, spec.Name, v.Database
	e.Op, e.Type, e.End, e.Fields, e.Keep, e.TTL = v.Op, v.Type, v.End, v.Fields, v.Keep, v.WriterTTL
	e.Clears, e.NeedsTTL = v.Op == command.Write && v.TTL == command.Clears, v.Expiry.If&(command.XX|command.GT) != 0
	e.Broken, e.Suspect, e.Limit, e.Refusable = v.Broken, v.Suspect, v.ValueTTL, v.Refusable
	return e
}

// tell gives the observer the write's events.
func (sl *slot) tell() {
	s, w := sl.s, &sl.write
	if w.told {
		return
	}
	w.told = true
	if last := &w.notes[len(w.notes)-1]; last.did&repair.Carried != 0 {
		s.hub.added.remember(s.hub.added.hash(w.db, w.key(w.source)), w.sentAt, last.Carry, 0, w.policy.Grace)
	}
	if w.failed {
		if w.taken != (addedTTL{}) && sl.frames <= 1 {
			s.hub.added.put(w.takenFrom, w.taken)
		}
		return
	}
	notes := w.current()
	for i := range notes {
		n := &notes[i]
		event := s.event(w.policy, w.spec, &n.Verdict, w.key(n.key))
		event.Applied, event.Late = w.applied(n), w.plan.Late
		if w.spec.Reply == command.Length && n.Op == command.Write {
			event.Size = max(w.number, 0)
			event.Broken |= n.BrokenBySize(event.Size)
		}
		switch {
		case n.did == repair.NoRoom:
			event.Broken, event.Suspect, event.Refused = n.Room.Kind, 0, n.Room.Kind
		case event.Applied:
			n.did |= w.plan.Inline
			if repair.TellsLength(w.spec, &n.Verdict) {
				n.settleTrim(event.Size, w.plan.Way)
			}
			if w.plan.Scripted() && n.Intent.AddTTL > 0 && n.did&(repair.AddedTTL|repair.Unexpired) == 0 {
				// The script met a TTL, so there is nothing to check after grace.
				event.Suspect &^= policy.MissingTTL
			}
			event.Repaired = n.did.Kinds()
			event.Broken |= event.Repaired & policy.TTLTooLong &^ event.Suspect
		default:
			event.Suspect = 0
		}
		if n.did&repair.AddedTTL != 0 {
			event.AddedTTL = n.Intent.AddTTL
		}
		sl.trackAdded(n, event.Applied)
	}
	if h := s.hub; h.toldSince == 0 || w.sentAt < h.toldSince {
		h.toldSince = w.sentAt
	}
}

// settleTrim goes by the length that a push answered, since LTRIM does not say whether it dropped anything.
func (n *note) settleTrim(length int64, way repair.Way) {
	switch {
	case n.Intent.TrimTo == 0 || length <= n.Intent.TrimTo:
		n.did &^= repair.Trimmed
	case way == repair.Wrapped && n.did&repair.Untrimmed == 0:
		n.did |= repair.Trimmed
	}
}

// trackAdded keeps the table of added TTLs true after a write.
func (sl *slot) trackAdded(n *note, applied bool) {
	w, added := &sl.write, &sl.s.hub.added
	if w.policy.Mode == policy.Audit {
		return
	}
	switch {
	case n.did&repair.AddedTTL != 0:
		var renewed time.Duration
		if n.Rule.Sliding {
			renewed = n.Rule.LongestAdded()
		}
		added.remember(added.hash(n.Database, w.key(n.key)), w.sentAt, n.Intent.AddTTL, renewed, n.Rule.Grace)
	case n.TTL == command.Clears && n.Intent.AddTTL > 0:
		// Either the write lost, or it named the key twice and the TTL is noted already.
	case applied && n.Rule != nil && n.ReplacesTTL() && added.any():
		added.forget(added.hash(n.Database, w.key(n.key)))
	}
}
