package session

import (
	"time"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/upstream"
	"github.com/keybound/keybound/proxy/wire"
)

// slotKind says how a slot reads what Redis answers.
type slotKind uint8

const (
	// passing hands its replies on as they are.
	passing slotKind = iota
	// following gives its whole reply to then, and hands on what that returns.
	following
	// writing restores a write's reply, and tells the observer.
	writing
	// executing reads the replies of a transaction.
	executing
	// subscribing reads the confirmations of SUBSCRIBE and its kin.
	subscribing
	// tunnelling passes on the stream that SYNC starts.
	tunnelling
)

// sink is where the bytes of the current reply go.
type sink uint8

const (
	toClient sink = iota
	toNowhere
	toSlot
)

// slot is the place of one reply, or of several that pass unchanged. It is in
// the session's list, or is an element of an EXEC in that list, or is hidden.
type slot struct {
	progress
	// got is the current reply, where the slot must have it whole.
	got []byte
	// out is the reply, while the client is still owed earlier ones or holds is above zero.
	out []byte
	// request is the slot's commands, where they may have to be sent again.
	request wire.Copy
	write   write
}

// progress is the part of a slot that starts at zero each time it is used.
type progress struct {
	s    *Session
	next *slot
	// parent is the slot that an element or an aside is written through.
	parent *slot
	// waiter is the slot that waits for a hidden one.
	waiter *slot
	hidden bool
	// aside marks a frame that answers no command.
	aside bool

	kind slotKind
	link *upstream.Link
	// frames counts the replies to come, of the slot's commands.
	frames, commands int
	// mute drops the reply. proves says that a reply other than an error shows the client to be let in.
	mute, proves bool
	sink         sink
	then         func(resp.Reply) resp.Reply
	// turn is when the slot was queued. sentAt is the same, for one whose latency is sampled.
	turn, sentAt time.Duration

	holds int
	// done: all replies have come. lost: they never will, and the conversation ends here.
	done, lost bool
	// begun says that the client has had part of the reply.
	begun bool

	at     place
	detour detour
	exec   *exec
	gather *gather
	deal   *deal
	// confirms is the word that a confirmation starts with.
	confirms string
}

// send puts the slot's commands on a link.
func (sl *slot) send(link *upstream.Link, commands []byte) {
	if sl.link = link; sl.at.routed {
		sl.request.Set(commands)
		sl.at.precede(link)
	}
	link.Send(commands, sl)
}

// Unseen is how many replies, other than errors, can be passed on without a look.
func (sl *slot) Unseen() int {
	if sl.kind != passing || sl.mute || sl.proves {
		return 0
	}
	return sl.frames
}

// Pass hands on whole replies.
func (sl *slot) Pass(replies []byte, count int) bool {
	sl.emit(replies)
	if sl.frames -= count; sl.frames > 0 {
		return false
	}
	sl.complete()
	return true
}

// Begin decides where a reply goes.
func (sl *slot) Begin(head resp.Reply) upstream.Extent {
	if sl.proves && !head.Failed() {
		sl.proves = false
		sl.s.prove()
	}
	sl.sink, sl.got = toClient, sl.got[:0]
	if sl.at.routed && sl.kind != executing && head[0] == resp.Error && sl.redirected(head) {
		sl.sink = toNowhere
		return upstream.Whole
	}
	switch sl.kind {
	case following, subscribing:
		sl.sink = toSlot
	case writing:
		return sl.beginWrite(head)
	case executing:
		return sl.beginExec(head)
	case tunnelling:
		if !head.Failed() {
			return upstream.Endless
		}
	}
	return upstream.Whole
}

// Data takes bytes of the current reply.
func (sl *slot) Data(p []byte) {
	switch {
	case sl.kind == executing && sl.exec.reading != nil:
		sl.exec.reading.Data(p)
	case sl.sink == toClient:
		sl.emit(p)
	case sl.sink == toSlot:
		sl.got = append(sl.got, p...)
	}
}

// End takes the end of the current reply, and reports whether it was the slot's last on this link.
func (sl *slot) End() (done bool) {
	if sl.detour.pending && sl.kind != executing {
		sl.s.takeDetour(sl)
		return true
	}
	switch sl.kind {
	case following:
		sl.emit(sl.then(sl.got))
	case writing:
		return sl.endWrite()
	case executing:
		return sl.endExec()
	case subscribing:
		sl.confirm()
	}
	if sl.frames--; sl.frames > 0 {
		return false
	}
	sl.complete()
	return true
}

// Lost ends the conversation at this slot, since a write may or may not have
// applied. Commands that never left get an error instead.
func (sl *slot) Lost(sent bool) {
	s := sl.s
	if !sent && !s.finished {
		if sl.at.routed && sl.tryElsewhere() {
			return
		}
		sl.answerAll(s.unreachable(sl.link))
		return
	}
	root := sl
	for root.parent != nil || root.waiter != nil {
		if root.waiter == nil {
			root = root.parent
		} else if root = root.waiter; root.kind == writing {
			root.tell()
		}
	}
	root.lost, s.deaf = true, true
	s.release()
	s.wake()
}

// answerAll feeds the slot one reply for each that it waits for.
func (sl *slot) answerAll(reply resp.Reply) {
	for done := false; !done; done = sl.End() {
		sl.Begin(reply)
		sl.Data(reply)
	}
}
