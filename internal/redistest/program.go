package redistest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program is a server's process, which ends with its test and may be started again.
type Program struct {
	tb      testing.TB
	logFile string
	// start calls Launch and waits until the program serves.
	start  func()
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewProgram returns a Program that does not run yet. Restart calls start.
func NewProgram(tb testing.TB, start func()) *Program {
	return &Program{tb: tb, logFile: filepath.Join(tb.TempDir(), "log"), start: start}
}

// Launch starts cmd, with its output added to the Log.
func (p *Program) Launch(cmd *exec.Cmd) error {
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := Spawn(cmd); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	p.tb.Cleanup(p.Kill)
	return nil
}

// Log is all that the program has written to stdout and stderr, across restarts.
func (p *Program) Log() string {
	p.tb.Helper()
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		p.tb.Error(err)
	}
	return string(text)
}

// Process is the program's process, for signals.
func (p *Program) Process() *os.Process { return p.cmd.Process }

// Running reports whether the process has yet to end.
func (p *Program) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end, and returns its exit code.
func (p *Program) Wait() int {
	p.tb.Helper()
	Eventually(p.tb, func() error {
		if p.Running() {
			return fmt.Errorf("%s did not end", p.cmd)
		}
		return nil
	})
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process at once, as kill -9 does.
func (p *Program) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Restart kills the process if it runs, and starts it again on the same ports.
func (p *Program) Restart() {
	p.tb.Helper()
	p.Kill()
	p.start()
}
