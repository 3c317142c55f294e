package session

import (
	"time"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/upstream"
	"github.com/keybound/keybound/proxy/wire"
)

const (
	// backlogBytes of unwritten output make keybound stop reading from where it came.
	backlogBytes = 256 << 10
	// waitingBytes of input may wait behind a command that cannot be sent yet.
	waitingBytes = 1 << 20
	// maxInputBytes is Redis's default client-query-buffer-limit.
	maxInputBytes = 1 << 30
	// lingerFor is how long a client gets to read its last replies. Closing while
	// it still sends would reset the connection, and could destroy them.
	lingerFor = time.Second
	// abandonAfter is how long a server may stay silent to a client that has hung up.
	abandonAfter = 15 * time.Second
)

// Session is one client's conversation.
type Session struct {
	hub  *Hub
	port wire.Port
	// local is the address that the client connected to.
	local  string
	client *observe.Client

	parser resp.Parser
	// stalled says that the next command waits until no reply is owed; barrier, that any would.
	stalled, barrier bool

	replies
	paths
	state
	tx      *transaction
	cluster *clusterState
	// adding marks, by their hashes, the keys that writes in flight may give a TTL.
	adding uint64
	// owing counts the writes in flight whose repair is sent after their reply.
	owing int
	// lastBundle is the number of the bundle that has the client's last bundled write.
	lastBundle int
	// room is the outcome of the check that the next command waited for.
	room *roomOutcome

	// eof: the client has sent all. deaf: no more of its commands are taken.
	eof, deaf, draining bool
	// finished: nothing more is written, and the port closes by lingerUntil.
	finished     bool
	lingerUntil  time.Duration
	woken, timed bool
}

// Accept starts the conversation of a new client, and returns its port.
func (h *Hub) Accept(socket wire.Socket, local, remote string) *wire.Port {
	s := &Session{hub: h, local: local, client: &observe.Client{Addr: remote}}
	s.port = wire.Port{Handler: s, Socket: socket, Connected: true}
	s.forgetState()
	h.board.Plug(&s.port)
	h.sessions[s] = struct{}{}
	if h.routes.Cluster {
		s.cluster = &clusterState{routes: h.routes}
	} else {
		// Dialling at once lets Redis count, limit and time out the client as its own.
		s.ownLink(primary(h.routes))
	}
	return &s.port
}

// Receive takes bytes from the client.
func (s *Session) Receive(p []byte) {
	if len(p) >= trainBytes {
		p = s.topUp(p)
	}
	switch {
	case s.deaf:
		return
	case s.port.In.Len() == 0:
		if used := s.advance(p); used < len(p) && !s.deaf {
			s.port.In.Reserve(max(len(p)-used, min(s.parser.Needs(), 16*waitingBytes)))
			s.port.In.Write(p[used:])
		}
	case s.port.In.Len() > maxInputBytes, s.port.In.Len() > 2*waitingBytes && !s.proved:
		s.abort()
	default:
		if s.port.In.Write(p); !s.stalled && s.port.In.Len() >= s.parser.Needs() {
			s.port.In.Discard(s.advance(s.port.In.Bytes()))
		}
	}
	s.settle()
}

// topUp ends the command that was cut short with the start of p, so that the rest
// need not be copied behind it. It returns that rest.
func (s *Session) topUp(p []byte) []byte {
	// A few short words may follow the long one that the parser waits for.
	const options = 256
	in := &s.port.In
	taken := max(s.parser.Needs()-in.Len(), 0) + options
	if in.Len() == 0 || s.stalled || s.deaf || taken >= len(p) || in.Holds(p) {
		return p
	}
	in.Write(p[:taken])
	if in.Discard(s.advance(in.Bytes())); s.stalled || in.Len() > taken {
		return p[taken:]
	}
	taken -= in.Len()
	in.Reset()
	return p[taken:]
}

// Sent lets replies flow again once the client has read enough.
func (s *Session) Sent() {
	if s.throttled || s.finished {
		s.settle()
	}
}

// Ended takes the end of the client's input. What it sent is still carried out.
func (s *Session) Ended(error) {
	s.eof, s.busyAt = true, s.hub.now
	s.settle()
}

func (s *Session) wake() {
	if !s.woken {
		s.woken = true
		s.hub.woken = append(s.hub.woken, s)
	}
}

func (s *Session) wakeAtTick() {
	if !s.timed {
		s.timed = true
		s.hub.timed = append(s.hub.timed, s)
	}
}

// resume goes on with what waited for a reply or for time.
func (s *Session) resume() {
	if s.cluster != nil && !s.finished {
		s.retry()
		s.tendDeals()
	}
	s.pollAgain()
	if s.stalled && s.idle() && !s.deaf {
		s.port.In.Discard(s.advance(s.port.In.Bytes()))
	}
	s.settle()
}

// settle decides who is read from, and whether the conversation is over.
func (s *Session) settle() {
	if s.finished {
		s.linger()
		return
	}
	if s.draining && s.port.In.Len() == 0 && s.tx == nil {
		s.deaf = true
	}
	if s.deaf {
		s.stalled = false
		s.port.In.Reset()
	}
	if s.idle() && (s.deaf || (s.eof && !s.stalled)) {
		s.finish()
		return
	}

	// A slow reader's replies wait in Redis. The client itself is read on
	// regardless, since many write a whole pipeline before they read.
	backlog := s.port.Pending() > backlogBytes
	hold := s.stalled && !backlog && s.blocking == nil && s.port.In.Len() > waitingBytes
	if backlog || s.throttled || !s.sharing {
		for _, o := range s.own {
			o.Port.Pause(backlog)
			hold = hold || (!backlog && o.Port.Pending() > waitingBytes)
		}
	}
	s.port.Pause(hold)
	s.throttled = backlog || hold

	switch {
	case backlog && !s.proved:
		s.abort()
	case backlog:
		s.busyAt = s.hub.now
	case s.eof:
		s.outlast()
	}
}

// outlast deals with a client that has sent all, and may be gone, while it is still owed replies.
func (s *Session) outlast() {
	silence := s.hub.now - s.busyAt
	if silence > abandonAfter {
		s.finish()
		return
	}
	// Redis must know, so that a blocked client takes no element. But if the command
	// does not block after all, those that wait behind it must still run.
	if s.blocking != nil && (!s.stalled || silence > 4*TickEvery) {
		s.blocking.Port.Advance(wire.HalfClosed)
	}
	// Redis also drops what it has put off for such a client, as during CLIENT PAUSE.
	if s.cluster == nil && len(s.own) > 0 && !s.sharing && !s.stalled && s.owing == 0 && silence > 4*TickEvery {
		s.own[0].Port.Advance(wire.HalfClosed)
	}
	s.wakeAtTick()
}

// finish closes the links, and the client's connection once it has its replies.
func (s *Session) finish() {
	if s.finished {
		return
	}
	s.finished, s.deaf = true, true
	s.setAwaiting(false)
	for len(s.own) > 0 {
		s.own[0].Ended(nil)
	}
	s.forgetWrites(func(*upstream.Link) bool { return true })
	s.port.Pause(false)
	s.port.Advance(wire.HalfClosed)
	s.wake()
}

func (s *Session) linger() {
	s.port.In.Reset()
	switch {
	case s.port.Pending() > 0:
	case s.eof || (s.lingerUntil > 0 && s.hub.now >= s.lingerUntil) || (s.draining && s.hub.now-s.busyAt > lingerFor):
		s.abort()
	default:
		if s.lingerUntil == 0 {
			s.lingerUntil = s.hub.now + lingerFor
		}
		s.wakeAtTick()
	}
}

// abort closes the client's connection now.
func (s *Session) abort() {
	if s.port.State() == wire.Closed {
		return
	}
	s.finish()
	s.port.Advance(wire.Closed)
	delete(s.hub.sessions, s)
	s.hub.Left()
}
