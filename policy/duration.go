package policy

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	oneDay = 24 * time.Hour
	// longestDuration leaves room for jitter below the 292 years of a Duration.
	longestDuration = 36500 * oneDay
)

var (
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": oneDay, "w": 7 * oneDay,
	}
	durationTerm = regexp.MustCompile(`(\d{1,18}(?:\.\d{1,9})?) *(ms|[smhdw]) *`)
	durationText = regexp.MustCompile(`^(?:` + durationTerm.String() + `){1,6}$`)
	bareNumber   = regexp.MustCompile(`^\d+(\.\d+)?$`)
)

// ParseDuration reads a duration such as 500ms, 90s, 1h30m or 30d.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	lower := strings.ToLower(text)
	switch number, capitalM := strings.CutSuffix(text, "M"); {
	case bareNumber.MatchString(text):
		return 0, fmt.Errorf("%s has no unit; write %[1]ss for seconds, or use ms, m, h or d", text)
	case capitalM && bareNumber.MatchString(number):
		return 0, fmt.Errorf("%s could be minutes or months; write %sm for minutes, or count in days, as in 30d", text, number)
	case !durationText.MatchString(lower):
		return 0, fmt.Errorf("%q is not a duration; write one such as 500ms, 90s, 5m, 24h, 30d or 1h30m", text)
	}
	millis := new(big.Rat)
	for _, term := range durationTerm.FindAllStringSubmatch(lower, -1) {
		count, _ := new(big.Rat).SetString(term[1])
		millis.Add(millis, count.Mul(count, big.NewRat(durationUnits[term[2]].Milliseconds(), 1)))
	}
	switch {
	case millis.Cmp(big.NewRat(longestDuration.Milliseconds(), 1)) > 0:
		return 0, fmt.Errorf("%s is over the limit of 100 years; write at most %s", text, FormatDuration(longestDuration))
	case !millis.IsInt():
		return 0, fmt.Errorf("%s is finer than Redis counts; write whole milliseconds", text)
	}
	return time.Duration(millis.Num().Int64()) * time.Millisecond, nil
}

// FormatDuration writes a duration as a policy would, to the millisecond: 30d,
// 24h, 1h30m. It counts in days from two days up.
func FormatDuration(d time.Duration) string {
	var out []byte
	millis := d.Milliseconds()
	if millis == 0 {
		return "0s"
	}
	if millis < 0 {
		out, millis = append(out, '-'), -millis
	}
	for _, name := range []string{"d", "h", "m", "s", "ms"} {
		unit := durationUnits[name].Milliseconds()
		if count := millis / unit; count > 1 || count == 1 && name != "d" {
			out = append(strconv.AppendInt(out, count, 10), name...)
			millis %= unit
		}
	}
	return string(out)
}
