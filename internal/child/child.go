// Package child runs a command as if keybound did not stand between it and its caller.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signals catches the signals that Run passes on, until stop is called.
func Signals() (signals <-chan os.Signal, stop func()) {
	caught := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
		// Catching what nohup ignores would let it kill the command.
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught, func() { signal.Stop(caught) }
}

// Run runs the command with this process's input and output, passes signals on
// to it, and returns its exit code. Only a command that cannot start is an error.
func Run(args, env []string, signals <-chan os.Signal) (int, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot start the command: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if !typed(sig) {
				_ = cmd.Process.Signal(sig) // it fails only if the command has just ended
			}
		case err := <-ended:
			exit, failed := errors.AsType[*exec.ExitError](err)
			if !failed {
				return 0, err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return CodeOf(status.Signal()), nil
			}
			return exit.ExitCode(), nil
		}
	}
}

// CodeOf is the exit code by which a shell tells of death by the signal.
func CodeOf(sig os.Signal) int {
	number, _ := sig.(syscall.Signal)
	return 128 + int(number)
}

// typed reports whether the signal is taken to come from the keyboard, which has
// sent it to the command too. Many test runners skip their cleanup at a second one.
func typed(sig os.Signal) bool {
	if sig != unix.SIGINT && sig != unix.SIGQUIT {
		return false
	}
	for _, fd := range []int{unix.Stdin, unix.Stdout, unix.Stderr} {
		if foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && foreground == syscall.Getpgrp() {
			return true
		}
	}
	return false
}
