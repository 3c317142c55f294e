// Package serve_test runs `keybound serve` as an operator would: its flags,
// sockets, signals and admin port.
package serve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func policyIn(mode, ttl string) string {
	return fmt.Sprintf("version: 1\nmode: %s\nrules:\n  - {key: 'job:<id>', ttl: %s}\n", mode, ttl)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until the text that get returns has want in it, and returns it.
func await(t *testing.T, want string, get func() string) (text string) {
	t.Helper()
	redistest.Eventually(t, func() error {
		if text = get(); !strings.Contains(text, want) {
			return fmt.Errorf("no %q in:\n%s", want, text)
		}
		return nil
	})
	return text
}

func page(p *harness.Proxy, path string) func() string {
	return func() string {
		status, body := p.Get(path)
		return fmt.Sprint(status, " ", body)
	}
}

// start runs serve with these flags alone. It returns what reads its log, and what kills it.
func start(t *testing.T, flags ...string) (log func() string, kill func()) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer file.Close()
	cmd := harness.Command(t, append([]string{"serve"}, flags...)...)
	cmd.Stderr = file
	must(t, redistest.Spawn(cmd))
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return func() string {
		text, _ := os.ReadFile(file.Name())
		return string(text)
	}, kill
}
