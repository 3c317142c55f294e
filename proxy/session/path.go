package session

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// Sharing says when stateless commands ride a link that clients share.
type Sharing uint8

// The ways of sharing.
const (
	// WhenBusy shares while many commands overlap, which is when it saves work.
	// Otherwise Redis sees each client's commands on that client's connection.
	WhenBusy Sharing = iota
	Never
	Always
)

const (
	// trainBytes behind a command would hold up a shared link, since Redis reads 16 KiB from each connection in turn.
	trainBytes = 32 << 10
	// bulkBytes is the size from which a command or a client's unread replies would hold up a shared link.
	bulkBytes = 128 << 10
	// bulkFor is how long a client that sent or read in bulk then stays on its own connection.
	bulkFor = time.Second
	// share is the most commands that one client has in flight on shared links.
	share = 64
	// maxSlots bounds the memory of one client's pipeline.
	maxSlots = 4096
	// ownEvery is how often, at least, a command takes the client's own connection, so that
	// Redis's idle timeout, of a second or more, sees the client as it is.
	ownEvery = 400 * time.Millisecond
)

// paths is the links that a client's commands take. A client changes between
// its own and the shared ones only while it is owed no reply, which keeps its order.
type paths struct {
	own []*ownLink
	// shared holds the shared links in use, by node.
	shared  []*upstream.Link
	sharing bool
	// earned is the client's share: one command for each small reply in a row. A
	// shared link cannot wait for a slow reader, so keybound must hold what it asked for.
	earned int
	// pinned keeps the client on its own connection for good.
	pinned bool
	// blocking is the link on which a command may be waiting.
	blocking *upstream.Link
	// wrote holds the links that carried the client's writes.
	wrote []*upstream.Link
	// polls are the WAITs that ask a shared link again at the next tick.
	polls []*poll

	busyAt, ownDueAt, bulkUntil time.Duration
	awaiting, throttled         bool
}

// linkFor returns the link for a call, and its place in a cluster. The link is nil if the call must wait.
func (s *Session) linkFor(call *policy.Call, shareable bool) (*upstream.Link, place) {
	if s.cluster == nil {
		return s.path(0, shareable), place{}
	}
	if s.confined() && role(call) != command.Subscribe && role(call) != command.Unsubscribe {
		// Only a node that holds a subscription knows what to refuse.
		return s.own[slices.IndexFunc(s.own, func(o *ownLink) bool { return o.any() })].Link, place{}
	}
	at := s.locate(call.Spec, call.Words)
	link := s.clusterPath(&at, shareable)
	return link, at
}

// path returns the link to a node, or nil if the command must wait until no reply is owed.
func (s *Session) path(node int, shareable bool) *upstream.Link {
	now := s.hub.now
	switch {
	case s.idle():
		s.busyAt, s.sharing = now, shareable && s.mayShare()
	case s.sharing && s.inFlight >= s.earned:
		if s.earned == s.share() {
			s.bulkUntil = now + bulkFor
		}
		return nil
	case s.sharing && (!shareable || s.dueOnOwn()), s.slots >= maxSlots:
		return nil
	case s.owing > 0 && (!shareable || s.inFlight >= share):
		// A late repair follows on the same link: nothing may block it or change its
		// database, and the replies that it holds back must stay few.
		return nil
	}
	if s.sharing {
		if link := s.sharedLink(node); link != nil && !s.congested(link) {
			link.Used = now
			return link
		}
		if !s.idle() {
			return nil
		}
		s.sharing = false
	}
	if now > s.ownDueAt-ownEvery/2 {
		// By chance, or clients that came together would all leave the shared link together.
		s.ownDueAt = now + ownEvery - rand.N(ownEvery/2)
	}
	if s.cluster == nil && len(s.own) > 0 {
		return s.own[0].Link
	}
	return s.ownLink(s.addr(node)).Link
}

// foresee keeps a pipeline off the shared links if it would hold them up, or would
// go in several round trips. rest is the input behind the next command.
func (s *Session) foresee(rest []byte) {
	switch h := s.hub; {
	case len(rest) >= trainBytes:
		s.bulkUntil = h.now + bulkFor
	case len(rest) > 0 && s.idle() && h.Sharing == WhenBusy && bytes.Count(rest, []byte{resp.Array}) >= s.earned:
		// A star within a value can only make the pipeline seem longer.
		s.bulkUntil = max(s.bulkUntil, h.now+1)
	}
}

// share is doubled in a cluster, where a client's own links would each carry only part of its pipeline.
func (s *Session) share() int {
	if s.cluster != nil {
		return 2 * share
	}
	return share
}

func (s *Session) mayShare() bool {
	h := s.hub
	// During a CLIENT PAUSE, one client's write would hold up the others' reads.
	return (h.Sharing == Always || (h.Sharing == WhenBusy && h.crowd.ticks > 0)) &&
		s.proved && !s.pinned && s.watch == nil && !s.listening() && !s.dueOnOwn() &&
		h.now >= time.Duration(h.pausedUntil.Load())
}

// congested reports whether a large command would queue in keybound's memory for the shared link.
// The client's own socket can take it at once.
func (s *Session) congested(link *upstream.Link) bool {
	return s.port.Bulky && s.idle() && link.Port.Pending() > backlogBytes
}

func (s *Session) dueOnOwn() bool {
	return s.hub.now < s.bulkUntil || (s.cluster == nil && s.hub.now > s.ownDueAt)
}

func (s *Session) sharedLink(node int) *upstream.Link {
	for len(s.shared) <= node {
		s.shared = append(s.shared, nil)
	}
	link := s.shared[node]
	if link != nil && link.Shareable() {
		return link
	}
	if link != nil && !s.idle() {
		return nil
	}
	s.shared[node] = s.hub.pool.Link(s.addr(node), &s.login, s.hub.now)
	return s.shared[node]
}

func (s *Session) addr(node int) string {
	if s.cluster == nil {
		return primary(s.hub.routes)
	}
	return s.cluster.routes.Primaries[node]
}

func (s *Session) setAwaiting(awaiting bool) {
	switch {
	case awaiting == s.awaiting:
	case awaiting:
		s.hub.crowd.arrive()
	default:
		s.hub.crowd.awaiting--
	}
	s.awaiting = awaiting
}

// block notes a command that may wait on the link.
func (s *Session) block(link *upstream.Link) {
	s.blocking = link
	// On one Redis, nothing behind a blocked command would run.
	s.barrier = s.barrier || s.cluster != nil
}

// noteWrite remembers the link for WAIT, which counts from the connection that wrote.
func (s *Session) noteWrite(link *upstream.Link) {
	if !slices.Contains(s.wrote, link) {
		s.forgetWrites((*upstream.Link).Dead)
		s.wrote = append(s.wrote, link)
		link.Writers++
	}
}

func (s *Session) forgetWrites(gone func(*upstream.Link) bool) {
	s.wrote = slices.DeleteFunc(s.wrote, func(link *upstream.Link) bool {
		if !gone(link) {
			return false
		}
		link.Writers--
		return true
	})
}
