// Package upstream holds keybound's connections to Redis, without I/O: a link
// hands each reply to the reader that waits for it, and a pool keeps the links
// that clients share.
package upstream

import (
	"time"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/wire"
)

// Reader waits on a link for the replies to the commands that it sent.
type Reader interface {
	// Unseen is how many of the next replies the reader need not look at, unless they are errors.
	Unseen() int
	// Pass hands over that many whole replies or fewer, and reports whether the reader is done.
	Pass(replies []byte, count int) (done bool)

	// Begin starts a reply, and says how much of it the next End is to follow.
	Begin(head resp.Reply) Extent
	Data(p []byte)
	End() (done bool)

	// Lost says that no reply will come. If sent, Redis may have run the commands.
	Lost(sent bool)
}

// Extent is how much of a reply a reader takes at once.
type Extent uint8

// The extents.
const (
	Whole Extent = iota
	// HeadOnly takes an array's length, so that its elements follow as replies of their own.
	HeadOnly
	// Endless takes all that the link will ever receive.
	Endless
)

// Owner is the client that has a link to itself.
type Owner interface {
	// Aside returns a reader for the frame at the start of p if it answers no
	// command, as a push does; else nil. known is false until more of it has come.
	Aside(p []byte, front Reader) (aside Reader, known bool)
	// Sent says that the link's socket has taken some of its output.
	Sent()
	// Closed says that the link is gone, before its readers are told.
	Closed(err error)
}

// Sealer holds commands back, to send them as one.
type Sealer interface {
	// Seal clears the link's Unsent, and sends them.
	Seal()
}

// Link is one connection to Redis.
type Link struct {
	Port  wire.Port
	Owner Owner
	// Unsent, if set, holds commands that come before any others.
	Unsent Sealer
	// Listening says that frames other than pushes may come unasked.
	Listening bool
	// Used is when the link was last sent a command, by its user's clock.
	Used time.Duration
	// Writers counts the clients whose WAIT would have to come here.
	Writers int
	// AnyCommandCounts marks a shared link to Redis 7.0, where a WAIT counts all
	// writes, by anyone, before its connection's last command of any kind.
	AnyCommandCounts bool

	queue queue
	// greeting counts the replies that the greeting lacks. Until then commands
	// are held, since they must not run as anyone else.
	greeting int
	held     wire.Buffer
	refusal  []byte
	retired  bool
	// heard says that bytes have come since the pool last looked; heardAt is when they last had, or none were due.
	heard   bool
	heardAt time.Duration

	scanner resp.Scanner
	// partial is a head that was cut short.
	partial wire.Buffer
	current Reader
	aside   bool
	extent  Extent
	// delivering says that a reader is being called, which may close this very link.
	delivering bool
	// wasReady says that the link was in use when it closed.
	wasReady bool
}

// Open starts to dial a link, whose first commands are the greeting's.
func Open(board *wire.Board, addr string, greeting [][]byte) *Link {
	l := &Link{greeting: len(greeting)}
	l.Port = wire.Port{Handler: l, Addr: addr}
	board.Plug(&l.Port)
	for _, command := range greeting {
		l.Port.Write(command)
		l.queue.push(&checker{link: l})
	}
	return l
}

// Post queues a command whose reply, or loss, concerns nobody.
func (l *Link) Post(command []byte) { l.Send(command, &checker{}) }

// Send queues commands, and the reader of their replies. A nil reader leaves
// them to the last one.
func (l *Link) Send(commands []byte, reader Reader) {
	if l.Unsent != nil {
		l.Unsent.Seal()
	}
	if l.greeting > 0 {
		l.held.Write(commands)
	} else {
		l.Port.Write(commands)
	}
	if reader != nil {
		l.queue.push(reader)
	}
}

// EndsWith reports whether the last command on the link is the reader's.
func (l *Link) EndsWith(reader Reader) bool {
	return l.Unsent == nil && l.queue.size > 0 && *l.queue.at(l.queue.size - 1) == reader
}

// Ready reports whether the link is connected and greeted.
func (l *Link) Ready() bool { return l.Port.Connected && l.greeting == 0 && !l.Dead() }

// Dead reports whether the link is closed.
func (l *Link) Dead() bool { return l.Port.State() == wire.Closed }

// Refusal is the error with which Redis answered the greeting, if it did.
func (l *Link) Refusal() []byte { return l.refusal }

// Receive hands the bytes to their readers.
func (l *Link) Receive(p []byte) {
	l.delivering, l.heard = true, true
	if l.partial.Len() == 0 {
		l.partial.Write(p[l.deliver(p):])
	} else {
		l.partial.Write(p)
		l.partial.Discard(l.deliver(l.partial.Bytes()))
	}
	if l.delivering = false; l.Dead() {
		l.abandon()
	}
}

func (l *Link) deliver(p []byte) (used int) {
	for used < len(p) && !l.Dead() {
		if l.current == nil {
			if n := l.pass(p[used:]); n > 0 {
				used += n
				continue
			}
			if !l.begin(p[used:]) {
				break
			}
		}
		n, ended := l.measure(p[used:])
		if n == 0 {
			break
		}
		reader := l.current
		reader.Data(p[used : used+n])
		used += n
		if ended && !l.Dead() {
			l.current = nil
			if reader.End() && !l.aside {
				l.queue.pop()
			}
		}
	}
	return used
}

// pass is the fast way for replies that nobody looks at.
func (l *Link) pass(p []byte) int {
	front := l.queue.front()
	if front == nil || l.Listening || p[0] == resp.Error {
		return 0
	}
	used, count := resp.Whole(p, front.Unseen())
	if count > 0 && front.Pass(p[:used], count) {
		l.queue.pop()
	}
	return used
}

func (l *Link) begin(p []byte) bool {
	head := resp.Head(p)
	if head == nil {
		return false
	}
	l.current, l.aside = l.queue.front(), false
	if l.current == nil || l.Listening || head[0] == resp.Push {
		var aside Reader = &checker{}
		if l.Owner != nil {
			var known bool
			if aside, known = l.Owner.Aside(p, l.current); !known {
				l.current = nil
				return false
			}
		}
		if aside != nil {
			l.current, l.aside = aside, true
		}
	}
	l.extent = l.current.Begin(head)
	return !l.Dead()
}

func (l *Link) measure(p []byte) (used int, ended bool) {
	switch l.extent {
	case HeadOnly:
		return len(resp.Head(p)), true
	case Endless:
		return len(p), false
	}
	used, err := l.scanner.Scan(p)
	if err != nil {
		l.Ended(err)
		return 0, false
	}
	return used, !l.scanner.Open()
}

// Sent tells the owner, who may have stopped reading its client for this link.
func (l *Link) Sent() {
	if l.Owner != nil {
		l.Owner.Sent()
	}
}

// Ended closes the link and tells all who wait on it. keybound itself closes a link with a nil error.
func (l *Link) Ended(err error) {
	if l.Dead() {
		return
	}
	l.wasReady = l.Ready()
	if l.Port.Advance(wire.Closed); l.Unsent != nil {
		l.Unsent.Seal()
	}
	l.held.Reset()
	if l.Owner != nil {
		l.Owner.Closed(err)
	}
	if !l.delivering {
		l.abandon()
	}
}

func (l *Link) abandon() {
	if aside := l.current; aside != nil && l.aside {
		l.current = nil
		aside.Lost(true)
	}
	for reader := l.queue.front(); reader != nil; reader = l.queue.front() {
		l.queue.pop()
		reader.Lost(l.wasReady)
	}
}
