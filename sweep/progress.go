package sweep

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/render"
)

const (
	barWidth  = 24
	barPeriod = 100 * time.Millisecond
	// clearLine moves to the start of the terminal's line and erases it.
	clearLine = "\r\x1b[K"
)

// Bar draws a run's progress on one line of a terminal.
type Bar struct {
	Terminal io.Writer
	drawn    time.Time
}

// Draw is an Options.Progress.
func (b *Bar) Draw(done, expected int64) {
	if done < expected && time.Since(b.drawn) < barPeriod {
		return
	}
	b.drawn = time.Now()
	// Keys come and go, and a server may not tell their number.
	expected = max(expected, done, 1)
	filled := int(done * barWidth / expected)
	fmt.Fprintf(b.Terminal, "%s[%-*s] %3d%%  %s", clearLine, barWidth, strings.Repeat("=", filled), done*100/expected, render.Counted(done, "key"))
}

// Erase clears the line for what follows.
func (b *Bar) Erase() { fmt.Fprint(b.Terminal, clearLine) }
