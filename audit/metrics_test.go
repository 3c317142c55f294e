package audit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// busy is a rig that has had cause to show every metric.
func busy(t *testing.T) *rig {
	r := start(t, policy.Enforce, func(_ *rig, options *audit.Options) { options.Clients = func() int { return 7 } })
	refused := r.event(api, "SET closed:1 v")
	refused.Refused = policy.Denied
	r.tell(refused, r.repaired(api, "INCR counter:1"))
	batch := observe.NewBatch()
	batch.At, batch.Latencies = time.Now(), append(batch.Latencies, time.Millisecond)
	batch.Commands = make([]uint64, len(command.All()))
	batch.Commands[command.Named("GET").ID] = 5
	r.Observe(batch)
	r.Swept(audit.Scan{
		Usage:    []audit.Usage{{Name: "counter", Keys: 1, Bytes: 50}},
		Findings: []audit.Finding{{Kind: "missing-ttl", Rule: "counter", Severity: policy.P1, Action: audit.Reported, Count: 1}},
	}, time.Second)
	r.settle()
	return r
}

func TestMetricsFollowWhatHappens(t *testing.T) {
	r := busy(t)
	r.SetUpstreamUp(true)
	r.SweepFailed()
	r.ReloadFailed()
	for series, want := range map[string]float64{
		`keybound_commands_total{command="GET"}`:                                       5,
		`keybound_command_duration_seconds_count`:                                      1,
		`keybound_refusals_total{kind="denied",rule="closed"}`:                         1,
		`keybound_findings_total{action="rejected",kind="denied",rule="closed"}`:       1,
		`keybound_findings_total{action="repaired",kind="missing-ttl",rule="counter"}`: 1,
		`keybound_open_findings{severity="P1"}`:                                        3,
		`keybound_open_findings{severity="P2"}`:                                        0,
		`keybound_clients`:                                                             7,
		`keybound_upstream_up`:                                                         1,
		`keybound_sweeps_total{result="success"}`:                                      1,
		`keybound_sweeps_total{result="failure"}`:                                      1,
		`keybound_reloads_total{result="failure"}`:                                     1,
		`keybound_last_reload_successful`:                                              0,
		fmt.Sprintf(`keybound_policy_info{hash=%q,mode="enforce"}`, r.policy.Hash):     1,
	} {
		r.expectMetric(series, want)
	}
	next := parse(t, "version: 1", policy.Audit)
	r.SetPolicy(next)
	r.expectMetric("keybound_last_reload_successful", 1)
	r.expectMetric(fmt.Sprintf(`keybound_policy_info{hash=%q,mode="audit"}`, next.Hash), 1)
	r.expectMetric(fmt.Sprintf(`keybound_policy_info{hash=%q,mode="enforce"}`, r.policy.Hash), -1)
}

func TestAlertsDashboardAndDocsAgreeWithTheMetrics(t *testing.T) {
	served := get(busy(t).MetricsHandler())
	if problems, err := promlint.New(strings.NewReader(served)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", problems, err)
	}
	// labels has each metric's samples.
	labels := map[string]string{}
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(\{.*\})? `).FindAllStringSubmatch(served, -1) {
		labels[sample[1]] += sample[2] + " "
	}
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil || (strings.HasSuffix(path, ".json") && !json.Valid(data)) {
			t.Fatalf("%s is unreadable: %v", path, err)
		}
		return string(data)
	}
	docs := read("../docs/metrics.md")
	for _, declared := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(served, -1) {
		name := declared[1]
		labels[name] += " "
		if !strings.HasPrefix(name, "keybound_") || (!strings.Contains(docs, "`"+name+"`") && !strings.HasPrefix(name, "keybound_process_")) {
			t.Errorf("%s is misnamed or undocumented", name)
		}
	}
	users := []string{"../configs/alerts.yml", "../configs/grafana-dashboard.json", "../docs/metrics.md"}
	for _, path := range slices.Concat(users, must(filepath.Glob("../*.md")), must(filepath.Glob("../docs/*.md"))) {
		uses := regexp.MustCompile(`(keybound_\w+[a-z])\b(\{[^}]*\})?`).FindAllStringSubmatch(read(path), -1)
		if len(uses) == 0 && slices.Contains(users, path) {
			t.Errorf("%s names no metric", path)
		}
		for _, use := range uses {
			if labels[use[1]] == "" {
				t.Errorf("%s names %s, which is no metric", path, use[1])
			}
			for _, label := range regexp.MustCompile(`\w+=`).FindAllString(use[2], -1) {
				if label != "job=" && label != "instance=" && !strings.Contains(labels[use[1]], label) {
					t.Errorf("%s selects %s by %s, a label that it lacks", path, use[1], label)
				}
			}
		}
	}
}
