package render

import (
	"fmt"
	"strconv"
)

// Number groups the digits of a count by three.
func Number[N int | int64 | uint64](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Counted is "1 key" or "2 keys".
func Counted[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Size is "512 B" or "1.5 MiB".
func Size(bytes int64) string {
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	amount, unit := float64(bytes)/1024, 0
	for ; amount >= 1024; unit++ {
		amount /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", amount, "KMGTPE"[unit])
}
