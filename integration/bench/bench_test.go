//go:build linux

package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func brief(t *testing.T) *options {
	return &options{Rounds: 1, Duration: 20 * time.Millisecond, Redis: "redis-server", Keybound: harness.Binary(t)}
}

func TestARunWritesEachContenderAndGoal(t *testing.T) {
	o := brief(t)
	o.Suites, o.Cell = []string{"headline", "patterns"}, "^get/c50/p16|multi"
	o.Markdown, o.Chart = filepath.Join(t.TempDir(), "results.md"), filepath.Join(t.TempDir(), "chart.svg")
	if err := o.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	markdown, _ := os.ReadFile(o.Markdown)
	for _, want := range []string{"| direct |", "| twemproxy |", "| HAProxy |", "| " + subject + " |", "against twemproxy | at least 2x", "| multi |"} {
		if !bytes.Contains(markdown, []byte(want)) {
			t.Errorf("no %q in\n%s", want, markdown)
		}
	}
	var drawn struct {
		Text []string `xml:"text"`
	}
	svg, _ := os.ReadFile(o.Chart)
	if err := xml.Unmarshal(svg, &drawn); err != nil || !slices.Contains(drawn.Text, subject) {
		t.Errorf("the chart lacks keybound (%v):\n%s", err, svg)
	}
}

func TestACellThatWouldMisleadFails(t *testing.T) {
	few := shape{clients: 2, pipeline: 1, valueBytes: 16}
	for _, test := range []struct {
		name, want string
		serving    serving
		work       load
	}{
		{"redis-benchmark meets an error reply", "POLICY wrong-type", serving{}, few.repeated([]string{"LPUSH", "shop:views:1", "v"})},
		{"the generator meets an error inside EXEC", "not an integer", serving{}, few.pipelined(counterKey, 1, func(key string) [][]string {
			return [][]string{{"MULTI"}, {"SET", key, "v", "EX", "60"}, {"INCR", key}, {"EXEC"}}
		})},
		{"the mode is not the one named", "not in enforce mode", serving{flags: []string{"--mode", "audit"}}, few.repeated([]string{"GET", "k"})},
		{"the load's keys match no rule", "has no rule", serving{}, few.repeated([]string{"SET", "stray", "v", "EX", "60"})},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := runCell(t.Context(), brief(t), cell{run: func(l *lab) result {
				return l.compare(l.keybounds(l.startRedis(), test.work, test.serving)...).result()
			}})
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestGoalsAreHeldAgainstTheBestOtherProxy(t *testing.T) {
	s := standings{
		{name: direct, perSecond: 1000},
		{name: "fast", peer: true, perSecond: 800, proxyCPU: 2},
		{name: "frugal", peer: true, perSecond: 400, proxyCPU: 1},
		{name: subject, perSecond: 760, proxyCPU: 0.6},
	}
	if g := s.againstBest(throughput, subject, 0.9); g.value != 0.95 || !g.met() {
		t.Errorf("throughput: %+v", g)
	}
	if g := s.againstBest(proxyCPU, subject, 0.5); g.value != 0.6 || g.met() {
		t.Errorf("CPU: %+v", g)
	}
}
