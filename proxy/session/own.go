package session

import (
	"slices"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/upstream"
)

// ownLink is a connection that one client has to itself. Before one Redis it is
// the client's very connection as Redis sees it, and the two close together.
type ownLink struct {
	*upstream.Link
	s *Session
	// scratch marks the link that rehearses a transaction while a WATCH is open.
	scratch bool
	subscriptions
	monitoring bool
}

// ownLink returns the client's connection to a server, dialling it if need be.
func (s *Session) ownLink(addr string) *ownLink {
	for _, o := range s.own {
		if o.Port.Addr == addr && !o.scratch {
			return o
		}
	}
	if s.cluster == nil {
		return s.open(addr, nil)
	}
	return s.open(addr, append(s.greeting(), s.settings...))
}

func (s *Session) scratchLink(addr string) *ownLink {
	for _, o := range s.own {
		if o.scratch {
			return o
		}
	}
	o := s.open(addr, s.login.Greeting())
	o.scratch = true
	return o
}

// NoServer is dialled in place of a server that is unknown or given up, and fails at once.
const NoServer = "no primary is up"

func (s *Session) open(addr string, greeting [][]byte) *ownLink {
	if addr == "" || s.hub.routes.Failed(addr) {
		addr = NoServer
	}
	o := &ownLink{Link: upstream.Open(&s.hub.board, addr, greeting), s: s}
	o.Owner = o
	s.own = append(s.own, o)
	return o
}

// greeting brings a further connection to the state that the client has set up.
func (s *Session) greeting() (commands [][]byte) {
	if s.proved || s.login.Authenticated {
		commands = s.login.Greeting()
	}
	if s.name != "" {
		commands = append(commands, resp.Encode("HELLO", s.login.Protocol(), "SETNAME", s.name))
	}
	return commands
}

// closeOthers follows a change of state that was made on one link. The others
// are closed, or are greeted anew if they hold state.
func (s *Session) closeOthers(keep *upstream.Link) {
	s.shared = s.shared[:0]
	for _, o := range slices.Clone(s.own) {
		switch {
		case o.Link == keep:
		case !s.holdsState(o):
			o.Ended(nil)
		default:
			for _, command := range s.greeting() {
				o.Post(command)
			}
		}
	}
}

// holdsState reports whether a new link could not stand in for this one: it has
// a WATCH or subscriptions, or may owe the client's cache an invalidation.
func (s *Session) holdsState(o *ownLink) bool {
	return o.Listening || (s.watch != nil && s.watch.link == o.Link) || (len(s.settings) > 0 && o.Port.Connected && !o.scratch)
}

// Sent lets the client be read again once Redis has taken enough.
func (o *ownLink) Sent() { o.s.Sent() }

// Closed ends the conversation, unless the link can be replaced unnoticed.
func (o *ownLink) Closed(err error) {
	s := o.s
	s.own = slices.DeleteFunc(s.own, func(other *ownLink) bool { return other == o })
	if s.finished || err == nil {
		return
	}
	if !o.Port.Connected {
		s.hub.Unreachable(o.Port.Addr, err)
		s.hub.Routes.Refresh()
	}
	// A client whose login no longer works must come back with a new one.
	if o.scratch || (s.cluster != nil && !s.holdsState(o) && o.Refusal() == nil) {
		return
	}
	if !o.Port.Connected && s.idle() {
		s.answer(s.unreachable(o.Link))
	}
	s.deaf = true
	s.wake()
}

// unreachable is the reply to a command that never left, in words that make clients try again.
func (s *Session) unreachable(link *upstream.Link) []byte {
	switch {
	case link.Refusal() != nil:
		return link.Refusal()
	case s.cluster != nil:
		return redcon.AppendError(nil, "CLUSTERDOWN keybound cannot reach the node that serves this command")
	}
	return redcon.AppendError(nil, "MASTERDOWN keybound cannot reach Redis")
}
