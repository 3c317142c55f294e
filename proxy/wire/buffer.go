package wire

// Buffer is a queue of bytes that holds no memory while it is empty.
type Buffer struct {
	block *block
	// data is the part of block that has been written; read of it is consumed.
	data []byte
	read int
}

// Len is the number of bytes in the queue.
func (b *Buffer) Len() int { return len(b.data) - b.read }

// Bytes is the queue's content, valid until the buffer next changes.
func (b *Buffer) Bytes() []byte { return b.data[b.read:] }

// Write adds bytes at the end.
func (b *Buffer) Write(p []byte) {
	switch {
	case len(p) > cap(b.data)-len(b.data):
		b.Reserve(len(p))
	case len(p) > 0 && b.Holds(p):
		b.data = b.data[:len(b.data)+len(p)]
		return
	}
	b.data = append(b.data, p...)
}

// Reserve makes room for n more bytes.
func (b *Buffer) Reserve(n int) {
	size := b.Len() + n
	switch {
	case n <= cap(b.data)-len(b.data):
		return
	case size <= cap(b.data) && b.read >= b.Len():
		b.data, b.read = b.data[:copy(b.data, b.Bytes())], 0
		return
	}
	// Growing by doubling keeps the copying linear.
	grown := take(max(size, 2*b.Len()))
	data := grown.bytes[:copy(grown.bytes, b.Bytes())]
	b.Reset()
	b.block, b.data = grown, data
}

// Spare is the room after the queue's end. Writing bytes that lie there copies nothing.
func (b *Buffer) Spare() []byte { return b.data[len(b.data):cap(b.data)] }

// Holds reports whether p was read into the spare room.
func (b *Buffer) Holds(p []byte) bool { return len(b.Spare()) > 0 && &b.Spare()[0] == &p[0] }

// Discard drops n bytes from the front.
func (b *Buffer) Discard(n int) {
	if b.read += n; b.read == len(b.data) {
		b.Reset()
	}
}

// Reset empties the buffer.
func (b *Buffer) Reset() {
	if b.block == nil {
		return
	}
	b.block.giveBack()
	*b = Buffer{}
}
