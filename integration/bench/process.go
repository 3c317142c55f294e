package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

const mib = 1 << 20

// process is a program that runs until it ends or its cell does.
type process struct {
	lab    *lab
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func (l *lab) start(program string, args ...string) *process {
	p := &process{lab: l, cmd: exec.CommandContext(l.ctx, program, args...), log: l.file(""), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	l.check(err)
	defer log.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = l.dir, harness.Environ(), log, log
	l.check(redistest.Spawn(p.cmd))
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	l.cleanup(func() { <-p.exited })
	return p
}

// listening waits until the process accepts connections at addr.
func (p *process) listening(addr string) *process {
	p.lab.await(func() error {
		if !p.running() {
			p.fail()
		}
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) fail() {
	p.lab.check(fmt.Errorf("%s ended (%s):\n%.2000s", p.cmd.Path, p.cmd.ProcessState, p.output()))
}

// output is what the process has written to stdout and stderr.
func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	p.lab.check(err)
	return string(text)
}

// cpu is the user and system time of all the process's threads so far. It reads
// the clock that clock_getcpuclockid(3) names, as /proc counts in whole ticks.
func (p *process) cpu() time.Duration {
	if !p.running() {
		p.fail()
	}
	var clock unix.Timespec
	p.lab.check(unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &clock))
	return time.Duration(clock.Nano())
}

// memory is the resident size now and at its peak, in MiB: zero once it has ended.
func (p *process) memory() (now, peak float64) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, 0
	}
	status, _ := proc.NewStatus()
	return float64(status.VmRSS) / mib, float64(status.VmHWM) / mib
}

// usage is what a piece of work took.
type usage struct {
	wall, cpu time.Duration
	peakMiB   float64
	output    string
}

// execute runs a program to its end. Any exit code above maxCode ends the cell.
func (l *lab) execute(maxCode int, program string, args ...string) usage {
	began := time.Now()
	p := l.start(program, args...)
	// The peak is polled, since the one that wait4 gives starts at the parent's.
	var u usage
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for p.running() {
		_, peak := p.memory()
		u.peakMiB = max(u.peakMiB, peak)
		select {
		case <-poll.C:
		case <-p.exited:
		}
	}
	state := p.cmd.ProcessState
	u.wall, u.cpu, u.output = time.Since(began), state.UserTime()+state.SystemTime(), p.output()
	if state.ExitCode() < 0 || state.ExitCode() > maxCode {
		p.fail()
	}
	return u
}

// repeat does the work once for each round, and returns the medians.
func (l *lab) repeat(work func() usage) usage {
	var walls, cpus []time.Duration
	var peaks []float64
	var last usage
	for range l.Rounds {
		last = work()
		walls, cpus, peaks = append(walls, last.wall), append(cpus, last.cpu), append(peaks, last.peakMiB)
	}
	return usage{wall: median(walls), cpu: median(cpus), peakMiB: median(peaks), output: last.output}
}
