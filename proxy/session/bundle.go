package session

import (
	"bytes"
	"sync"

	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// bundler collects the wrapped writes that follow one another on a link, whoever
// sent them, until anything else is sent there or the hub writes to the servers.
type bundler struct {
	script repair.Bundle
	// compiled is not the hub's, which may hold the very command that makes a link seal.
	compiled []byte
	// open is nil while there are none.
	open *bundle
}

// bundle reads the reply to several writes' script, and gives each slot its element.
type bundle struct {
	slots []*slot
	// read counts the slots that are done, once the array has begun.
	read  int
	begun bool
	// failure is the error that came in place of the array.
	failure resp.Reply
}

var bundles = sync.Pool{New: func() any { return new(bundle) }}

// add sends the slot's write on its link.
func (b *bundler) add(sl *slot, call *policy.Call, plan repair.Plan, at *repair.Situation) {
	compiler := &sl.s.hub.compiler
	if b.open == nil || b.open.slots[0].link != sl.link || !compiler.Join(&b.script, call, plan, at) {
		b.Seal()
		compiler.Join(&b.script, call, plan, at)
		b.open, sl.link.Unsent = bundles.Get().(*bundle), b
	}
	b.open.slots = append(b.open.slots, sl)
}

// Seal puts the open bundle on its link.
func (b *bundler) Seal() {
	open := b.open
	if open == nil {
		return
	}
	first := open.slots[0]
	b.open, first.link.Unsent = nil, nil
	b.compiled = b.script.AppendEval(b.compiled[:0])
	if len(open.slots) > 1 {
		first.link.Send(b.compiled, open)
		return
	}
	first.link.Send(b.compiled, first)
	open.release()
}

func (b *bundle) release() {
	clear(b.slots)
	*b = bundle{slots: b.slots[:0]}
	bundles.Put(b)
}

// Unseen is 0, since every write's reply is looked at.
func (*bundle) Unseen() int { return 0 }

// Pass is never called.
func (*bundle) Pass([]byte, int) bool { return false }

// Begin starts the array, or one of its elements.
func (b *bundle) Begin(head resp.Reply) upstream.Extent {
	switch {
	case b.begun:
		return b.slots[b.read].Begin(head)
	case head[0] == resp.Array:
		return upstream.HeadOnly
	}
	b.failure = bytes.Clone(head)
	return upstream.Whole
}

// Data takes bytes of the current element.
func (b *bundle) Data(p []byte) {
	if b.begun {
		b.slots[b.read].Data(p)
	}
}

// End reports whether every write has had its reply.
func (b *bundle) End() (done bool) {
	switch {
	case b.failure != nil && repair.BrokeOff(b.failure):
		b.Lost(true)
		return true
	case b.failure != nil:
		// Redis turned the script away, as it would have each of the writes.
		for ; b.read < len(b.slots); b.read++ {
			b.slots[b.read].answerAll(b.failure)
		}
	case !b.begun:
		b.begun = true
	case b.slots[b.read].End():
		b.read++
	}
	if done = b.read == len(b.slots); done {
		b.release()
	}
	return done
}

// Lost tells the writes that have had no reply.
func (b *bundle) Lost(sent bool) {
	for _, sl := range b.slots[b.read:] {
		sl.Lost(sent)
	}
}
