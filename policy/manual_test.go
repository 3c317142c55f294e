package policy

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheManualExplainsEveryField(t *testing.T) {
	page, err := os.ReadFile("../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range slices.Concat(fileFields.Names(), ruleFields.Names(), retentionFields.Names()) {
		if !strings.Contains(string(page), "`"+field+"`") && !strings.Contains(string(page), "`"+field+": ") {
			t.Errorf("docs/policy.md does not explain %s", field)
		}
	}
}
