package render_test

import (
	"math"
	"testing"

	"github.com/keybound/keybound/internal/render"
)

func TestAmounts(t *testing.T) {
	for _, c := range [][2]string{
		{render.Number(999), "999"}, {render.Number(1234567), "1,234,567"}, {render.Number(-123), "-123"}, {render.Number(-1234), "-1,234"},
		{render.Counted(1, "key"), "1 key"}, {render.Counted(0, "key"), "0 keys"},
		{render.Size(1023), "1023 B"}, {render.Size(1536), "1.5 KiB"}, {render.Size(math.MaxInt64), "8.0 EiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
