package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"
)

// cellLimit ends a cell that hangs, beyond the time that its rounds may take.
const cellLimit = 5 * time.Minute

// lab is one cell's directory and processes, which end with it. As in a test, a
// step that fails ends the cell: see check.
type lab struct {
	*options
	ctx      context.Context
	dir      string
	cleanups []func()
	ports    []int
}

type failure struct{ error }

func runCell(ctx context.Context, o *options, c cell) (r result, err error) {
	dir, err := os.MkdirTemp("", "keybound-bench-")
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, cellLimit+20*time.Duration(o.Rounds)*o.Duration)
	l := &lab{options: o, ctx: ctx, dir: dir}
	defer func() {
		cancel()
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
		_ = os.RemoveAll(dir)
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	r = c.run(l)
	r.cell = c.name
	return r, nil
}

// check ends the cell if err is not nil. Only the cell's own goroutine may call it.
func (l *lab) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (l *lab) cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

// file writes text to a new file, and returns its path.
func (l *lab) file(text string) string {
	f, err := os.CreateTemp(l.dir, "")
	l.check(err)
	defer f.Close()
	_, err = f.WriteString(text)
	l.check(err)
	return f.Name()
}

// freeAddr returns a loopback address that nothing uses, nor was promised.
func (l *lab) freeAddr() string {
	for {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		l.check(err)
		port := ln.Addr().(*net.TCPAddr).Port
		l.check(ln.Close())
		if !slices.Contains(l.ports, port) {
			l.ports = append(l.ports, port)
			return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		}
	}
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// await polls until ready returns nil, and else ends the cell with its last error.
func (l *lab) await(ready func() error) {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		if l.ctx.Err() != nil || time.Now().After(deadline) {
			l.check(fmt.Errorf("gave up waiting: %w", err))
		}
	}
}

// median leaves values in their order. Of an even number it takes the upper.
func median[T ~int64 | ~float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
