package session

import (
	"cmp"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// complaints are the errors that leave a transaction sound. A server that aborts it has other words.
var complaints = map[command.Role]string{
	command.Multi: "-ERR MULTI calls can not be nested\r\n",
	command.Watch: "-ERR WATCH inside MULTI is not allowed\r\n",
}

func (s *Session) beginTransaction(call *policy.Call, raw []byte) bool {
	p := s.hub.policy
	// Taking a transaction back would end its WATCH, and in a cluster its node is not known yet.
	streamed := s.cluster == nil && (s.watch == nil || p.Mode == policy.Audit)
	tx := &transaction{policy: p, streamed: streamed, db: s.login.DB, discard: discardCommand}
	link := s.rehearsalLink(tx)
	if link == nil {
		return false
	}
	sl := s.oweFor(call, following, link)
	s.barrier = true
	sl.then = func(reply resp.Reply) resp.Reply {
		if !link.Ready() && s.proved && !tx.streamed {
			reply = replyOK
		}
		if !reply.Failed() {
			s.tx = tx
		}
		return reply
	}
	sl.send(link, raw)
	if !tx.streamed {
		s.takeBack(tx, link, s.hide(following, sl))
	}
	return true
}

// takeBack discards what Redis has of the transaction, through the given slot.
func (s *Session) takeBack(tx *transaction, link *upstream.Link, sl *slot) {
	tx.streamed = false
	sl.then = func(reply resp.Reply) resp.Reply {
		if reply.Failed() && s.tx == tx && link.Ready() {
			tx.discard = abortCommand
			link.Post(abortCommand)
		}
		return nil
	}
	sl.send(link, discardCommand)
}

// rehearsalLink is where the transaction's commands go before EXEC, or nil if they must wait.
func (s *Session) rehearsalLink(tx *transaction) *upstream.Link {
	var link *upstream.Link
	if s.cluster == nil {
		link = s.path(0, false)
	} else {
		// A CLIENT CACHING is for the transaction itself.
		caching := s.cluster.caching
		link = s.clusterPath(&place{slot: noSlot}, false)
		s.cluster.caching = caching
	}
	if link != nil && s.watch != nil && !tx.streamed {
		// A DISCARD would end the WATCH.
		return s.scratchLink(s.watch.link.Port.Addr).Link
	}
	return link
}

// oweQueued queues the slot for a command's reply inside MULTI. rehearsal is the link that it is rehearsed on, if any.
func (s *Session) oweQueued(kind command.Role, rehearsal *upstream.Link) *slot {
	tx, sl := s.tx, s.owe(following)
	sl.then = func(reply resp.Reply) resp.Reply {
		if rehearsal != nil && (!rehearsal.Ready() || isRedirect(reply)) {
			reply = resp.Reply(cmp.Or(complaints[kind], string(replyQueued)))
		}
		tx.failed = tx.failed || (reply.Failed() && string(reply) != complaints[kind])
		return reply
	}
	return sl
}

// rehearse gets the reply that a command would have got when it was queued.
func (s *Session) rehearse(link *upstream.Link, raw []byte, kind command.Role) {
	tx, sl := s.tx, s.oweQueued(kind, link)
	multi := s.hide(following, sl)
	multi.then = func(reply resp.Reply) resp.Reply {
		if reply.Failed() && link.Ready() {
			// The user has just lost the right to MULTI, so the rehearsal will run for real.
			sl.Lost(true)
		}
		return nil
	}
	multi.send(link, multiCommand)
	sl.send(link, raw)
	s.hide(passing, sl).send(link, tx.discard)
}
