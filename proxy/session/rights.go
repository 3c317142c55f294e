package session

import (
	"bytes"
	"strconv"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

const (
	// rightsLast is how long an ACL change that did not pass through keybound can go unnoticed.
	rightsLast = 5 * time.Second
	maxRights  = 1 << 16
)

// rightsCache remembers what each user may do towards a repair.
type rightsCache struct {
	known      map[rightsKey]knownRights
	aclChanges uint64
}

type rightsKey struct {
	user string
	spec *command.Spec
	// The rights hold for any key, or for those of a rule, or for the keys with this hash.
	any  bool
	rule *policy.Rule
	keys uint64
}

type knownRights struct {
	rights repair.Rights
	until  time.Duration
}

func (c *rightsCache) forget() { c.known = nil }

// rightsFor returns the user's rights for the call. If they are not known it asks, and the call must wait.
func (s *Session) rightsFor(call *policy.Call) (rights repair.Rights, known bool) {
	h := s.hub
	if s.debugging {
		return 0, true
	}
	if changes := h.aclChanges.Load(); changes != h.rights.aclChanges || len(h.rights.known) > maxRights {
		h.rights = rightsCache{aclChanges: changes}
	}
	last := &call.Verdicts[len(call.Verdicts)-1]
	anyKey := rightsKey{user: s.login.User, spec: call.Spec, any: true}
	thisRule := rightsKey{user: s.login.User, spec: call.Spec, rule: last.Rule}
	if entry := h.rights.known[anyKey]; h.now < entry.until {
		return entry.rights, true
	}
	theseKeys := rightsKey{user: s.login.User, spec: call.Spec, keys: 1}
	for _, key := range h.keysOf(call.Spec, call.Words) {
		theseKeys.keys += policy.KeyHash(0, call.Words[key])
	}
	for _, key := range [...]rightsKey{thisRule, theseKeys} {
		if entry := h.rights.known[key]; h.now < entry.until {
			return entry.rights, true
		}
	}
	if !s.idle() {
		return 0, false
	}
	link, at := s.ownLinkFor(call.Words[last.Key])
	sl := s.ask(func(reply resp.Reply) {
		rights, lasting := repair.ReadProbe(reply)
		key, entry := thisRule, knownRights{rights, h.now + rightsLast}
		switch {
		case rights&repair.OnAnyKey != 0 && rights.Suffice(anyKey.spec):
			key = anyKey
		case reply.Is("-NOPERM") && !bytes.Contains(reply, []byte("'eval'")):
			// One key that is out of bounds says nothing of the rule's others.
			key = theseKeys
		}
		if !lasting {
			entry.until = h.now + TickEvery
		}
		if h.rights.known == nil {
			h.rights.known = map[rightsKey]knownRights{}
		}
		h.rights.known[key] = entry
	})
	sl.at = at
	sl.send(link, h.compiler.AppendProbe(nil, call))
	return 0, false
}

// selected is the database after a queued call. A SELECT that fails changes none,
// and must not lead the policy astray, so keybound tries it first; the call must then wait.
func (s *Session) selected(call *policy.Call, db int, p *policy.Policy) (next int, known bool) {
	if role(call) != command.Select {
		return db, true
	}
	number, ok := resp.ParseInt(call.Words[1])
	if !ok || number < 0 {
		return db, true
	}
	switch exists, tried := s.databases[number]; {
	case exists, number == 0, p.Mode == policy.Audit:
		return int(number), true
	case tried:
		return db, true
	case !s.idle():
		return db, false
	}
	link, _ := s.ownLinkFor(nil)
	s.ask(func(reply resp.Reply) {
		if s.databases == nil {
			s.databases = map[int64]bool{}
		}
		s.databases[number] = !reply.Failed()
		s.deaf = s.deaf || len(s.databases) > maxRights
	}).send(link, resp.AppendCommand(nil, call.Words))
	s.ask(func(reply resp.Reply) {
		s.deaf = s.deaf || (reply.Failed() && s.databases[number])
	}).send(link, resp.Encode("SELECT", strconv.Itoa(s.login.DB)))
	return db, false
}

var ping = resp.Encode("PING")

// prove notes that Redis has let the client in.
func (s *Session) prove() { s.proved, s.parser.Untrusted, s.noAuth = true, false, nil }

// unauthenticated reports whether Redis has just said that the client must
// authenticate. If not it asks, and the caller must wait and try again.
func (s *Session) unauthenticated() bool {
	if s.noAuth != nil {
		return true
	}
	if s.idle() {
		link, at := s.ownLinkFor(nil)
		var sl *slot
		sl = s.ask(func(reply resp.Reply) {
			// Redis checks for a password before anything else that could fail a PING.
			if reply.Is("-NOAUTH") || !sl.link.Ready() {
				s.noAuth = bytes.Clone(reply)
			} else {
				s.prove()
			}
		})
		sl.at = at
		sl.send(link, ping)
	}
	return false
}

// challenge deals with a command that keybound would refuse or alter, from a
// client that is not known to be let in. Such a client learns nothing of the
// policy, and raises no finding. It returns false if the command must wait.
func (s *Session) challenge() bool {
	if !s.unauthenticated() {
		return false
	}
	s.answer(s.noAuth)
	s.noAuth = nil
	return true
}
