package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func TestDemoTellsItsStoryWithNothingInstalled(t *testing.T) {
	t.Parallel()
	cmd := harness.Command(t, "demo")
	cmd.Env = []string{"PATH="}
	result := harness.Finish(t, cmd)
	if result.Code != 0 || result.Stderr != "" {
		t.Fatalf("exit code %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	for _, line := range []string{
		`missing-ttl.*migration:legacy-seq-sync:v1`, `over-cap.*:target_order`, `over-cap.*:target:<targetID>`,
		`wrong-end-trim.*pending_tasks:<userID>`, `ttl-too-long.*relay:cmd:<id>`, `dead-invalidation.*user:friends:<userID>`,
		`never expire +1 +0\n`, `longest list +402 +256\n`, `stays +24h +1h\n`, `full life +40 of 40 +40 of 40\n`,
		`-POLICY unmatched`,
	} {
		if !regexp.MustCompile(line).MatchString(result.Stdout) {
			t.Errorf("no %q in\n%s", line, result.Stdout)
		}
	}
}

func TestDemoServesUntilItIsInterrupted(t *testing.T) {
	t.Parallel()
	out, err := os.Create(harness.WriteFile(t, "out", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd := harness.Command(t, "demo", "--serve", "--mode", "enforce", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	cmd.Stdout, cmd.Stderr = out, out
	if err := redistest.Spawn(cmd); err != nil {
		t.Fatal(err)
	}

	var addresses []string
	redistest.Eventually(t, func() error {
		text, _ := os.ReadFile(out.Name())
		if addresses = regexp.MustCompile(`(?s)(http://\S+).*redis://(\S+)\n`).FindStringSubmatch(string(text)); addresses == nil {
			return fmt.Errorf("no addresses in\n%s", text)
		}
		return nil
	})
	redistest.Eventually(t, func() error {
		response, err := http.Get(addresses[1])
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), "wrong-end-trim") {
			return fmt.Errorf("the dashboard shows no finding:\n%s", page)
		}
		return nil
	})
	visitor := redistest.Dial(t, addresses[2])
	visitor.Do("INCR", "kicked:visitor")
	if ttl := visitor.Do("TTL", "kicked:visitor"); strings.HasPrefix(ttl, ":-") {
		t.Errorf("a visitor's key got the TTL %q", ttl)
	}

	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
}
