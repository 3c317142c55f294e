package audit

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// unmatchedLabel stands for every inferred template, so that traffic cannot add series.
const unmatchedLabel = "(unmatched)"

// latenesses names the reasons for a late repair. One that should have been
// atomic was left to a follow-up of the application's, which failed.
var latenesses = [...]string{
	observe.Atomic: "failed_follow_up", observe.BlockingMove: "blocking_move", observe.Deferred: "deferred",
	observe.NoRights: "no_rights", observe.AfterScript: "after_script", observe.Unwrappable: "unwrappable",
}

// meter holds the counters of one value of the label "rule".
type meter struct {
	repairedAny       bool
	failedRepairs     uint64
	violations        byKind[[len(actions)]uint64]
	repairs, refusals byKind[uint64]
	late              [len(latenesses)]uint64
}

func (m *meter) countRepairs(kinds policy.Kinds, late bool, why observe.Lateness) {
	m.repairedAny = true
	for ; kinds != 0; kinds &= kinds - 1 {
		*m.repairs.of(kinds)++
		if late {
			m.late[why]++
		}
	}
}

var descriptions []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, labels, nil)
	descriptions = append(descriptions, desc)
	return desc
}

var (
	commandsTotal  = describe("keybound_commands_total", "Commands that clients sent.", "command")
	findingsTotal  = describe("keybound_findings_total", "Violations, as the findings count them.", "kind", "rule", "action")
	repairsTotal   = describe("keybound_repairs_total", "Repairs that changed a key, also where the application then followed up.", "kind", "rule")
	refusalsTotal  = describe("keybound_refusals_total", "Commands refused by the policy.", "kind", "rule")
	lateTotal      = describe("keybound_late_repairs_total", "Repairs that did not land with their write.", "reason")
	failedTotal    = describe("keybound_late_repair_failures_total", "Late repairs that were due and could not be made.")
	uncheckedTotal = describe("keybound_unchecked_total", "Commands and suspicions that could not be checked.", "reason")
	foldedTotal    = describe("keybound_folded_clients_total", "Times that a client past a limit was counted as (others).")
	suspectsNow    = describe("keybound_suspects", "Suspicions that wait for their grace or their check.")
	findingsNow    = describe("keybound_open_findings", "Entries in /findings.", "severity")
	findingSeen    = describe("keybound_finding_last_seen_timestamp_seconds", "When a finding last occurred.", "kind", "rule", "severity")
	scanFindings   = describe("keybound_scan_violations", "Violations that the last sweep counted.", "kind", "rule", "severity", "action")
	scanKeys       = describe("keybound_scan_keys", "Keys that the last sweep counted.", "rule")
	scanBytes      = describe("keybound_scan_bytes", "Memory of the keys that the last sweep counted.", "rule")
	policyInfo     = describe("keybound_policy_info", "The policy in force.", "hash", "mode")
)

// collector reads the traffic's counters at each scrape, which spares each event an atomic add.
type collector struct{ *Auditor }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descriptions {
		out <- desc
	}
}

// series gathers values by their labels.
type series map[seriesID]float64

type seriesID struct {
	desc   *prometheus.Desc
	labels [4]string
	count  int
}

func idOf(desc *prometheus.Desc, labels ...string) seriesID {
	id := seriesID{desc: desc}
	id.count = copy(id.labels[:], labels)
	return id
}

func (s series) add(desc *prometheus.Desc, n uint64, labels ...string) {
	s[idOf(desc, labels...)] += float64(n)
}

func (s series) addSome(desc *prometheus.Desc, n uint64, labels ...string) {
	if n > 0 {
		s.add(desc, n, labels...)
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counters, p := c.counters()
	for kind, values := range map[prometheus.ValueType]series{prometheus.CounterValue: counters, prometheus.GaugeValue: gauges(c.Snapshot(), p)} {
		for id, value := range values {
			out <- prometheus.MustNewConstMetric(id.desc, kind, value, id.labels[:id.count]...)
		}
	}
}

func (c collector) counters() (series, *policy.Policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, m, specs := series{}, &c.matrix, command.All()
	for id, n := range m.commands {
		s.addSome(commandsTotal, n, specs[id].Name)
	}
	unchecked := m.uncheckedCounts()
	for _, reason := range allReasons {
		s.add(uncheckedTotal, unchecked[reason], reason)
	}
	s.add(foldedTotal, m.folded)
	for _, r := range m.rules {
		r.meter.collect(s, r.name)
	}
	m.denied.meter.collect(s, DenyCommands)
	m.unmatched.meter.collect(s, unmatchedLabel)
	return s, c.policy
}

func (m *meter) collect(s series, rule string) {
	for kind := range policy.AllKinds.Each() {
		for action, n := range m.violations.of(kind) {
			if n > 0 {
				s.add(findingsTotal, n, kind.String(), rule, string(actions[action]))
			}
		}
		s.addSome(repairsTotal, *m.repairs.of(kind), kind.String(), rule)
		s.addSome(refusalsTotal, *m.refusals.of(kind), kind.String(), rule)
	}
	for why, n := range m.late {
		s.add(lateTotal, n, latenesses[why])
	}
	s.add(failedTotal, m.failedRepairs)
}

func gauges(snapshot *Snapshot, p *policy.Policy) series {
	rules := map[string]bool{DenyCommands: true}
	for _, row := range snapshot.Rows {
		rules[row.Name] = rules[row.Name] || row.Rule != nil
	}
	label := func(name string) string {
		if rules[name] {
			return render.Text(name)
		}
		return unmatchedLabel
	}
	s := series{}
	s.add(policyInfo, 1, p.Hash, p.Mode.String())
	s.add(suspectsNow, uint64(snapshot.Pending))
	for _, severity := range severities {
		s.add(findingsNow, 0, string(severity))
	}
	for _, f := range snapshot.Findings {
		s.add(findingsNow, 1, string(f.Severity))
		if f.Command == ScanCommand {
			s.add(scanFindings, f.Count, f.Kind, label(f.Rule), string(f.Severity), string(f.Action))
			continue
		}
		id := idOf(findingSeen, f.Kind, label(f.Rule), string(f.Severity))
		s[id] = max(s[id], float64(f.LastSeen.Unix()))
	}
	if snapshot.Scan != nil {
		for _, usage := range snapshot.Scan.Usage {
			s.add(scanKeys, uint64(usage.Keys), label(usage.Name))
			s.add(scanBytes, uint64(usage.Bytes), label(usage.Name))
		}
	}
	return s
}
