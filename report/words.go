package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
)

// blank fills a cell that has nothing to say.
const blank = "-"

// number groups the digits by three.
func number[N int | int64 | uint64](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// counted is "1 key" or "2 keys".
func counted[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func size(bytes int64) string {
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	amount, unit := float64(bytes)/1024, 0
	for ; amount >= 1024; unit++ {
		amount /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", amount, "KMGTPE"[unit])
}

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
		return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), number(len(names)-most))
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
