package wire

import (
	"math/bits"
	"sync"
)

// block is memory that buffers and copies take turns to use.
type block struct{ bytes []byte }

const (
	smallestBits = 10
	largestBits  = 24
)

// pools keep blocks by size. The collector empties them, so a burst's memory goes back.
var pools [largestBits + 1]sync.Pool

// blockBytes is an eighth more than a power of two. Values often are one, and must fit with their command.
func blockBytes(class int) int { return 9 << class / 8 }

// classOf is the first class whose blocks have size bytes.
func classOf(size int) int { return max(bits.Len64(uint64(size-1)*8/9), smallestBits) }

func take(size int) *block {
	class := classOf(size)
	if class > largestBits {
		return &block{make([]byte, size)}
	}
	if pooled, ok := pools[class].Get().(*block); ok {
		return pooled
	}
	return &block{make([]byte, blockBytes(class))}
}

func (b *block) giveBack() {
	if class := classOf(len(b.bytes)); class <= largestBits {
		pools[class].Put(b)
	}
}
