package audit_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const fixture = "testdata/state-v1.json"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keeper is a rig with a state file.
type keeper struct {
	*rig
	state *audit.State
}

func keep(t *testing.T, path string, changes ...func(*rig, *audit.Options)) keeper {
	state := must(audit.OpenState(path))
	t.Cleanup(state.Close)
	changes = append(changes, func(_ *rig, options *audit.Options) { options.State = state })
	return keeper{start(t, policy.Audit, changes...), state}
}

func (k keeper) end(t *testing.T) {
	if err := k.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
	k.state.Close()
}

func fileWith(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "state.json")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFindingsAndTheMatrixOutliveRestarts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	for run := 1; run <= 3; run++ {
		r := keep(t, path, func(_ *rig, options *audit.Options) { options.ShowKeys = run == 1 })
		r.tell(r.event(api, "SET closed:4815162342 v"))
		want := fmt.Sprint("P1 denied closed SET api reported, would be rejected, ", run)
		live := r.expect(want)
		r.end(t)
		// The admin port and the state file of one keybound are the same traffic.
		both := audit.Merge(live, must(audit.LoadState(path)))
		if got := lines(both.Findings); !slices.Equal(got, []string{want}) || rowOf(t, both, "closed").Writes != uint64(run) {
			t.Errorf("run %d: %q", run, got)
		}
		if bytes.Contains(must(os.ReadFile(path)), []byte("4815162342")) != (run == 1) {
			t.Errorf("run %d: sample keys do not follow --show-keys", run)
		}
	}
}

func TestEachRuleOfAHugePolicyKeepsItsFindingsAndItsClientAcrossARestart(t *testing.T) {
	t.Parallel()
	const n = 10_000
	var text strings.Builder
	text.WriteString("version: 1\nrules:\n")
	for i := range n {
		fmt.Fprintf(&text, "  - {key: 'r%d:<id>', deny: true}\n", i)
	}
	path := filepath.Join(t.TempDir(), "state.json")
	r := keep(t, path, withPolicy(text.String()))
	writes := []string{"INCR r%d:1", "DECR r%d:1", "SET r%d:1 v", "SADD r%d:1 v", "LPUSH r%d:1 v", "RPUSH r%d:1 v"}
	for _, write := range writes {
		events := make([]observe.Event, n)
		for i := range events {
			events[i] = r.event(api, fmt.Sprintf(write, i))
		}
		r.tell(events...)
	}
	live := r.settle()
	r.end(t)
	restored := keep(t, path).Snapshot()
	for name, snapshot := range map[string]*audit.Snapshot{"live": live, "restored": restored} {
		named := slices.DeleteFunc(snapshot.Findings, func(f audit.Finding) bool { return f.Client != api.Name })
		if len(named) != n*len(writes) {
			t.Errorf("%s: %d findings name the client", name, len(named))
		}
	}
}

func TestANewFindingIsSavedWithoutAClose(t *testing.T) {
	path := fileWith(t, nil)
	r := keep(t, path)
	r.tell(r.ran(api, "INCR counter:1"))
	eventually(t, "the file has the finding", func() bool {
		saved, err := audit.LoadState(path)
		return err == nil && len(saved.Findings) == 1
	})
}

func TestEveryFieldOfVersionOneIsStillRead(t *testing.T) {
	var want, got bytes.Buffer
	_ = json.Compact(&want, must(os.ReadFile(fixture)))
	encoder := json.NewEncoder(&got)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(audit.Merge(must(audit.LoadState(fixture))))
	if strings.TrimSpace(got.String()) != want.String() {
		t.Errorf("got  %s\nwant %s", &got, &want)
	}
}

func TestAFileThatCannotBeReadIsReportedAndKept(t *testing.T) {
	good := must(os.ReadFile(fixture))
	for name, c := range map[string]struct{ content, says string }{
		"cut short":       {string(good[:len(good)/2]), "damaged"},
		"with a tail":     {string(good) + "}", "damaged"},
		"zeroed":          {"\x00\x00\x00", "damaged"},
		"a policy":        {"version: 1\n", "not written by keybound"},
		"other JSON":      {`{"version": 1, "name": "app"}`, "not written by keybound"},
		"of a wrong type": {`{"version": 1, "findings": 3, "rows": []}`, "damaged"},
		"newer":           {`{"version": 2, "findings": {}}`, "newer keybound"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, good)
			state := must(audit.OpenState(path))
			_ = os.WriteFile(path, []byte(c.content), 0o600)
			atSave := state.Save(audit.Merge())
			state.Close()
			_, atStart := audit.OpenState(path)
			for _, err := range []error{atStart, atSave} {
				if err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), "state.json") {
					t.Errorf("error: %v", err)
				}
			}
			if string(must(os.ReadFile(path))) != c.content {
				t.Error("the file was overwritten")
			}
		})
	}
}

func TestAPlaceThatCannotHoldTheFileIsRefusedAtOnce(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing", "state.json")} {
		if _, err := audit.OpenState(path); err == nil {
			t.Errorf("%s was accepted", path)
		}
	}
}

// saver runs this test again as a process that saves a large state over and over.
func saver(t *testing.T, path string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "SAVE_TO="+path), env...)
	return cmd
}

func saveIfChild() {
	path := os.Getenv("SAVE_TO")
	if path == "" {
		return
	}
	if os.Getenv("DISK_FULL") != "" {
		signal.Ignore(syscall.SIGXFSZ)
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096})
	}
	state, snapshot := must(audit.OpenState(path)), must(audit.LoadState(fixture))
	snapshot.Findings = slices.Repeat(snapshot.Findings, 200)
	for range 10_000 {
		if err := state.Save(snapshot); err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println("saved")
	}
	os.Exit(0)
}

func TestKillingTheSaverLeavesAWholeFile(t *testing.T) {
	saveIfChild()
	path := fileWith(t, nil)
	for round := range 10 {
		cmd := saver(t, path)
		out := must(cmd.StdoutPipe())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(out).ReadString('\n')
		time.Sleep(time.Duration(round) * 700 * time.Microsecond)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if _, err := audit.LoadState(path); err != nil || line != "saved\n" {
			t.Fatalf("round %d: %q, %v", round, line, err)
		}
	}
}

func TestAFullDiskLeavesTheOldFile(t *testing.T) {
	saveIfChild()
	good := must(os.ReadFile(fixture))
	path := fileWith(t, good)
	if out, _ := saver(t, path, "DISK_FULL=1").Output(); !bytes.Contains(out, []byte("was not saved")) {
		t.Errorf("the saver said %q", out)
	}
	if !bytes.Equal(must(os.ReadFile(path)), good) || len(must(filepath.Glob(path+"*.tmp"))) > 0 {
		t.Error("the file was changed, or a draft left behind")
	}
}

func TestARuleWrittenBeforeARestartHasNoDeadInvalidation(t *testing.T) {
	path := fileWith(t, nil)
	before := keep(t, path)
	before.tell(before.event(api, "SET counter:1 v EX 60"))
	before.end(t)
	r := keep(t, path)
	r.missDeletes(30)
	if r.expect(); r.logs.Len() != 0 {
		t.Errorf("logged: %v", r.logs.All())
	}
}

func TestAShareThatACrashLeftAfterItWasAddedCountsOnce(t *testing.T) {
	path := fileWith(t, nil)
	first := keep(t, path)
	first.tell(first.event(api, "SET closed:1 v"))
	first.end(t)
	if err := os.Link(path, path+".share-LEFT"); err != nil {
		t.Fatal(err)
	}
	second := keep(t, path)
	eventually(t, "the share is gone", func() bool { return len(must(filepath.Glob(path+".share-*"))) == 0 })
	second.end(t)
	if writes := rowOf(t, must(audit.LoadState(path)), "closed").Writes; writes != 1 {
		t.Errorf("%d writes", writes)
	}
}
