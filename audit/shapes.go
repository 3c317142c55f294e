package audit

import "github.com/keybound/keybound/policy"

const (
	// exactPerBatch keys of each batch go through inference whatever is known of them.
	exactPerBatch = 32
	// trustAfter is how many keys of a shape in a row must get the same row.
	trustAfter    = 16
	shapeSlots    = 1 << 12
	maxShapeBytes = 256
	shortestID    = 3
)

// shapes spares a flood of unmatched keys the cost of inference. It knows the row
// of keys that differ only in their numbers, once inference has agreed on it.
type shapes struct {
	slots  *[shapeSlots]shape
	buffer [maxShapeBytes]byte
}

type shape struct {
	hash   uint64
	row    *row
	agreed int
}

const (
	digit = 1 << iota
	hexLetter
)

var hexClasses = func() (classes [256]uint8) {
	for _, c := range "0123456789" {
		classes[c] = digit
	}
	for _, c := range "abcdef" {
		classes[c] = hexLetter
	}
	return classes
}()

// of returns the slot of the key's shape, taking it over if another had it.
func (s *shapes) of(key []byte) *shape {
	if s.slots == nil {
		s.slots = new([shapeSlots]shape)
	}
	if len(key) <= maxShapeBytes {
		key = s.blankNumbers(key)
	}
	hash := policy.KeyHash(0, key)
	slot := &s.slots[hash%shapeSlots]
	if slot.hash != hash {
		*slot = shape{hash: hash}
	}
	return slot
}

// blankNumbers leaves of each decimal or hexadecimal number only which it is, and the latter's length.
func (s *shapes) blankNumbers(key []byte) []byte {
	out := s.buffer[:0]
	copied := 0
	for i := 0; i < len(key); i++ {
		start, holds := i, uint8(0)
		for ; i < len(key) && hexClasses[key[i]] != 0; i++ {
			holds |= hexClasses[key[i]]
		}
		if i-start >= shortestID && holds&digit != 0 {
			length := byte(i-start) * (holds / hexLetter)
			out, copied = append(append(out, key[copied:start]...), holds, length), i
		}
	}
	return append(out, key[copied:]...)
}

func (s *shape) learn(r *row) {
	if s.row != r {
		s.row, s.agreed = r, 0
	}
	s.agreed++
}
