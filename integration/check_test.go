package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/keybound/keybound/integration/harness"
)

func TestCheck(t *testing.T) {
	hub := harness.Path("configs/hub-server.yaml")
	invalid := harness.WriteFile(t, "invalid.yaml", "version: 1\nrules:\n  - key: a:<s:x|y>\n    ttl: 60\n")
	doubtful := harness.WriteFile(t, "doubtful.yaml", "version: 1\nrules:\n  - key: \"<s:x|y>\\e*\"\n    ttl: 1h\n")
	tests := []struct {
		name string
		args []string
		code int
		says string
	}{
		{"the shipped policies pass without a warning", []string{"--strict", hub, harness.Path("configs/retention.yaml")}, 0, "ok, 19 rules"},
		{"an invalid file fails, with its place", []string{invalid, hub}, 1, "invalid.yaml:4:10: error: ttl: 60 has no unit; write 60s"},
		{"a warning passes, and its key stays text", []string{doubtful}, 0, `doubtful.yaml:3:10: warning: * in <s:x|y>\x1b*`},
		{"a warning fails if strict", []string{"--strict", doubtful}, 1, "1 warning"},
		{"a template stays in its Markdown cell", []string{"--format", "markdown", doubtful}, 0, `\|`},
		{"hub-server's queues need a hash tag on a cluster", []string{"--cluster", hub}, 0, "pending_tasks:{<userID>}"},
		{"an unreadable file outranks an invalid one, which is still told", []string{"absent.yaml", invalid}, 2, "has no unit"},
		{"a directory is unreadable", []string{t.TempDir()}, 2, "is a directory"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := harness.Run(t, append([]string{"check"}, test.args...)...)
			if got.Code != test.code || !strings.Contains(got.Stdout+got.Stderr, test.says) {
				t.Errorf("got %+v, want code %d and %q", got, test.code, test.says)
			}
		})
	}
	t.Run("JSON has each problem's parts", func(t *testing.T) {
		var got struct {
			Files []struct {
				Valid  bool
				Errors []struct {
					Line, Column int
					Suggestion   string
				}
			}
		}
		out := harness.Run(t, "check", "--format", "json", hub, invalid).Stdout
		if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Files) != 2 || !got.Files[0].Valid || len(got.Files[1].Errors) != 1 {
			t.Fatalf("got %s (%v)", out, err)
		}
		if first := got.Files[1].Errors[0]; first.Line != 4 || first.Column != 10 || !strings.Contains(first.Suggestion, "60s") {
			t.Errorf("got %+v", first)
		}
	})
}

func TestPresetsAreListedAndPrinted(t *testing.T) {
	if got := harness.Run(t, "presets"); got.Code != 0 || !strings.Contains(got.Stdout, "rate-limiter-flexible") {
		t.Errorf("got %+v", got)
	}
	printed := harness.Run(t, "presets", "bullmq", "--prefix", "jobs").Stdout
	if got := harness.Run(t, "check", harness.WriteFile(t, "p.yaml", printed)); got.Code != 0 || !strings.Contains(printed, "'jobs:<queue>:events'") {
		t.Errorf("got %+v for\n%s", got, printed)
	}
	if got := harness.Run(t, "presets", "celry"); got.Code != 2 || !strings.Contains(got.Stderr, `did you mean "celery"?`) {
		t.Errorf("got %+v", got)
	}
}
