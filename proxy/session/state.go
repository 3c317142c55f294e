package session

import (
	"bytes"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/upstream"
)

const (
	defaultUser = "default"
	// maxNameBytes is as much of a client's names as the observer is told.
	maxNameBytes = 256
)

var (
	replyOK = resp.Reply("+OK\r\n")
	replyOn = resp.Encode("CLIENT", "REPLY", "ON")
)

// state is what Redis holds for the client's connection, as far as keybound must follow it.
type state struct {
	login upstream.Login
	name  string
	// proved says that Redis lets the client in. noAuth is its word that it does not.
	proved bool
	noAuth []byte

	// databases says of those that a transaction has named whether the user can select them.
	databases map[int64]bool

	repliesOff, skipReply bool
	// debugging says that a script of keybound's would stop in the client's debugger.
	debugging bool
	// subscribing says that only subscriptions are in flight, so more may follow.
	subscribing bool
	// subscribed says that the client has listened to anything, which spares the others from looking.
	subscribed bool
	watch      *watch
	// settings are the commands that pinned the client, for the other nodes of a cluster.
	settings [][]byte
}

// watch is where the client's WATCH is open.
type watch struct {
	link *upstream.Link
	at   place
	// broken says that a key could not be watched, because it has moved to another node.
	broken bool
}

func (s *Session) forgetState() {
	s.state = state{login: upstream.Login{User: defaultUser}}
	s.parser.Untrusted, s.pinned = true, false
}

// converse sends a command that has a role. It returns false if the command must wait.
func (s *Session) converse(call *policy.Call, raw []byte) bool {
	if s.cluster != nil {
		if handled, sent := s.converseInCluster(call, raw); handled {
			return sent
		}
	}
	switch call.Spec.Role {
	case command.Redirect:
		if call.Spec.Name == "CLIENT CAPA" {
			// A client that announces a capability expects no error, and loses nothing by Redis not knowing.
			s.answer(replyOK)
		} else {
			s.answerError("ERR unknown subcommand: " + call.Spec.Name + " would lead the client round keybound")
		}
		return true
	case command.Wait:
		return s.wait(call, raw)
	case command.Auth, command.Hello:
		// Since 7.2, Redis drops the reply to a wrong password while others wait to be written.
		if !s.idle() {
			return false
		}
	case command.ReplConf:
		if len(call.Words) > 1 && (is(call.Words[1], "ACK") || is(call.Words[1], "GETACK")) {
			// Redis does not answer these.
			link, _ := s.linkFor(call, false)
			if link != nil {
				link.Send(raw, nil)
			}
			return link != nil
		}
	}
	sl := s.forward(call, asSent(call, raw), passing)
	if sl != nil && (call.Spec.Role != command.Watch || !s.confined()) {
		s.track(sl, call)
	}
	return sl != nil
}

// asSent is the command that Redis gets for a call. CLIENT REPLY is emulated,
// since keybound needs every reply to keep count; Redis only checks the right to it.
func asSent(call *policy.Call, raw []byte) []byte {
	if role(call) == command.ClientReply && (is(call.Words[2], "OFF") || is(call.Words[2], "SKIP")) {
		return replyOn
	}
	return raw
}

// track makes the slot follow what its command does to the connection.
func (s *Session) track(sl *slot, call *policy.Call) {
	words := call.Words
	switch role(call) {
	case command.Auth:
		user, password := defaultUser, string(words[len(words)-1])
		if len(words) > 2 {
			user = string(words[1])
		}
		s.onSuccess(sl, true, func() { s.logIn(sl, user, password) })
	case command.Hello:
		s.trackHello(sl, words)
	case command.Select:
		db, _ := resp.ParseInt(words[1])
		s.onSuccess(sl, true, func() {
			s.login.DB = int(db)
			s.closeOthers(sl.root().link)
		})
	case command.SwapDB:
		one, _ := resp.ParseInt(words[1])
		other, _ := resp.ParseInt(words[2])
		s.onSuccess(sl, true, func() { s.hub.added.swap(int(one), int(other)) })
	case command.Reset:
		s.onSuccess(sl, true, func() { s.reset(sl) })
		if s.cluster != nil {
			s.cluster.resetting = true
		}
	case command.Quit:
		s.deaf = true
	case command.Watch:
		s.trackWatch(sl)
	case command.Unwatch:
		s.watch = nil
	case command.Subscribe, command.Unsubscribe:
		s.trackSubscription(sl, call)
	case command.Monitor:
		s.onSuccess(sl, true, func() { sl.owner().monitor() })
	case command.Sync:
		sl.kind, s.pinned, s.blocking = tunnelling, true, sl.root().link
	case command.ClientReply:
		off, skip := is(words[2], "OFF"), is(words[2], "SKIP")
		s.onSuccess(sl, true, func() {
			s.repliesOff, s.skipReply = off || (skip && s.repliesOff), skip
			sl.mute = (off || skip) && sl.parent == nil
		})
	case command.SetName:
		name := string(words[2])
		s.onSuccess(sl, s.cluster != nil, func() {
			if s.rename(name); s.cluster != nil {
				s.closeOthers(sl.root().link)
			}
		})
	case command.SetInfo:
		if library := string(words[3]); is(words[2], "LIB-NAME") {
			// Redis 7.0 lacks the command, but the client has said what it is all the same.
			s.describe(func(c *observe.Client) { c.Library = library })
		}
	case command.Pause:
		millis, _ := resp.ParseInt(words[2])
		s.onSuccess(sl, false, func() {
			until := s.hub.now + time.Duration(min(millis, 1<<40))*time.Millisecond
			s.hub.pausedUntil.Store(max(int64(until), s.hub.pausedUntil.Load()))
		})
	case command.Unpause:
		s.onSuccess(sl, false, func() { s.hub.pausedUntil.Store(0) })
	case command.Pin:
		s.pinned, s.debugging = true, s.debugging || call.Spec.Name == "SCRIPT DEBUG"
		if setting := resp.AppendCommand(nil, words); s.cluster != nil {
			s.onSuccess(sl, true, func() { s.keepSetting(sl, setting) })
		}
	case command.ChangeRights:
		s.onSuccess(sl, false, func() { s.hub.aclChanges.Add(1) })
	}
}

// onSuccess calls apply unless the reply is an error. barrier makes later commands wait for that.
func (s *Session) onSuccess(sl *slot, barrier bool, apply func()) {
	s.barrier = s.barrier || barrier
	sl.kind = following
	sl.then = func(reply resp.Reply) resp.Reply {
		if !reply.Failed() {
			apply()
		}
		return reply
	}
}

func (s *Session) logIn(sl *slot, user, password string) {
	s.login.User, s.login.Password, s.login.Authenticated = user, password, true
	// Within EXEC's reply, a dropped error would let the next reply pass for a success.
	s.databases, s.pinned = nil, s.pinned || sl.parent != nil
	s.prove()
	s.describe(func(c *observe.Client) { c.User = user })
	s.closeOthers(sl.root().link)
}

func (s *Session) rename(name string) {
	s.name = name
	s.describe(func(c *observe.Client) { c.Name = name })
}

func (s *Session) trackHello(sl *slot, words [][]byte) {
	var credentials []string
	var name *string
	for i := 2; i < len(words); i++ {
		switch {
		case is(words[i], "AUTH") && i+2 < len(words):
			credentials = []string{string(words[i+1]), string(words[i+2])}
			i += 2
		case is(words[i], "SETNAME") && i+1 < len(words):
			name = new(string(words[i+1]))
			i++
		}
	}
	resp3 := s.login.RESP3
	if len(words) > 1 {
		resp3 = string(words[1]) == "3"
	}
	s.barrier, sl.kind = true, following
	sl.then = func(reply resp.Reply) resp.Reply {
		if reply.Failed() {
			if credentials != nil && reply.Is("-ERR") {
				// Redis 7.0 logs the user in before it meets a later, bad option. Only
				// the client's own connection now knows who the client is.
				s.pinned, s.deaf = true, s.deaf || s.cluster != nil
			}
			return reply
		}
		s.login.RESP3 = resp3
		s.prove()
		if name != nil {
			s.rename(*name)
		}
		if credentials != nil {
			s.logIn(sl, credentials[0], credentials[1])
		}
		s.closeOthers(sl.root().link)
		return reply
	}
}

func (s *Session) trackWatch(sl *slot) {
	if s.cluster == nil {
		s.watch = &watch{link: sl.link}
		return
	}
	s.onSuccess(sl, true, func() { s.watch = &watch{link: sl.link, at: sl.at} })
}

func (s *Session) reset(sl *slot) {
	sl.mute = sl.mute && !s.repliesOff
	s.forgetState()
	s.describe(func(c *observe.Client) { c.Name, c.User = "", "" })
	for _, o := range s.own {
		o.subscriptions, o.monitoring, o.Listening = subscriptions{}, false, false
	}
	s.closeOthers(sl.link)
}

// describe replaces the client's description, since events in flight still point to the old one.
func (s *Session) describe(change func(*observe.Client)) {
	client := *s.client
	change(&client)
	for _, name := range []*string{&client.Name, &client.User, &client.Library} {
		if len(*name) > maxNameBytes {
			*name = strings.Clone((*name)[:maxNameBytes])
		}
	}
	s.client = &client
}

// is compares a word with an option as Redis does: in any case, and up to a NUL.
func is(word []byte, option string) bool {
	word, _, _ = bytes.Cut(word, []byte{0})
	return len(word) == len(option) && strings.EqualFold(string(word), option)
}
