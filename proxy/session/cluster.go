package session

import (
	"errors"
	"slices"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/upstream"
)

const (
	noSlot    = -1
	crossSlot = "CROSSSLOT Keys in request don't hash to the same slot"
	// clusterShare bounds the replies that can pile up behind a slow node.
	clusterShare = 256
	maxSettings  = 64
)

var askingCommand = resp.Encode("ASKING")

// place is where in a cluster a command belongs. The zero place is no cluster's.
type place struct {
	// routed says that the command follows redirects.
	routed bool
	slot   int
	// many says that it has several keys, so that it may be told to try again.
	many, writes bool
	asking       bool
	// caching is the CLIENT CACHING that must come right before it.
	caching []byte
}

// clusterState is what a conversation with a cluster needs besides.
//
// A client's commands for one key stay in order because, while it is owed any
// reply, it keeps one slot map, so they take one link; and a node that turns one
// of them away turns away the rest, which then go on one at a time.
type clusterState struct {
	routes *route.Map
	// home is the node for commands that have no keys.
	home string
	// keyless says that those in flight have none.
	keyless bool
	fences
	detours   []*slot
	detouring bool
	caching   []byte
	// deals counts those in flight.
	deals int
	// resetting says that a RESET is in flight.
	resetting bool
	// hearsAll says that the client listens to every primary, for keyspace events or invalidations.
	hearsAll bool
}

// fences marks the slots of the commands in flight that have several keys. One
// that is told to try again must not be overtaken by a command for one of its keys.
type fences struct{ reads, writes [4]uint64 }

func (f *fences) admit(at *place) bool {
	word, bit := at.slot/64%4, uint64(1)<<(at.slot%64)
	return f.writes[word]&bit == 0 && (!at.writes || f.reads[word]&bit == 0)
}

func (f *fences) raise(at *place) {
	if word, bit := at.slot/64%4, uint64(1)<<(at.slot%64); at.writes {
		f.writes[word] |= bit
	} else {
		f.reads[word] |= bit
	}
}

// keysOf is the positions of a call's keys, until the next call.
func (h *Hub) keysOf(spec *command.Spec, words [][]byte) []int32 {
	if h.keys = h.keys[:0]; spec != nil {
		h.keys = spec.Keys(h.keys, words)
	}
	return h.keys
}

// locate places a call by its first key. If the others lie elsewhere, Redis says so.
func (s *Session) locate(spec *command.Spec, words [][]byte) place {
	at := place{routed: true, slot: noSlot}
	if keys := s.hub.keysOf(spec, words); len(keys) > 0 {
		at.slot, at.many = route.Slot(words[keys[0]]), len(keys) > 1
		at.writes = spec.Flags&command.Writes != 0
	}
	return at
}

// clusterPath returns the link for a place, or nil if the command must wait until no reply is owed.
func (s *Session) clusterPath(at *place, shareable bool) *upstream.Link {
	c, keyless := s.cluster, at.slot == noSlot
	if s.idle() {
		s.adoptRoutes()
	} else if c.routes != s.hub.routes || len(c.detours) > 0 || s.inFlight >= clusterShare || keyless != c.keyless ||
		(!keyless && !c.admit(at)) || (keyless && s.owing > 0) {
		return nil
	}
	node := uint16(route.NoOwner)
	if !keyless {
		node = c.routes.OwnerOf(at.slot)
	}
	var link *upstream.Link
	if node == route.NoOwner {
		if !s.idle() && (s.sharing || !keyless) {
			return nil
		}
		s.sharing, s.busyAt = false, s.hub.now
		link = s.ownLink(s.home()).Link
	} else if link = s.path(int(node), shareable); link == nil {
		return nil
	}
	if at.many {
		c.raise(at)
	}
	c.keyless = keyless
	at.caching, c.caching = c.caching, nil
	return link
}

func (s *Session) adoptRoutes() {
	if c := s.cluster; c.routes != s.hub.routes {
		c.routes, s.shared = s.hub.routes, s.shared[:0]
	}
}

// home is the same node for every client that can reach it, since client ids and
// counts of subscribers hold within one node.
func (s *Session) home() string {
	c, routes := s.cluster, s.hub.routes
	if c.home == "" || routes.Failed(c.home) {
		if i := slices.IndexFunc(routes.Primaries, func(addr string) bool { return !routes.Failed(addr) }); i >= 0 {
			c.home = routes.Primaries[i]
		}
	}
	return c.home
}

var errFailed = errors.New("the cluster has given the node up")

// leaveFailed closes the links to nodes that the cluster has given up, which may hang rather than close.
func (h *Hub) leaveFailed(old *route.Map) {
	changed := !slices.Equal(old.Primaries, h.routes.Primaries) ||
		slices.ContainsFunc(old.Primaries, func(addr string) bool { return old.Failed(addr) != h.routes.Failed(addr) })
	if !changed {
		return
	}
	h.pool.Close(h.routes.Failed)
	for s := range h.sessions {
		for _, o := range slices.Clone(s.own) {
			if h.routes.Failed(o.Port.Addr) {
				o.Ended(errFailed)
			}
		}
		if s.cluster.hearsAll && (s.listening() || len(s.settings) > 0) {
			// It would miss the events of a new primary without knowing.
			s.deaf = true
			s.wake()
		}
	}
}

// ownerOf is the address that serves a slot, as far as the client's map knows.
func (s *Session) ownerOf(slot int) string {
	if routes := s.cluster.routes; slot != noSlot && routes.Owner[slot] != route.NoOwner {
		return routes.Primaries[routes.Owner[slot]]
	}
	return s.home()
}

// ownLinkFor is the link for a command of keybound's own about a key, or about none.
// The client must be owed nothing but such commands.
func (s *Session) ownLinkFor(key []byte) (*upstream.Link, place) {
	if s.sharing = false; s.cluster == nil {
		return s.ownLink(s.addr(0)).Link, place{}
	}
	s.adoptRoutes()
	at := place{routed: true, slot: noSlot}
	if key != nil {
		at.slot = route.Slot(key)
	}
	return s.ownLink(s.ownerOf(at.slot)).Link, at
}

// precede sends what must come right before a command.
func (at *place) precede(link *upstream.Link) {
	if at.caching != nil {
		link.Post(at.caching)
	}
	if at.asking {
		link.Post(askingCommand)
	}
}

func (s *Session) clusterTransactionLink(calls []policy.Call, shareable bool) (_ *upstream.Link, at place, crossed bool) {
	at = place{routed: true, slot: noSlot, writes: true}
	if s.watch != nil {
		at.slot, at.asking = s.watch.at.slot, s.watch.at.asking
	}
	changesState := false
	for i := range calls {
		changesState = changesState || role(&calls[i]) != command.Plain
		for _, key := range s.hub.keysOf(calls[i].Spec, calls[i].Words) {
			slot := route.Slot(calls[i].Words[key])
			if at.slot != noSlot && slot != at.slot {
				return nil, at, true
			}
			at.slot, at.many = slot, true
		}
	}
	switch {
	case (s.watch != nil || changesState) && !s.idle():
		return nil, at, false
	case s.watch != nil:
		s.sharing, s.barrier = false, true
		at.caching, s.cluster.caching = s.cluster.caching, nil
		return s.watch.link, at, false
	}
	link := s.clusterPath(&at, shareable)
	return link, at, false
}
