package wire

import "testing"

func TestABlockHoldsWhatItWasTakenForAndUnderTwiceThat(t *testing.T) {
	for class := smallestBits; class <= largestBits+1; class++ {
		for _, size := range []int{1 << class, blockBytes(class) - 1, blockBytes(class), blockBytes(class) + 1} {
			b := take(size)
			if len(b.bytes) < size || len(b.bytes) >= 2*size {
				t.Errorf("%d bytes got a block of %d", size, len(b.bytes))
			}
			b.giveBack()
		}
	}
}

func TestACommandWithAValueOfAPowerOfTwoWastesLittle(t *testing.T) {
	for _, value := range []int{1 << 10, 64 << 10, 1 << 20} {
		if got := len(take(value + 100).bytes); got > value*5/4 {
			t.Errorf("a value of %d bytes got a block of %d", value, got)
		}
	}
}
