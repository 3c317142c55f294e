package integration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/internal/redistest"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	fd := int(keyboard.Fd())
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keyboard, terminal
}

func TestRunOnATerminalDoesNotRepeatCtrlC(t *testing.T) {
	t.Parallel()
	keyboard, terminal := openTerminal(t)
	// setsid takes the command out of the terminal's reach, so any SIGINT that it gets is keybound's.
	const script = `read name; exec setsid sh -c 'trap "echo repeated" INT; echo "hello $0"; for i in $(seq 20); do sleep 0.05; done' "$name"`
	cmd := gated(t, jobsPolicy, redistest.Start(t).URL(), script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_ = terminal.Close()
	_, _ = keyboard.WriteString("typist\n")
	screen := bufio.NewReader(keyboard)
	for line := ""; !strings.Contains(line, "hello typist"); {
		var err error
		if line, err = screen.ReadString('\n'); err != nil {
			t.Fatal("the command did not read the terminal: ", err)
		}
	}
	_, _ = keyboard.WriteString("\x03")
	rest, _ := io.ReadAll(screen) // a terminal ends with an error
	_ = cmd.Wait()
	if !strings.Contains(string(rest), "KEYSPACE") || strings.Contains(string(rest), "repeated") {
		t.Errorf("after Ctrl-C the terminal shows\n%s", rest)
	}
}
