package integration

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

// gated prepares keybound run round a shell script, in which r is redis-cli on REDIS_URL.
func gated(t *testing.T, policy, upstream, script string, flags ...string) *exec.Cmd {
	t.Helper()
	return harness.Command(t, slices.Concat(
		[]string{"run", "--policy", harness.WriteFile(t, "policy.yaml", policy), "--upstream", upstream}, flags,
		[]string{"--", "sh", "-c", `r() { redis-cli -u "$REDIS_URL" "$@"; }; ` + script})...)
}

func TestRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, script string
		flags        []string
		code         int
		want         []string
	}{
		{"correct code passes", "r SET job:1 v EX 60", nil, 0, []string{"No findings.", "Gate passed"}},
		{"a fault in the very last write fails", "r SET job:1 v", nil, 1, []string{"P1 missing-ttl job:<id>", "Gate failed"}},
		{"a P2 passes by default", "r SET job:1 v EX 9999", nil, 0, []string{"P2 ttl-too-long"}},
		{"a P2 fails if asked", "r SET job:1 v EX 9999", []string{"--fail-on", "P2"}, 1, []string{"Gate failed"}},
		{"never only reports", "r SET job:1 v", []string{"--fail-on", "never"}, 0, []string{"P1 missing-ttl"}},
		{"the command's failure wins over the gate's", "r SET job:1 v; exit 42", nil, 42, []string{"P1 missing-ttl", "code 42"}},
		{"death by a signal is passed on", "kill -KILL $$", nil, 137, []string{"code 137"}},
		{"a command that never connects is not called clean", "true", nil, 0, []string{"No command reached keybound"}},
		{"a script is not called clean", `r EVAL "return redis.call('SET', 'job:1', 'v')" 0`, nil, 0, []string{"in what was checked", "1 script call"}},
		{"a fault that cleanup hides is not called clean", `printf 'SET job:1 v\nDEL job:1\n' | r`, nil, 0, []string{"in what was checked", "1 write under job:<id> and never an expiry"}},
		{"a sure fault outlives a flush", `printf 'SET job:1 v\nFLUSHDB\n' | r`, nil, 1, []string{"P1 missing-ttl"}},
		{"a write that is flushed away is not called clean", `printf 'INCR job:1\nFLUSHDB\n' | r`, nil, 0, []string{"in what was checked", "1 write flushed away"}},
		{"an expiry that follows is clean", `printf 'SET job:1 v\nEXPIRE job:1 60\nDEL job:1\n' | r`, nil, 0, []string{"No findings."}},
		{"a Redis that dies before the check fails", `r SET job:1 v; r SHUTDOWN NOSAVE; true`, nil, 1, []string{"could not be judged"}},
		{"the mode can be raised", "r SET job:1 v EX 9999", []string{"--mode", "enforce"}, 0, []string{"POLICY ttl-too-long"}},
		{"each variable names the proxy", `[ "$REDIS_URL $REDIS_ADDR" = "redis://$REDIS_HOST:$REDIS_PORT 127.0.0.1:$REDIS_PORT" ]`, nil, 0, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			policy := jobsPolicy
			// A script of two steps must get to its second within grace, on a busy machine too.
			if strings.Contains(c.script, "SHUTDOWN") || strings.Contains(c.script, "printf") {
				policy = strings.Replace(policy, "200ms", "2s", 1)
			}
			wantEnding(t, harness.Finish(t, gated(t, policy, redistest.Start(t).URL(), c.script, c.flags...)), c.code, c.want...)
		})
	}
}

func TestRunPassesOnInputAndOutput(t *testing.T) {
	t.Parallel()
	output := filepath.Join(t.TempDir(), "report.json")
	cmd := gated(t, jobsPolicy, redistest.Start(t).URL(), "r SET job:1 v >&2; cat", "--format", "json", "--output", output)
	cmd.Stdin = strings.NewReader("in\x00put")
	result := harness.Finish(t, cmd)
	if result.Code != 1 || result.Stdout != "in\x00put" || !strings.HasPrefix(result.Stderr, "OK\n") || !strings.Contains(result.Stderr, "missing-ttl") {
		t.Errorf("got %+v", result)
	}
	written, _ := os.ReadFile(output)
	if report := parseReport(t, harness.Result{Stdout: string(written)}); len(report.Findings) != 1 {
		t.Errorf("the file holds %s", written)
	}
}

func TestRunFailsOnlyOnWhatTheBaselineLacks(t *testing.T) {
	t.Parallel()
	url, baseline := redistest.Start(t).URL(), filepath.Join(t.TempDir(), "baseline.json")
	run := func(script, flag string) harness.Result {
		return harness.Finish(t, gated(t, jobsPolicy, url, script, flag, baseline))
	}
	wantEnding(t, run("r SET job:1 v", "--write-baseline"), 0, "wrote the baseline")
	wantEnding(t, run("exit 3", "--write-baseline"), 3, "no baseline was written")
	wantEnding(t, run("r SET job:2 v; r SET job:3 v", "--baseline"), 0, "(in the baseline)")
	wantEnding(t, run("r SET job:4 v; r INCR job:5", "--baseline"), 1, "INCR from", "1 new finding")
}

func TestRunKeepsTheDatabaseAndLendsNoCredentials(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "sesame")
	url := "redis://:sesame@" + server.Addr + "/3"
	cmd := gated(t, jobsPolicy, url, `env | grep -e ^REDIS_ -e sesame; r PING; REDISCLI_AUTH=sesame r SET job:1 v`)
	cmd.Env = append(cmd.Env, "KEYBOUND_UPSTREAM="+url, "REDIS_URL="+url)
	result := harness.Finish(t, cmd)
	wantEnding(t, result, 1, "NOAUTH", "REDIS_DB=3", "job:<id> (db 3)", "P1 missing-ttl")
	if strings.Contains(result.Stdout+result.Stderr, "sesame") {
		t.Errorf("the password got out: %+v", result)
	}
}

// interrupt starts the command, and signals keybound at the first line of output.
func interrupt(t *testing.T, cmd *exec.Cmd, sig syscall.Signal) harness.Result {
	t.Helper()
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	out := bufio.NewReader(pipe)
	if _, err := out.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Process.Signal(sig); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(out)
	_ = cmd.Wait()
	return harness.Result{Stdout: string(rest), Code: cmd.ProcessState.ExitCode()}
}

func TestRunPassesOnSignalsAndKeepsServing(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	const script = `trap 'r PING; exit 5' TERM USR1 USR2; echo ready; for i in $(seq 1200); do sleep 0.05; done`
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		wantEnding(t, interrupt(t, gated(t, jobsPolicy, url, script), sig), 5, "PONG", "KEYSPACE")
	}
}

func TestRunStopsWaitingAtASignal(t *testing.T) {
	t.Parallel()
	// The line comes from a process that outlives the command, once keybound has reaped that.
	const script = `r SET job:1 v >/dev/null; (while kill -0 $$ 2>/dev/null; do sleep 0.05; done; echo ended) &`
	cmd := gated(t, strings.Replace(jobsPolicy, "200ms", "50s", 1), redistest.Start(t).URL(), script)
	wantEnding(t, interrupt(t, cmd, syscall.SIGTERM), 143, "KEYSPACE")
}

func TestRunStartsNothingAfterWrongUse(t *testing.T) {
	t.Parallel()
	url, missing := redistest.Start(t).URL(), filepath.Join(t.TempDir(), "no", "file")
	for name, c := range map[string]struct {
		cmd  *exec.Cmd
		want string
	}{
		"no upstream":       {harness.Command(t, "run", "--", "echo", "started"), "--upstream"},
		"no command":        {harness.Command(t, "run", "--upstream", url, "--"), "command"},
		"no such command":   {harness.Command(t, "run", "--upstream", url, "--", "keybound-no-such-command"), "keybound-no-such-command"},
		"no Redis":          {gated(t, jobsPolicy, "redis://"+harness.FreeAddr(t), "echo started"), "refused"},
		"a bad policy":      {gated(t, "version: 1\nrulez: []", url, "echo started"), "rulez"},
		"no such baseline":  {gated(t, jobsPolicy, url, "echo started", "--baseline", missing), missing},
		"nowhere to report": {gated(t, jobsPolicy, url, "echo started", "--output", missing), missing},
	} {
		t.Run(name, func(t *testing.T) {
			result := harness.Finish(t, c.cmd)
			if wantEnding(t, result, 2, c.want); result.Stdout != "" {
				t.Errorf("it printed %q", result.Stdout)
			}
		})
	}
}

func TestTheGitHubActionsExampleGates(t *testing.T) {
	t.Parallel()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	text, _ := os.ReadFile(harness.Path("configs/ci/github-actions.yml"))
	if err := yaml.Unmarshal(text, &workflow); err != nil {
		t.Fatal(err)
	}
	steps := workflow.Jobs["keyspace"].Steps
	gate, _, _ := strings.Cut(steps[len(steps)-1].Run, " -- ")
	dir := filepath.Dir(harness.WriteFile(t, "keybound.yaml", jobsPolicy))
	cmd := exec.CommandContext(t.Context(), "sh", "-c",
		`echo '{"version": 1, "findings": []}' > keybound.baseline.json; `+gate+` -- sh -c 'redis-cli -u "$REDIS_URL" SET job:1 v EX 9999'`)
	cmd.Dir, cmd.Env = dir, append(harness.Environ(), "KEYBOUND_UPSTREAM="+redistest.Start(t).URL(), "GITHUB_STEP_SUMMARY=summary",
		"PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
	wantEnding(t, harness.Finish(t, cmd), 1, "Gate failed")
	if summary, _ := os.ReadFile(filepath.Join(dir, "summary")); !strings.Contains(string(summary), "### P2 ttl-too-long: `job:<id>`") {
		t.Errorf("the summary is %s", summary)
	}
}
