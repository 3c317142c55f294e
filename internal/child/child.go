// Package child runs a command as if keybound did not stand between it and its caller.
package child

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signals catches the signals that Run passes on, until stop is called.
func Signals() (signals chan os.Signal, stop func()) {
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
func Run(args, env []string, signals chan os.Signal) (int, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot start the command: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for passing := signals; ; {
		select {
		case sig := <-passing:
			if !typed(sig) && errors.Is(cmd.Process.Signal(sig), os.ErrProcessDone) {
				// It came too late for the command, so it is the caller's.
				passing = nil
				go func() { signals <- sig }()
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

// Environ is env with the variables that lead a command to the Redis at addr. It
// lacks KEYBOUND_UPSTREAM, whose credentials are keybound's alone.
func Environ(env []string, addr string, db int) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, "KEYBOUND_UPSTREAM=") })
	host, port, _ := net.SplitHostPort(addr)
	url := "redis://" + addr
	if db != 0 {
		url += "/" + strconv.Itoa(db)
		env = append(env, "REDIS_DB="+strconv.Itoa(db))
	}
	// Of two values for one name, exec keeps the last.
	return append(env, "REDIS_URL="+url, "REDIS_ADDR="+addr, "REDIS_HOST="+host, "REDIS_PORT="+port)
}
