package child

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestRunTellsHowTheCommandEnded(t *testing.T) {
	for _, c := range []struct {
		name, script string
		want         int
	}{
		{"success is 0", "true", 0},
		{"a failure keeps its code", "exit 42", 42},
		{"death by a signal is 128 and its number", "kill -KILL $$", 137},
		{"the command gets the environment", "exit $CODE", 7},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := Run([]string{"sh", "-c", c.script}, []string{"CODE=7"}, nil); got != c.want || err != nil {
				t.Errorf("got %d, %v, want %d", got, err, c.want)
			}
		})
	}
}

func TestRunNamesACommandThatCannotStart(t *testing.T) {
	if _, err := Run([]string{"keybound-no-such-command"}, nil, nil); err == nil || !strings.Contains(err.Error(), "keybound-no-such-command") {
		t.Errorf("got %v", err)
	}
}

func TestRunPassesOnASignalAndWaits(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	signals := make(chan os.Signal, 1)
	go func() {
		for t.Context().Err() == nil {
			if _, err := os.Stat(ready); err == nil {
				signals <- syscall.SIGTERM
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	}()
	const script = `trap 'exit 9' TERM; : > "$0"; for i in $(seq 400); do sleep 0.05; done`
	if got, err := Run([]string{"sh", "-c", script, ready}, os.Environ(), signals); got != 9 || err != nil {
		t.Errorf("got %d, %v, want the trap's 9", got, err)
	}
}
