package session

import (
	"bytes"
	"slices"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/upstream"
)

// converseInCluster deals with the roles that a cluster changes.
func (s *Session) converseInCluster(call *policy.Call, raw []byte) (handled, sent bool) {
	if !s.idle() {
		return true, false
	}
	switch spec := call.Spec; {
	case spec.Name == "ASKING":
		s.answer(replyOK)
	case spec.Name == "CLIENT CACHING" && len(s.settings) > 0:
		s.cluster.caching = slices.Clone(raw)
		s.answer(replyOK)
	case spec.Name == "CLIENT TRACKING" && slices.ContainsFunc(call.Words, func(word []byte) bool { return is(word, "REDIRECT") }):
		s.answerError("ERR a client id holds on one node of the cluster only: use RESP3 in place of REDIRECT")
	case spec.Role == command.Topology:
		s.standAlone(s.forward(call, raw, following), spec)
	case spec.Role == command.Watch && s.watch != nil:
		if s.locate(spec, call.Words).slot != s.watch.at.slot {
			s.answerError(crossSlot)
			break
		}
		// A WATCH that had to move would be split over two nodes.
		s.watch.at.precede(s.watch.link)
		s.sendOn(s.watch.link, raw, func(reply resp.Reply) resp.Reply {
			if isRedirect(reply) {
				s.watch.broken, reply = true, replyOK
			}
			return reply
		})
	case spec.Role == command.Unwatch && s.watch != nil:
		s.sendOn(s.watch.link, raw, func(reply resp.Reply) resp.Reply { return reply })
		s.watch = nil
	case spec.Name == "SUNSUBSCRIBE" && len(call.Words) == 1:
		return s.unsubscribeShards(call, raw), true
	default:
		return false, false
	}
	return true, true
}

func (s *Session) sendOn(link *upstream.Link, raw []byte, then func(resp.Reply) resp.Reply) {
	sl := s.owe(following)
	sl.then, s.barrier, s.sharing = then, true, false
	sl.send(link, raw)
}

// unsubscribeShards ends the shard subscriptions on every node. It returns false if there are none.
func (s *Session) unsubscribeShards(call *policy.Call, raw []byte) (found bool) {
	for _, o := range s.own {
		if o.shards > 0 {
			sl := s.owe(subscribing)
			s.trackSubscription(sl, call)
			sl.send(o.Link, raw)
			found = true
		}
	}
	return found
}

// resubscribe follows a shard channel whose slot has moved, unless the client is about to leave it.
func (s *Session) resubscribe(channel []byte) {
	if s.cluster.resetting {
		return
	}
	// Like a question of keybound's own, it keeps the client's next command waiting.
	sl := s.queue(subscribing)
	sl.hidden, sl.mute, s.barrier = true, true, true
	sl.confirms, sl.at = "ssubscribe", place{routed: true, slot: route.Slot(channel)}
	sl.send(s.ownLink(s.ownerOf(sl.at.slot)).Link, resp.Encode("SSUBSCRIBE", string(channel)))
}

// keepSetting repeats a command that pinned the client on its other connections, and on those to come.
func (s *Session) keepSetting(sl *slot, setting []byte) {
	s.settings = append(slices.DeleteFunc(s.settings, func(old []byte) bool { return slices.Equal(old, setting) }), setting)
	s.deaf = s.deaf || len(s.settings) > maxSettings
	for _, o := range s.own {
		if o.Link != sl.root().link && !o.scratch {
			o.Post(setting)
		}
	}
	if bytes.Contains(bytes.ToUpper(setting), []byte("\nBCAST\r")) {
		// Such a client hears of keys that it has never read.
		s.cluster.hearsAll = true
		for _, addr := range s.cluster.routes.Primaries {
			s.ownLink(addr)
		}
	}
}

// mirror repeats a subscription to keyspace events, or its end, on the other
// primaries. Unlike messages, these events stay on the node that has the key.
func (s *Session) mirror(sl *slot, call *policy.Call) {
	words := slices.DeleteFunc(slices.Clone(call.Words[1:]), func(name []byte) bool { return !bytes.HasPrefix(name, []byte("__key")) })
	subscribes := call.Spec.Role == command.Subscribe
	if sl.at.slot != noSlot || sl.confirms == "sunsubscribe" || (len(words) == 0 && len(call.Words) > 1) || (!subscribes && !s.cluster.hearsAll) {
		return
	}
	s.cluster.hearsAll = true
	for _, addr := range s.cluster.routes.Primaries {
		if addr != sl.link.Port.Addr {
			twin := s.hide(subscribing, sl)
			twin.confirms, twin.frames = sl.confirms, len(words)
			twin.send(s.ownLink(addr).Link, resp.AppendCommand(nil, append([][]byte{call.Words[0]}, words...)))
		}
	}
}
