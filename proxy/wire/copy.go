package wire

// smallCopy is the most memory that a cleared Copy keeps.
const smallCopy = 2 << 10

// Copy keeps a command that may have to be sent again. A large one borrows its
// memory from the pools, since a flow of them would keep the collector busy.
type Copy struct {
	bytes []byte
	block *block
}

// Bytes is the content, valid until the copy next changes.
func (c *Copy) Bytes() []byte { return c.bytes }

// Set replaces the content. p may be the content itself.
func (c *Copy) Set(p []byte) {
	if len(p) > cap(c.bytes) && len(p) > smallCopy {
		c.Clear()
		c.block = take(len(p))
		c.bytes = c.block.bytes
	}
	c.bytes = append(c.bytes[:0], p...)
}

// Clear empties the copy.
func (c *Copy) Clear() {
	if c.bytes = c.bytes[:0]; c.block != nil {
		c.block.giveBack()
		*c = Copy{}
	}
}
