package session

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// subscriptions counts what a link listens to, from Redis's confirmations.
type subscriptions struct{ channels, patterns, shards int64 }

// of is the count that a command or a confirmation concerns, by its first letters.
func (c *subscriptions) of(word string) *int64 {
	switch word {
	case "psubscribe", "punsubscribe":
		return &c.patterns
	case "ssubscribe", "sunsubscribe":
		return &c.shards
	}
	return &c.channels
}

func (c *subscriptions) any() bool { return *c != subscriptions{} }

func (s *Session) listening() bool {
	return s.subscribed && slices.ContainsFunc(s.own, func(o *ownLink) bool { return o.Listening })
}

// confined reports whether the client is subscribed in RESP2, where Redis takes hardly any command.
func (s *Session) confined() bool {
	return s.subscribed && !s.login.RESP3 && slices.ContainsFunc(s.own, func(o *ownLink) bool { return o.any() })
}

// refuseWhileSubscribed gives a confined client the answer of one Redis, where a node sees another's key first.
func refuseWhileSubscribed(spec *command.Spec) func(resp.Reply) resp.Reply {
	return func(reply resp.Reply) resp.Reply {
		if spec == nil || !isRedirect(reply) {
			return reply
		}
		return redcon.AppendError(nil, "ERR Can't execute '"+strings.ToLower(strings.ReplaceAll(spec.Name, " ", "|"))+
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	}
}

func (sl *slot) owner() *ownLink {
	o, _ := sl.root().link.Owner.(*ownLink)
	return o
}

func (o *ownLink) monitor() { o.monitoring, o.Listening, o.s.subscribed = true, true, true }

func (s *Session) trackSubscription(sl *slot, call *policy.Call) {
	s.subscribing = (s.subscribing || !s.barrier) && call.Spec.Role == command.Subscribe && s.cluster == nil && sl.parent == nil
	s.barrier = true
	// With no channel named, the count is known only once the earlier replies are in.
	sl.kind, sl.confirms, sl.frames = subscribing, strings.ToLower(call.Spec.Name), len(call.Words)-1
	if sl.at.routed {
		s.mirror(sl, call)
	}
}

// confirm takes one confirmation, or the error that stands for them all.
func (sl *slot) confirm() {
	reply, s, o := resp.Reply(sl.got), sl.s, sl.owner()
	elements := reply.Elements()
	if reply.Failed() || len(elements) != 3 {
		sl.frames = 1
		sl.emit(reply)
		return
	}
	mine := o.of(sl.confirms)
	if sl.frames == 0 {
		sl.frames = int(max(*mine, 1))
	}
	// Redis counts channels and patterns together.
	count := elements[2].Number()
	if mine != &o.shards {
		count -= o.channels + o.patterns - *mine
	}
	*mine = count
	o.Listening, s.subscribed = o.monitoring || o.any(), true

	if s.cluster != nil && mine == &o.shards {
		if sl.aside {
			s.resubscribe(elements[1].Body())
			return
		}
		var total int64
		for _, other := range s.own {
			total += other.shards
		}
		reply = redcon.AppendInt(reply[:len(reply)-len(elements[2])], total)
	}
	// CLIENT REPLY does not silence confirmations.
	if !sl.hidden {
		sl.push(reply)
	}
}

// expects reports whether a frame that starts with the word answers the slot's command.
func (sl *slot) expects(word []byte) bool {
	if sl.kind == executing {
		element := sl.exec.awaited()
		return element != nil && element.expects(word)
	}
	return sl.kind == subscribing && sl.confirms == string(word)
}

// Aside picks out the frames that answer no command: pushes, messages, and MONITOR's lines.
func (o *ownLink) Aside(p []byte, reader upstream.Reader) (aside upstream.Reader, known bool) {
	front, _ := reader.(*slot)
	var word []byte
	// Within EXEC's reply, an array is an element, whatever it starts with.
	if p[0] == resp.Push || (p[0] == resp.Array && o.any() && !o.s.login.RESP3 && (front == nil || front.exec == nil || !front.exec.opened)) {
		if word, known = firstWord(p); !known {
			return nil, false
		}
	}
	dropped := string(word) == "sunsubscribe"
	switch {
	case front != nil && front.expects(word):
		return nil, true
	case reader == nil, p[0] == resp.Push, dropped, bytes.HasSuffix(word, []byte("message")):
	case o.monitoring && p[0] == resp.Status && p[1] >= '0' && p[1] <= '9':
	default:
		return nil, true
	}

	// An aside keeps its place among the replies of its own link.
	var sl *slot
	switch s := o.s; {
	case front != nil && !front.hidden:
		sl = s.newSlot(passing)
		sl.parent = front
	case s.blocking != nil && s.blocking != o.Link && s.slots == 1 && !s.first.begun:
		// The client is blocked on another node, and must not miss its messages meanwhile.
		sl = s.newSlot(passing)
		sl.next, s.first, s.slots = s.first, sl, 2
	default:
		sl = s.queue(passing)
	}
	sl.link, sl.aside = o.Link, true
	if dropped {
		sl.kind, sl.confirms = subscribing, "sunsubscribe"
	}
	return sl, true
}

// firstWord returns the short string that an array or a push starts with, if it does.
func firstWord(p []byte) (word []byte, known bool) {
	const longest = len("punsubscribe")
	head := resp.Head(p)
	if head.Number() <= 0 {
		return nil, true
	}
	first := resp.Head(p[len(head):])
	if first == nil {
		return nil, false
	}
	size, start := int(first.Number()), len(head)+len(first)
	if first[0] != resp.Bulk || size < 0 || size > longest {
		return nil, true
	}
	if len(p) < start+size {
		return nil, false
	}
	return p[start : start+size], true
}
