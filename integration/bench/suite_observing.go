package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/keybound/keybound/integration/harness"
)

func init() {
	unmatched := set
	unmatched.name, unmatched.prefix = "unmatched", "shop:other:product:"
	register(suite{name: "observing", about: "findings, matrix, metrics and learning, on against off", order: 60, cells: []cell{
		observingCell(get, pipelined, serving{mode: enforce}),
		observingCell(set, unpipelined, serving{mode: enforce}),
		observingCell(set, pipelined, serving{mode: enforce}),
		observingCell(unmatched, pipelined, serving{mode: audit, finds: "unmatched"}),
	}})
}

func observingCell(o operation, sh shape, on serving) cell {
	return cell{o.at(sh), func(l *lab) result {
		u := l.startRedis()
		work := o.prepare(u, sh)
		on.name, on.flags = "on", []string{"--state", filepath.Join(l.dir, "state")}
		observed := l.startKeybound(u, on)
		go observed.scrape()

		off := &keybound{serving: serving{name: "off", mode: on.mode}, addr: l.freeAddr(), upstream: u}
		off.process = l.start(l.buildUnobserved(), observed.policyFile, off.mode, off.addr, u.url).listening(off.addr)
		unobserved := off.carrying(work)
		unobserved.verify = func() { off.confirmPolicy(work) }

		s := l.compare(unobserved, observed.carrying(work))
		return s.result(s.against(throughput, "on", "off", 0.95))
	}}
}

// buildUnobserved compiles with keybound's own profile, if it has one.
func (l *lab) buildUnobserved() string {
	binary, profile := filepath.Join(l.dir, "unobserved"), harness.Path("cmd/keybound/default.pgo")
	if _, err := os.Stat(profile); err != nil {
		profile = "off"
	}
	l.execute(0, "go", "build", "-C", harness.Path("."), "-pgo", profile, "-o", binary, "./integration/bench/unobserved")
	return binary
}

// scrape plays an eager Prometheus and an open dashboard until the cell ends.
func (k *keybound) scrape() {
	for k.lab.ctx.Err() == nil {
		_, _ = k.fetch("/metrics")
		_, _ = k.fetch("/")
		time.Sleep(time.Second)
	}
}
