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
func (c *Copy) Set(p []byte) { c.Keep(append(c.Room(len(p)), p...)) }

// Room gives up the content for room to append n bytes to.
func (c *Copy) Room(n int) []byte {
	if n > cap(c.bytes) && n > smallCopy {
		c.Clear()
		c.block = take(n)
		c.bytes = c.block.bytes
	}
	c.bytes = c.bytes[:0]
	return c.bytes
}

// Keep makes part of what was appended to the room the content.
func (c *Copy) Keep(p []byte) { c.bytes = p }

// Clear empties the copy.
func (c *Copy) Clear() {
	if c.bytes = c.bytes[:0]; c.block != nil {
		c.block.giveBack()
		*c = Copy{}
	}
}
