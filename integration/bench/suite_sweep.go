package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const million = 1_000_000

func init() {
	underHundredMiB := func(_, large usage) goal { return atMost("memory at ten times the size", large.peakMiB, 100, " MiB") }
	register(suite{name: "sweep", about: "scan and sweep: speed, memory, and what they do to a live Redis", order: 90, cells: []cell{
		{"memkeys", compareWithMemkeys},
		scalingCell("scan", "keys", 100_000, measureScan, underHundredMiB),
		scalingCell("scan-large", "keys", 400_000, measureScan, underHundredMiB),
		scalingCell("backfill", "keys", 100_000, measureBackfill, underHundredMiB),
		{"prune", measurePrune},
		{"live", measureLiveTraffic},
	}})
}

const storedPolicy = `version: 1
unmatched: allow
rules:
  - {key: "login:<id>", type: string, ttl: 1h, max_ttl: 1d}
  - {key: "basket:<id>", type: hash, ttl: 1d}
  - {key: "inbox:<id>", type: list, ttl: 1d, cap: 100, overflow: trim, newest: tail}
  - {key: "ledger:<id>", type: zset, ttl: none, reason: pruned, retention: {max_age: 35d, score: unix_ms}}
`

// store writes keys of three types, of which a quarter match no rule. One in
// every so many has no TTL.
func (l *lab) store(u *upstream, keys, immortalEvery int) {
	l.fill(u.client, keys, func(pipe redis.Pipeliner, i int) {
		key := fmt.Sprintf([]string{"login:%x", "basket:%d", "inbox:%d", "page:%d:html"}[i%4], uint64(i)*0x9e3779b97f4a7c15)
		switch i % 4 {
		case 1:
			pipe.HSet(l.ctx, key, "item", i)
		case 2:
			pipe.RPush(l.ctx, key, "first", "second")
		default:
			pipe.Set(l.ctx, key, "a value of some thirty bytes", 0)
		}
		if i/4%immortalEvery != 0 {
			pipe.Expire(l.ctx, key, time.Hour)
		}
	})
}

// scanning returns a function that scans so many keys, one in a hundred of them a violation.
func (l *lab) scanning(u *upstream, keys int, flags ...string) func() usage {
	l.store(u, keys, 100)
	args := append([]string{"scan", "--upstream", u.url, "--policy", l.file(storedPolicy), "--rate", "0"}, flags...)
	return func() usage {
		used := l.execute(1, l.Keybound, args...)
		l.expect(used.output, thousands(float64(keys))+" keys")
		return used
	}
}

// measureScan leaves out the wait for grace, which would hide how time grows.
func measureScan(l *lab, keys int) usage {
	return l.repeat(l.scanning(l.startRedis(), keys, "--grace", "0s"))
}

func compareWithMemkeys(l *lab) result {
	u := l.startRedis()
	contenders := []struct {
		name           string
		run            func() usage
		walls, cpus    []time.Duration
		redisCPUs      []time.Duration
		highestPeakMiB float64
	}{
		{name: "keybound scan", run: l.scanning(u, million)},
		{name: "redis-cli --memkeys", run: func() usage { return l.execute(0, "redis-cli", "-p", portOf(u.addr), "--memkeys") }},
	}
	for range l.Rounds {
		for i := range contenders {
			c, before := &contenders[i], u.cpu()
			used := c.run()
			c.walls, c.cpus, c.redisCPUs = append(c.walls, used.wall), append(c.cpus, used.cpu), append(c.redisCPUs, u.cpu()-before)
			c.highestPeakMiB = max(c.highestPeakMiB, used.peakMiB)
		}
	}
	r := result{header: []string{"a million keys", "time s", "CPU s", "Redis CPU s", "peak MiB"}}
	seconds := func(all []time.Duration) string { return fmt.Sprintf("%.2f", median(all).Seconds()) }
	for _, c := range contenders {
		r.rows = append(r.rows, []string{c.name, seconds(c.walls), seconds(c.cpus), seconds(c.redisCPUs), fmt.Sprintf("%.1f", c.highestPeakMiB)})
	}
	r.goals = []goal{atLeast("speed against redis-cli --memkeys", median(contenders[1].walls).Seconds()/median(contenders[0].walls).Seconds(), 2, "x")}
	return r
}

func measureBackfill(l *lab, keys int) usage {
	u := l.startRedis()
	l.store(u, keys, 1)
	used := l.execute(0, l.Keybound, "sweep", "--upstream", u.url, "--policy", l.file(storedPolicy), "--rate", "0", "--apply")
	l.expect(used.output, "3 repaired")
	return used
}

func measurePrune(l *lab) result {
	u := l.startRedis("--slowlog-max-len", "1000000")
	old := time.Now().AddDate(0, 0, -40).UnixMilli()
	l.fill(u.client, million, func(pipe redis.Pipeliner, i int) {
		pipe.ZAdd(l.ctx, "ledger:1", redis.Z{Score: float64(old + int64(i)), Member: numbered("delivery:", i)})
	})
	l.check(u.client.Do(l.ctx, "CONFIG", "SET", "slowlog-log-slower-than", 100).Err())
	l.check(u.client.Do(l.ctx, "SLOWLOG", "RESET").Err())
	used := l.execute(0, l.Keybound, "sweep", "--upstream", u.url, "--policy", l.file(storedPolicy), "--apply")
	l.expect(used.output, "1,000,000")
	entries, err := u.client.SlowLogGet(l.ctx, -1).Result()
	l.check(err)
	var slowest time.Duration
	for _, entry := range entries {
		slowest = max(slowest, entry.Duration)
	}
	return result{
		header: []string{"pruned", "time s", "slowest command ms"},
		rows:   [][]string{{"a zset of a million members", fmt.Sprintf("%.1f", used.wall.Seconds()), fmt.Sprintf("%.2f", slowest.Seconds()*1e3)}},
		goals:  []goal{atMost("the slowest command", slowest.Seconds()*1e3, 10, " ms")},
	}
}

// measureLiveTraffic sends GETs before and while a default sweep backfills a million keys.
func measureLiveTraffic(l *lab) result {
	u := l.startRedis()
	l.store(u, million, 1)
	live := u.direct(get.prepare(u, unpipelined))
	r := result{header: []string{"GET, 50 clients", "requests/s", "p99 ms"}}
	measure := func(name string) {
		f := l.compare(live)[0]
		r.rows = append(r.rows, []string{name, thousands(f.perSecond), fmt.Sprintf("%.2f", f.p99)})
	}
	measure("alone")
	sweep := l.start(l.Keybound, "sweep", "--upstream", u.url, "--policy", l.file(storedPolicy), "--apply")
	l.await(func() error {
		if u.nodes[0].client.InfoMap(l.ctx, "commandstats").Item("Commandstats", "cmdstat_evalsha") == "" {
			return errors.New("the sweep has changed nothing yet")
		}
		return nil
	})
	if measure("beside a sweep"); !sweep.running() {
		sweep.fail()
	}
	return r
}
