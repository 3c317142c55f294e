package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// linear is the most that ten times the work may cost, with room for noise.
const linear = 12

func init() {
	register(suite{name: "offline", about: "the other commands, at the usual size and at ten times it", order: 80, cells: []cell{
		scalingCell("check", "rules", 1000, measureCheck, func(usual, _ usage) goal {
			return atMost("time on 1,000 rules", usual.wall.Seconds(), 1, " s")
		}),
		scalingCell("reload", "rules", 1000, measureReload),
		scalingCell("learn", "keys", 100_000, measureLearn, func(_, large usage) goal {
			return atMost("memory on a million keys", large.peakMiB, 200, " MiB")
		}),
		scalingCell("report", "findings", 200, measureReport),
		scalingCell("metrics", "findings", 200, measurePage("/metrics")),
		scalingCell("dashboard", "findings", 200, measurePage("/")),
	}})
}

// scalingCell measures some work at its usual size, and at ten times that.
func scalingCell(name, unit string, size int, measure func(l *lab, size int) usage, more ...func(usual, large usage) goal) cell {
	return cell{name, func(l *lab) result {
		r := result{header: []string{"size", "time ms", "CPU ms", "peak MiB"}}
		at := func(size int) usage {
			u := measure(l, size)
			r.rows = append(r.rows, []string{
				thousands(float64(size)) + " " + unit,
				fmt.Sprintf("%.1f", u.wall.Seconds()*1e3), fmt.Sprintf("%.1f", u.cpu.Seconds()*1e3), fmt.Sprintf("%.1f", u.peakMiB),
			})
			return u
		}
		usual, large := at(size), at(10*size)
		r.goals = []goal{
			atMost("time at ten times the size", large.wall.Seconds()/usual.wall.Seconds(), linear, "x"),
			atMost("memory at ten times the size", large.peakMiB/usual.peakMiB, linear, "x"),
		}
		for _, judge := range more {
			r.goals = append(r.goals, judge(usual, large))
		}
		return r
	}}
}

// during measures what some work costs a keybound that goes on running.
func (k *keybound) during(work func()) usage {
	began, cpu := time.Now(), k.cpu()
	work()
	u := usage{wall: time.Since(began), cpu: k.cpu() - cpu}
	_, u.peakMiB = k.memory()
	return u
}

func (l *lab) expect(output, text string) {
	if !strings.Contains(output, text) {
		l.check(fmt.Errorf("no %q in %.1000s", text, output))
	}
}

func measureCheck(l *lab, rules int) usage {
	file := l.file(policyOf(rules))
	return l.repeat(func() usage { return l.execute(0, l.Keybound, "check", file) })
}

// measureReload runs from SIGHUP until a write meets a rule that the new file added.
func measureReload(l *lab, rules int) usage {
	u := l.startRedis()
	k := l.startKeybound(u, serving{policy: policyOf(rules)})
	client, version := l.connect(k.addr), 0
	return l.repeat(func() usage {
		version++
		key := fmt.Sprintf("added%d", version)
		l.check(os.WriteFile(k.policyFile, fmt.Appendf(nil, "%s  - {key: %s, ttl: 1h}\n", k.policy, key), 0o600))
		return k.during(func() {
			l.check(k.cmd.Process.Signal(syscall.SIGHUP))
			l.await(func() error {
				l.check(client.Set(l.ctx, key, 1, 0).Err())
				if u.client.TTL(l.ctx, key).Val() <= 0 {
					return errors.New("the old policy is still in force")
				}
				return nil
			})
		})
	})
}

func measureLearn(l *lab, keys int) usage {
	u := l.startRedis()
	l.fill(u.client, keys, func(pipe redis.Pipeliner, i int) {
		scattered := uint64(i) * 0x9e3779b97f4a7c15
		switch i % 4 {
		case 0:
			pipe.Set(l.ctx, fmt.Sprintf("session:%016x%016x", scattered, ^scattered), "v", time.Hour)
		case 1:
			pipe.HSet(l.ctx, fmt.Sprintf("customer:%d:profile", i), "name", "v")
		case 2:
			pipe.Set(l.ctx, fmt.Sprintf("throttle/10.%d.%d.%d/login", i>>16, i>>8&255, i&255), 1, time.Hour)
		case 3:
			pipe.RPush(l.ctx, fmt.Sprintf("inbox:%x@example.com", scattered), "v")
		}
	})
	used := l.repeat(func() usage { return l.execute(0, l.Keybound, "learn", "--upstream", u.url) })
	l.expect(used.output, "customer:<")
	return used
}

// withFindings returns a keybound with so many rules, each of which has a finding.
func (l *lab) withFindings(rules int) *keybound {
	policy := strings.ReplaceAll(tenantPolicy(rules), "ttl: 1h}", "ttl: 1h, max_ttl: 2h}")
	k := l.startKeybound(l.startRedis(), serving{mode: audit, policy: policy})
	l.fill(l.connect(k.addr), rules, func(pipe redis.Pipeliner, i int) { pipe.Set(l.ctx, tenantKey(i), 1, 24*time.Hour) })
	l.await(func() error {
		if found := len(k.findings()); found < rules {
			return fmt.Errorf("%d findings, want %d", found, rules)
		}
		return nil
	})
	return k
}

func measureReport(l *lab, rules int) usage {
	k := l.withFindings(rules)
	used := l.repeat(func() usage { return l.execute(1, l.Keybound, "report", "--admin", k.admin) })
	l.expect(used.output, numbered("shop:", rules-1))
	return used
}

// measurePage times the admin port's side of a page.
func measurePage(path string) func(*lab, int) usage {
	return func(l *lab, rules int) usage {
		k := l.withFindings(rules)
		return l.repeat(func() usage {
			return k.during(func() {
				_, err := k.fetch(path)
				l.check(err)
			})
		})
	}
}
