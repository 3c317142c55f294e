package main

import (
	"fmt"
	"slices"
	"time"
)

// The shapes that most cells use.
var (
	unpipelined = shape{clients: 50, pipeline: 1, valueBytes: 16}
	pipelined   = shape{clients: 50, pipeline: 16, valueBytes: 16}
)

func init() {
	register(suite{name: "headline", about: "GET in enforce mode, and idle memory", order: 10, cells: []cell{
		{get.at(unpipelined), func(l *lab) result {
			s := l.compareGets(unpipelined)
			return s.result(s.againstBest(throughput, subject, 0.9))
		}},
		{get.at(pipelined), func(l *lab) result {
			s := l.compareGets(pipelined)
			return s.result(s.against(throughput, subject, twemproxy, 2), s.againstBest(proxyCPU, subject, 0.5))
		}},
		{"idle", measureIdle},
	}})
}

func (l *lab) compareGets(s shape) standings {
	u := l.startRedis()
	work := get.prepare(u, s)
	return l.compare(append(l.peers(u, work), l.keybounds(u, work, serving{})...)...)
}

func measureIdle(l *lab) result {
	u := l.startRedis()
	contenders := slices.Concat(l.peers(u, load{})[1:], l.keybounds(u, load{}, serving{}))
	time.Sleep(2 * l.Duration)
	r := result{header: []string{"process", "resident MiB"}}
	for _, c := range contenders {
		if c.verify != nil {
			c.verify()
		}
		resident, _ := c.proxy.memory()
		r.rows = append(r.rows, []string{c.name, fmt.Sprintf("%.1f", resident)})
		if c.name == subject {
			r.goals = append(r.goals, atMost(subject+": idle memory", resident, 30, " MiB"))
		}
	}
	return r
}
