package session

import (
	"bytes"
	"slices"
	"sync"

	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/upstream"
)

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

// admits reports whether nobody could tell that the slot's write was in the bundle.
func (b *bundle) admits(sl *slot) bool {
	return !repair.Awaited(&sl.write.notes[0].Verdict) || !slices.ContainsFunc(b.slots, func(other *slot) bool {
		return other.s == sl.s || bytes.Equal(other.write.keys, sl.write.keys)
	})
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
