package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func explainArgs(mode, command string, flags ...string) []string {
	args := append([]string{"explain", "--policy", harness.Path("configs/hub-server.yaml"), "--mode", mode}, flags...)
	return append(append(args, "--"), strings.Split(command, " ")...)
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		name, mode, command string
		want                []string
	}{
		{"a read passes", "enforce", "GET anything", []string{"verdict pass", "Redis gets GET anything"}},
		{"audit only reports", "audit", "SET kicked:1 x", []string{"rule kicked:<connID>", "missing-ttl", "verdict report", "Redis gets SET kicked:1 x\n"}},
		{"a SET gets its TTL in place", "repair", "set kicked:1 x", []string{"verdict repair", "Redis gets set kicked:1 x PX 60000"}},
		{"a push is wrapped", "repair", "RPUSH pending_tasks:1 x", []string{"keep the newest 256", "Redis gets EVAL"}},
		{"a blocking move is followed", "repair", "BLMOVE a pending_tasks:1 LEFT LEFT 0", []string{"and after LTRIM pending_tasks:1 0 255"}},
		{"a refusal is worded", "enforce", "SET at_blacklist:1 x", []string{"verdict refuse", "-POLICY missing-ttl: ", "Redis gets nothing"}},
		{"words may look like flags", "enforce", "LTRIM pending_tasks:1 -256 -1", []string{"Redis gets LTRIM pending_tasks:1 -256 -1"}},
		{"an unknown command is not called clean", "enforce", "NEW.WRITE k", []string{"verdict unchecked"}},
		{"a key stays text", "audit", "SET \x1b[2J x", []string{`key \x1b[2J`, "none matches"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := harness.Run(t, explainArgs(c.mode, c.command)...)
			var got strings.Builder
			for line := range strings.Lines(result.Stdout) {
				got.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
			}
			for _, want := range c.want {
				if result.Code != 0 || !strings.Contains(got.String(), want) {
					t.Errorf("no %q in %+v", want, result)
				}
			}
		})
	}
}

func TestWhatExplainShowsDoesTheRepair(t *testing.T) {
	var explained struct{ Sent [][]string }
	result := harness.Run(t, explainArgs("enforce", "RPUSH pending_tasks:1"+strings.Repeat(" x", 300), "--format", "json")...)
	must(t, json.Unmarshal([]byte(result.Stdout), &explained))
	direct := redistest.Start(t).Raw()
	for _, command := range explained.Sent {
		direct.Do(command...)
	}
	if got := direct.Do("LLEN", "pending_tasks:1") + direct.Do("TTL", "pending_tasks:1"); !strings.HasPrefix(got, ":256\r\n:86") {
		t.Errorf("got %q", got)
	}
}
