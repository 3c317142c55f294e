package session

import (
	"slices"
	"sync"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/upstream"
)

// deal is a run of reads that share a slot, handed out to the nodes of a cluster.
// Their replies are held until all have come, or for a tick or two, so it is only
// for a client whose replies have been small, and who gets no pushes between them.
type deal struct {
	slot  *slot
	hands []hand
	// order holds, for each read, the hand that has it.
	order []uint8
	// given counts the replies that have been taken from the hands.
	given int
	// reads is the run as its client sent it, and later its replies.
	reads []byte
	// strays has the reads that follow a redirect, by their place in the run.
	strays map[int]*slot
}

// hand is one node's share of a deal. It reads that node's replies.
type hand struct {
	deal    *deal
	link    *upstream.Link
	due     int
	replies []byte
	// merged is how much of replies the client has been given.
	merged int
}

var deals = sync.Pool{New: func() any { return new(deal) }}

// dealReads sends the reads of one key each at the start of input, and returns their bytes.
func (s *Session) dealReads(input []byte) (used int) {
	h, c := s.hub, s.cluster
	d := deals.Get().(*deal)
	h.hands = append(h.hands[:0], make([]uint8, len(c.routes.Primaries))...)
	most := s.earned - s.inFlight
	if !s.sharing && s.owing == 0 {
		most = min(s.earned, clusterShare-s.inFlight)
	}
	for ; most > 0 && used < len(input); most-- {
		spec, words, size := s.nextRead(input[used:])
		if size == 0 || spec.Spread != command.OneNode {
			break
		}
		key := spec.OnlyKey(words)
		if key == 0 {
			break
		}
		at := place{slot: route.Slot(words[key])}
		node := c.routes.OwnerOf(at.slot)
		if node == route.NoOwner || !c.admit(&at) {
			break
		}
		if h.hands[node] == 0 {
			link := s.linkTo(int(node))
			if link == nil || !link.Ready() {
				break
			}
			h.hands[node] = d.addHand(link)
		}
		i := h.hands[node] - 1
		d.hands[i].due++
		d.hands[i].link.Port.Stage(input[used : used+size])
		d.order = append(d.order, i)
		h.batch.Commands[spec.ID]++
		used += size
	}
	if used == 0 {
		deals.Put(d)
		return 0
	}
	sl := s.owe(passing)
	sl.deal, sl.holds, sl.commands = d, len(d.hands), len(d.order)
	d.slot, d.reads = sl, append(d.reads[:0], input[:used]...)
	h.counted, s.inFlight = true, s.inFlight+sl.commands-1
	c.deals++
	s.wakeAtTick()
	for i := range d.hands {
		d.hands[i].link.Used = h.now
		d.hands[i].link.Send(nil, &d.hands[i])
	}
	return used
}

// linkTo is the link to a node on the path that the client is on, or nil.
func (s *Session) linkTo(node int) *upstream.Link {
	if !s.sharing {
		return s.ownLink(s.addr(node)).Link
	}
	return s.sharedLink(node)
}

// addHand returns the number of hands.
func (d *deal) addHand(link *upstream.Link) uint8 {
	d.hands = slices.Grow(d.hands, 1)[:len(d.hands)+1]
	added := &d.hands[len(d.hands)-1]
	*added = hand{deal: d, link: link, replies: added.replies[:0]}
	return uint8(len(d.hands))
}

// appendReady takes replies in the order of their reads, up to the first that has not come.
func (d *deal) appendReady(dst []byte) []byte {
	for ; d.given < len(d.order); d.given++ {
		from := &d.hands[d.order[d.given]]
		size, _ := resp.Whole(from.replies[from.merged:], 1)
		reply := from.replies[from.merged:][:size]
		if d.strays != nil && d.strays[d.given] != nil {
			if !d.strays[d.given].done {
				break
			}
			reply = d.strays[d.given].out
		}
		if size == 0 {
			break
		}
		dst, from.merged = append(dst, reply...), from.merged+size
	}
	return dst
}

// tendDeals keeps a slow node from holding up the replies that come before its own.
func (s *Session) tendDeals() {
	if s.cluster.deals == 0 {
		return
	}
	if sl := s.first; sl.deal != nil && s.hub.now-sl.turn >= TickEvery {
		s.port.Write(sl.deal.appendReady(nil))
	}
	s.wakeAtTick()
}

// merge hands on the replies once all have come.
func (d *deal) merge() {
	all := d.appendReady(d.reads[:0])
	sl := d.slot
	sl.emit(all)
	if len(all) <= bulkBytes {
		*d = deal{hands: d.hands[:0], order: d.order[:0], reads: all}
		deals.Put(d)
	}
	sl.deal = nil
	sl.s.cluster.deals--
	sl.complete()
}

// Unseen is all the replies that are due, since only an error can be a redirect.
func (h *hand) Unseen() int { return h.due }

// Pass keeps whole replies.
func (h *hand) Pass(replies []byte, count int) (done bool) {
	h.Data(replies)
	if h.due -= count; h.due > 0 {
		return false
	}
	h.deal.slot.unhold()
	return true
}

// Begin gives a read that is turned away a slot of its own, which follows the redirect as any other does.
func (h *hand) Begin(head resp.Reply) upstream.Extent {
	if !isRedirect(head) {
		return upstream.Whole
	}
	d, position := h.deal, len(h.deal.order)
	for due := h.due; due > 0; {
		if position--; &d.hands[d.order[position]] == h {
			due--
		}
	}
	s, read := d.slot.s, resp.Decode(d.reads)[position]
	stray := s.hide(passing, d.slot)
	stray.mute, stray.link, stray.at = false, h.link, s.locate(command.Lookup(read.Words), read.Words)
	stray.request.Set(read.Raw)
	if d.strays == nil {
		d.strays = map[int]*slot{}
	}
	d.strays[position] = stray
	stray.answerAll(head)
	return upstream.Whole
}

// Data keeps bytes of the current reply.
func (h *hand) Data(p []byte) { h.replies = append(h.replies, p...) }

// End counts the current reply.
func (h *hand) End() (done bool) { return h.Pass(nil, 1) }

// Lost ends the conversation after the replies that are ready. The link was ready too, so the reads may have left.
func (h *hand) Lost(bool) {
	sl := h.deal.slot
	sl.out = h.deal.appendReady(sl.out)
	sl.Lost(true)
}
