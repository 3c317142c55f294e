// Package harness runs the built keybound binary for tests. A package that uses
// it calls Main from its TestMain.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/redistest"
)

// patience bounds every wait. It is long, so that a loaded machine fails nothing.
const patience = 60 * time.Second

var buildDir string

var built = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("call harness.Main from TestMain")
	}
	return Build(buildDir)
})

// Main runs a package's tests, and then removes the binary that they shared.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "keybound-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// Path names a file of the checkout, such as "configs/hub-server.yaml".
func Path(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", name)
}

// Build compiles keybound into dir, and returns the binary's path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "keybound")
	build := exec.Command("go", "build", "-o", binary, "./cmd/keybound")
	build.Dir = Path(".")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building keybound: %w\n%s", err, out)
	}
	return binary, nil
}

// Binary is the path of keybound, which is built once for each test process.
func Binary(tb testing.TB) string {
	tb.Helper()
	binary, err := built()
	if err != nil {
		tb.Fatal(err)
	}
	return binary
}

// Environ is this process's environment without keybound's own variables, each
// of which would stand for a flag.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KEYBOUND_") })
}

// Command prepares keybound to run in an empty directory. If it is started, it
// is killed when the test ends.
func Command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, Binary(tb), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = tb.TempDir(), Environ(), 5*time.Second
	tb.Cleanup(cancel)
	return cmd
}

// Result is how a command ended. Code is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs keybound to its end.
func Run(tb testing.TB, args ...string) Result {
	tb.Helper()
	return Finish(tb, Command(tb, args...))
}

// Finish runs a prepared command to its end, and fails the test if it hangs.
func Finish(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := redistest.Spawn(cmd); err != nil {
		tb.Fatal(err)
	}
	limit := time.AfterFunc(2*patience, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait()
	if !limit.Stop() {
		tb.Fatalf("%s did not end\n%s%s", cmd, &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// WriteFile puts text in a new temporary file, and returns its path.
func WriteFile(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
