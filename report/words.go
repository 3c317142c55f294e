package report

import (
	"fmt"
	"strconv"
)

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
