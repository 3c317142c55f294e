package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// anyNumber is where redis-benchmark puts a random number of 12 digits.
const anyNumber = "__rand_int__"

// longestArgument keeps below the 128 KiB that Linux allows for one.
const longestArgument = 100_000

// shape is how a load is spread: over clients, over a pipeline, over keys.
type shape struct {
	clients, pipeline, valueBytes int
}

func (s shape) String() string {
	size := fmt.Sprintf("%dB", s.valueBytes)
	switch {
	case s.valueBytes >= mib:
		size = fmt.Sprintf("%dMiB", s.valueBytes/mib)
	case s.valueBytes >= 1024:
		size = fmt.Sprintf("%dKiB", s.valueBytes/1024)
	}
	return fmt.Sprintf("c%d/p%d/%s", s.clients, s.pipeline, size)
}

func (s shape) value() string { return strings.Repeat("v", s.valueBytes) }

// keys is 10,000, or as many values as come to 32 MiB.
func (s shape) keys() int { return min(10_000, 32*mib/s.valueBytes) }

// least keeps every client busy. With many clients, it also keeps their first
// requests, which pay for connecting, out of the 99th percentile, unless large values would make that take minutes.
func (s shape) least() int {
	busy := 2 * s.clients * s.pipeline
	if s.clients >= 500 {
		return max(busy, min(150*s.clients*s.pipeline, 500_000, 80*mib/s.valueBytes))
	}
	return busy
}

// repeated is a load of one command, sent by redis-benchmark, which stops at the
// first error reply.
func (s shape) repeated(command []string) load {
	var input string
	var flags []string
	if last := len(command) - 1; len(command[last]) > longestArgument {
		input, command, flags = command[last], command[:last], []string{"-x"}
	}
	send := func(ctx context.Context, addr string, requests int) (sample, error) {
		requests -= requests % s.pipeline
		cmd := exec.CommandContext(ctx, "redis-benchmark", slices.Concat([]string{
			"-h", "127.0.0.1", "-p", portOf(addr), "--csv", "-n", strconv.Itoa(requests),
			"-c", strconv.Itoa(s.clients), "-P", strconv.Itoa(s.pipeline), "-r", strconv.Itoa(s.keys()),
		}, flags, command)...)
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
		out, err := cmd.Output()
		if err != nil {
			return sample{}, fmt.Errorf("redis-benchmark: %w: %.500s", err, &stderr)
		}
		return parseSample(out, requests)
	}
	return load{send: send, least: s.least(), valueBytes: s.valueBytes}
}

func parseSample(out []byte, requests int) (sample, error) {
	records, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
	if err != nil || len(records) != 2 {
		return sample{}, fmt.Errorf("redis-benchmark printed %.500q", out)
	}
	column := map[string]float64{}
	for i, name := range records[0] {
		column[name], _ = strconv.ParseFloat(records[1][i], 64)
	}
	if column["rps"] <= 0 {
		return sample{}, fmt.Errorf("redis-benchmark printed no rate: %.500q", out)
	}
	// It times in whole milliseconds, so a shorter run has an infinite rate.
	rate := math.Min(column["rps"], float64(requests)*1000)
	return sample{requests: requests, perSecond: rate, p99: time.Duration(column["p99_latency_ms"] * 1e6)}, nil
}
