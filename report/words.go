package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

// blank fills a cell that has nothing to say.
const blank = "-"

// roughly rounds a duration to its two largest units.
func roughly(d time.Duration) string {
	switch {
	case d >= 24*time.Hour:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	default:
		d = max(d.Round(time.Millisecond), time.Millisecond)
	}
	return policy.FormatDuration(d)
}

func times(n uint64) string {
	if n == 1 {
		return "once"
	}
	return render.Counted(n, "time")
}

// span is "5m", or "4m30s to 5m30s".
func span(low, high string) string {
	if low == high {
		return low
	}
	return low + " to " + high
}

// mostFirst lists the names by falling count.
func mostFirst(counts audit.Counts) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

// some lists the first few names, and says how many more there are.
func some(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), render.Number(len(names)-most))
	}
	return strings.Join(names, ", ")
}

// sentence gives advice, which is worded to follow a colon, a capital and a full stop.
func sentence(advice string) string {
	if advice == "" {
		return ""
	}
	first, length := utf8.DecodeRuneInString(advice)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(advice[length:], ".") + "."
}
