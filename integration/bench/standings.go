package main

import (
	"cmp"
	"fmt"
	"slices"
)

// subject is the name of the binary under test in enforce mode.
const subject = "keybound " + enforce

// measure is one of a contender's figures.
type measure struct {
	name          string
	of            func(figures) float64
	lowerIsBetter bool
}

var (
	throughput = measure{"throughput", func(f figures) float64 { return f.perSecond }, false}
	latency    = measure{"p99", func(f figures) float64 { return f.p99 }, true}
	proxyCPU   = measure{"CPU", func(f figures) float64 { return f.proxyCPU }, true}
)

func (s standings) index(name string) int {
	return slices.IndexFunc(s, func(f figures) bool { return f.name == name })
}

// best names the other proxy that does best by a measure.
func (s standings) best(m measure) string {
	peers := slices.DeleteFunc(slices.Clone(s), func(f figures) bool { return !f.peer })
	order := func(a, b figures) int { return cmp.Compare(m.of(a), m.of(b)) }
	if m.lowerIsBetter {
		return slices.MinFunc(peers, order).name
	}
	return slices.MaxFunc(peers, order).name
}

// against is the goal that one contender reaches a multiple of another's figure.
func (s standings) against(m measure, name, other string, limit float64) goal {
	return goal{
		what: fmt.Sprintf("%s: %s against %s", name, m.name, other), unit: "x",
		value: m.of(s[s.index(name)]) / m.of(s[s.index(other)]), limit: limit, atMost: m.lowerIsBetter,
	}
}

func (s standings) againstBest(m measure, name string, limit float64) goal {
	return s.against(m, name, s.best(m), limit)
}

// result adds to the goals that no contender falls behind its baseline.
func (s standings) result(goals ...goal) result {
	r := result{
		header: []string{"through", "requests/s", "spread", "of first", "p99 ms", "proxy CPU us", "Redis CPU us"},
		goals:  goals, figures: s,
	}
	for _, f := range s {
		cpu := "-"
		if f.proxyCPU > 0 {
			cpu = fmt.Sprintf("%.2f", f.proxyCPU)
		}
		r.rows = append(r.rows, []string{
			f.name, thousands(f.perSecond), fmt.Sprintf("%.0f%%", 100*f.spread), fmt.Sprintf("%.2fx", f.perSecond/s[0].perSecond),
			fmt.Sprintf("%.3f", f.p99), cpu, fmt.Sprintf("%.2f", f.redisCPU),
		})
		if s.index(baselineOf(f.name)) >= 0 {
			r.goals = append(r.goals, s.against(throughput, f.name, baselineOf(f.name), 0.95))
		}
	}
	return r
}
