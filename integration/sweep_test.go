package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

const (
	marker       = "migration:legacy-seq-sync:v1"
	storedPolicy = "version: 1\ngrace: 10ms\nrules: [{key: \"key:<id>\", ttl: 1h}]\n"
)

func TestScanFindsHubServersImmortalMarkerAndSweepEndsIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	direct := server.Client()
	direct.SetNX(t.Context(), marker, "done", 0)
	direct.Set(t.Context(), "session:members:1", "v", 5*time.Minute)
	run := func(code int, args ...string) string {
		t.Helper()
		result := harness.Run(t, append(args, "--policy", harness.Path("configs/hub-server.yaml"), "--upstream", server.URL())...)
		if result.Code != code || result.Stderr != "" {
			t.Fatalf("%v: %+v", args, result)
		}
		return result.Stdout
	}

	var report struct{ Findings []harness.Finding }
	if err := json.Unmarshal([]byte(run(1, "scan", "--format", "json", "--grace", "0s")), &report); err != nil {
		t.Fatal(err)
	}
	if f := report.Findings; len(f) != 1 || f[0].Kind != "missing-ttl" || f[0].Rule != marker || f[0].Severity != "P1" || f[0].Fix == "" {
		t.Errorf("findings: %+v", f)
	}
	if out := run(1, "sweep"); !strings.Contains(out, "Would change") || direct.TTL(t.Context(), marker).Val() != -1 {
		t.Errorf("a dry run:\n%s", out)
	}
	if out := run(0, "sweep", "--apply"); !strings.Contains(out, "backfill") || direct.TTL(t.Context(), marker).Val() < 30*24*time.Hour-time.Minute {
		t.Errorf("a sweep:\n%s", out)
	}
	run(0, "scan", "--format", "markdown")
}

func TestScanAndSweepRefuseWrongUse(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	for want, args := range map[string][]string{
		"--policy is required": {"sweep", "--apply", "--upstream", url},
		"--rate":               {"scan", "--rate=-1", "--upstream", url},
		"--sample":             {"scan", "--sample=-1", "--upstream", url},
		"missing.yaml":         {"scan", "--policy", "missing.yaml", "--upstream", url},
		"127.0.0.1":            {"scan", "--upstream", "redis://" + harness.FreeAddr(t)},
	} {
		if result := harness.Run(t, args...); result.Code != 2 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: %+v", args, result)
		}
	}
}

func TestAnInterruptedSweepPrintsWhatItChanged(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	direct := server.Client()
	direct.Do(t.Context(), "DEBUG", "POPULATE", 50_000)
	expiring := func() (n int) {
		_, _ = fmt.Sscanf(direct.InfoMap(t.Context(), "keyspace").Item("Keyspace", "db0"), "keys=50000,expires=%d", &n)
		return n
	}
	var stdout, stderr strings.Builder
	cmd := harness.Command(t, "sweep", "--apply", "--rate", "2000", "--format", "json", "--upstream", server.URL(),
		"--policy", harness.WriteFile(t, "policy.yaml", storedPolicy))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	redistest.Eventually(t, func() error {
		if expiring() == 0 {
			return errors.New("nothing changed yet")
		}
		return cmd.Process.Signal(os.Interrupt)
	})
	_ = cmd.Wait()
	var report struct {
		Complete bool
		Changes  []struct{ Keys int }
	}
	if err := json.Unmarshal([]byte(stdout.String()), &report); err != nil || report.Complete || report.Changes[0].Keys != expiring() ||
		cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), "safe to run again") {
		t.Errorf("%d keys expire; %v\n%s%s", expiring(), err, &stdout, &stderr)
	}
}

func TestServeSweepsAndReportsWhatItFinds(t *testing.T) {
	for mode, action := range map[string]string{"audit": "reported", "repair": "repaired"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			direct := server.Client()
			direct.Set(t.Context(), "key:1", "v", redis.KeepTTL)
			proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: storedPolicy, Mode: mode, Flags: []string{"--sweep-every", "1h"}})
			redistest.Eventually(t, func() error {
				if f := proxy.Findings(); len(f) != 1 || f[0].Kind != "missing-ttl" || f[0].Command != "scan" || f[0].Action != action {
					return fmt.Errorf("findings: %+v", f)
				}
				return nil
			})
			untouched := direct.TTL(t.Context(), "key:1").Val() == -1 && slices.Equal(direct.Keys(t.Context(), "*").Val(), []string{"key:1"})
			if untouched != (mode == "audit") {
				t.Errorf("Redis is untouched: %v", untouched)
			}
		})
	}
}
