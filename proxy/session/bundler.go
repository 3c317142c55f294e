package session

import (
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

const openBundles = 32

// bundler collects the wrapped writes that follow one another on a link, whoever
// sent them, until anything else is sent there or the hub writes to the servers.
// A write may overtake those of other clients, which nobody has had a reply to.
type bundler struct {
	link *upstream.Link
	// open are the bundles in their order, and scripts theirs.
	open    []*bundle
	scripts [openBundles]repair.Bundle
	// sealed counts the bundles before open.
	sealed int
	// compiled is not the hub's, which may hold the very command that makes a link seal.
	compiled []byte
}

// add puts the slot's write in the first bundle that takes it, from its client's last one on.
func (b *bundler) add(sl *slot, call *policy.Call, plan repair.Plan, at *repair.Situation) {
	s := sl.s
	if b.link != sl.link {
		b.Seal()
	}
	i := max(s.lastBundle-b.sealed, 0)
	for ; i < len(b.open); i++ {
		if b.open[i].admits(sl) && s.hub.compiler.Join(&b.scripts[i], call, plan, at) {
			break
		}
	}
	if i == openBundles {
		b.Seal()
		i = 0
	}
	if i == len(b.open) {
		s.hub.compiler.Join(&b.scripts[i], call, plan, at)
		b.open, b.link, sl.link.Unsent = append(b.open, bundles.Get().(*bundle)), sl.link, b
	}
	b.open[i].slots, s.lastBundle = append(b.open[i].slots, sl), b.sealed+i
}

// Seal puts the open bundles on their link.
func (b *bundler) Seal() {
	link := b.link
	if link == nil {
		return
	}
	b.link, link.Unsent = nil, nil
	for i, open := range b.open {
		b.compiled = b.scripts[i].AppendEval(b.compiled[:0])
		if len(open.slots) > 1 {
			link.Send(b.compiled, open)
			continue
		}
		link.Send(b.compiled, open.slots[0])
		open.release()
	}
	clear(b.open)
	b.open, b.sealed = b.open[:0], b.sealed+len(b.open)
}
