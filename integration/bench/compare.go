package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"
)

// load is traffic that can be sent to any contender.
type load struct {
	// send sends about so many requests, and fails on any error reply.
	send func(ctx context.Context, addr string, requests int) (sample, error)
	// least is the fewest requests that keep every client busy.
	least int
	// valueBytes is the size of its values.
	valueBytes int
	// raisesSuspects says that audit mode checks the keys after grace.
	raisesSuspects bool
	// tls is set if the contenders listen with TLS.
	tls *tls.Config
}

// sample is one run of a load, as its generator saw it.
type sample struct {
	requests  int
	perSecond float64
	p99       time.Duration
}

// contender is one way to Redis, with the load that it carries.
type contender struct {
	name string
	// peer marks another proxy.
	peer     bool
	addr     string
	upstream *upstream
	// proxy is nil for a direct connection.
	proxy *process
	load  load
	// settle is how long it goes on working after a run. That work is charged to
	// it, and kept out of the next contender's run.
	settle time.Duration
	// verify, if set, ends the cell if the runs did not do what they claim.
	verify func()
}

// figures are a contender's medians. CPU is in microseconds for each request.
type figures struct {
	name                               string
	peer                               bool
	perSecond, p99, proxyCPU, redisCPU float64
	// spread is the range of the rounds' throughput, as a share of the median.
	spread float64
}

// standings are the figures of a cell's contenders, in their order.
type standings []figures

// compare runs the contenders in turn, round after round, so that a change in
// the machine's speed falls on all alike.
func (l *lab) compare(contenders ...*contender) standings {
	rates := make([]float64, len(contenders))
	for i, c := range contenders {
		rates[i] = l.warmUp(c)
	}
	time.Sleep(slices.MaxFunc(contenders, func(a, b *contender) int { return cmp.Compare(a.settle, b.settle) }).settle)

	runs := make([][]figures, len(contenders))
	for round := range l.Rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			run := l.runOnce(contenders[i], int(rates[i]*l.Duration.Seconds()))
			runs[i], rates[i] = append(runs[i], run), run.perSecond
		}
	}
	all := make(standings, len(contenders))
	for i, c := range contenders {
		if c.verify != nil {
			c.verify()
		}
		all[i] = summarize(runs[i])
		all[i].name, all[i].peer = c.name, c.peer
	}
	return all
}

// warmUp sends ever more until a run is long enough to tell requests a second.
func (l *lab) warmUp(c *contender) float64 {
	for requests := 0; ; {
		s := l.send(c, requests)
		if float64(s.requests)/s.perSecond >= l.Duration.Seconds()/4 {
			return s.perSecond
		}
		requests = max(2*s.requests, int(s.perSecond*l.Duration.Seconds()/3))
	}
}

func (l *lab) send(c *contender, requests int) sample {
	s, err := c.load.send(l.ctx, c.addr, max(requests, c.load.least))
	if err != nil {
		l.check(fmt.Errorf("%s: %w", c.name, err))
	}
	return s
}

func (l *lab) runOnce(c *contender, requests int) figures {
	const counter = "total_commands_processed"
	commands, proxyCPU, redisCPU := c.upstream.stat(counter), c.cpu(), c.upstream.cpu()
	s := l.send(c, requests)
	time.Sleep(c.settle)
	proxyCPU, redisCPU = c.cpu()-proxyCPU, c.upstream.cpu()-redisCPU
	if ran := c.upstream.stat(counter) - commands; ran < s.requests {
		l.check(fmt.Errorf("%s answered %d requests, of which Redis ran %d", c.name, s.requests, ran))
	}
	each := func(cpu time.Duration) float64 { return cpu.Seconds() * 1e6 / float64(s.requests) }
	return figures{perSecond: s.perSecond, p99: s.p99.Seconds() * 1e3, proxyCPU: each(proxyCPU), redisCPU: each(redisCPU)}
}

func (c *contender) cpu() time.Duration {
	if c.proxy == nil {
		return 0
	}
	return c.proxy.cpu()
}

func summarize(runs []figures) figures {
	var rates, p99s, proxyCPUs, redisCPUs []float64
	for _, run := range runs {
		rates, p99s = append(rates, run.perSecond), append(p99s, run.p99)
		proxyCPUs, redisCPUs = append(proxyCPUs, run.proxyCPU), append(redisCPUs, run.redisCPU)
	}
	return figures{
		perSecond: median(rates), p99: median(p99s), proxyCPU: median(proxyCPUs), redisCPU: median(redisCPUs),
		spread: (slices.Max(rates) - slices.Min(rates)) / median(rates),
	}
}
