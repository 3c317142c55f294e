package audit_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy"
	"github.com/keybound/keybound/proxy/route"
)

// proxied is a rig whose events come from a real proxy with several loops.
type proxied struct {
	*rig
	addr  string
	app   *redis.Client
	front *proxy.Server
	own   redis.UniversalClient
}

func startProxy(t *testing.T, mode policy.Mode) *proxied {
	server := redistest.Start(t)
	return proxyTo(t, server, server.URL(), mode)
}

func proxyTo(t *testing.T, server *redistest.Server, url string, mode policy.Mode) *proxied {
	upstream := must(route.Open(url, route.Options{}))
	t.Cleanup(func() { _ = upstream.Close() })
	// Real follow-ups need a grace that holds on a machine that stalls.
	r := startOn(t, server, mode, withPolicy(strings.Replace(rules, "300ms", "1s", 1)),
		func(_ *rig, options *audit.Options) { options.Upstream = upstream })
	front := must(proxy.New(proxy.Options{Policy: r.policy, Upstream: upstream, Observer: r.Auditor, Loops: 3}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = front.Serve(listener) }()
	t.Cleanup(func() { _ = front.Shutdown(context.Background()) })
	p := &proxied{rig: r, addr: listener.Addr().String(), front: front, own: upstream.Client(0)}
	p.app = p.client("app")
	return p
}

// expect stops the proxy first, since a loop that has stalled may still hold events.
func (p *proxied) expect(want ...string) *audit.Snapshot {
	p.tb.Helper()
	if err := p.front.Shutdown(context.Background()); err != nil {
		p.tb.Error(err)
	}
	return p.rig.expect(want...)
}

func (p *proxied) client(name string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: p.addr, ClientName: name, MaxRetries: -1, PoolSize: 16, PoolFIFO: true, ReadTimeout: time.Minute})
	p.tb.Cleanup(func() { _ = client.Close() })
	return client
}

// play sends commands that ";" separates through the proxy. One that begins
// with "!" goes straight to Redis.
func (p *proxied) play(script string) {
	p.tb.Helper()
	for line := range strings.SplitSeq(script, ";") {
		if direct, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
			p.do(direct)
		} else {
			send(p.tb, p.app, line)
		}
	}
}

func TestEachKindThroughTheProxy(t *testing.T) {
	t.Parallel()
	const bareScript = "EVAL return(redis.call('INCR',KEYS[1])) 1 "
	cases := map[string]func(*testing.T){}
	// The finding is audit mode's. Enforce mode must then do what it says would be done.
	for name, c := range map[string]struct{ script, finding, would, fix string }{
		"EXPIRE is sent before the key exists":     {"EXPIRE counter:1 60; INCR counter:1", "P1 missing-ttl counter INCR", "repaired", "1h"},
		"a key expires and HINCRBY makes it anew":  {"!HSET counter:1 f 1; !PEXPIREAT counter:1 1; HINCRBY counter:1 f 1", "P1 missing-ttl counter HINCRBY", "repaired", ""},
		"an update by plain SET drops the TTL":     {"!SET counter:1 a EX 60; SET counter:1 b", "P1 missing-ttl counter SET", "repaired", ""},
		"a script writes its key with no expiry":   {bareScript + "counter:1", "P1 missing-ttl counter EVAL", "repaired", ""},
		"a required TTL is left out":               {"SET token:1 v", "P1 missing-ttl token SET", "rejected", "only the writer"},
		"a PERSIST takes the TTL away":             {"SET counter:1 v EX 60; PERSIST counter:1", "P1 missing-ttl counter PERSIST", "rejected", "stop sending PERSIST"},
		"the application never follows up":         {"INCR later:1", "P1 missing-ttl later INCR", "repaired", ""},
		"the kind is ignored":                      {"INCR ignored:1", "P3 missing-ttl ignored INCR", "reported", ""},
		"milliseconds are passed as seconds":       {"SET bounded:1 v EX 3600000", "P2 ttl-too-long bounded SET", "rejected", "milliseconds"},
		"a TTL is past a bound that clamps":        {"SET clamped:1 v EX 9000", "P2 ttl-too-long clamped SET", "repaired", ""},
		"an acknowledged value stays a day":        {"SET relay:1 acked EX 86400", "P2 ttl-too-long relay SET", "repaired", "1h"},
		"an acknowledged value keeps its long TTL": {"SET relay:1 new EX 86400; SET relay:1 acked KEEPTTL", "P2 ttl-too-long relay SET", "repaired", "1h"},
		"an EXPIRE prolongs an acknowledged value": {"SET relay:1 acked EX 3600; EXPIRE relay:1 86400", "P2 ttl-too-long relay EXPIRE", "repaired", "1h"},
		"a TTL is too short":                       {"SET bounded:1 v EX 5", "P2 ttl-too-short bounded SET", "rejected", ""},
		"a list grows past its cap":                {"RPUSH list:1 a b c; RPUSH list:1 d", "P1 over-cap list RPUSH", "repaired", "LTRIM -3 -1"},
		"a trim leaves more than the cap":          {"RPUSH list:1 a b c d e; LTRIM list:1 -4 -1", "P1 over-cap list RPUSH", "repaired", ""},
		"a set has no room":                        {"!SADD full:1 a b c; SADD full:1 d", "P1 over-cap full SADD", "rejected", ""},
		"a zset grows while its TTL is renewed":    {"ZADD zset:1 1 a 2 b 3 c 4 d; EXPIRE zset:1 60", "P1 over-cap zset ZADD", "reported", ""},
		"LTRIM keeps the tail after LPUSH":         {"MULTI LPUSH durable:1 a, LTRIM durable:1 -256 -1", "P1 wrong-end-trim durable LTRIM", "reported", "LTRIM 0 255"},
		"LTRIM keeps the head after RPUSH":         {"PIPELINE RPUSH list:1 a, LTRIM list:1 0 2", "P1 wrong-end-trim list LTRIM", "reported", "LTRIM -3 -1"},
		"a write makes another type":               {"SADD list:1 a", "P1 wrong-type list SADD", "rejected", ""},
		"a RENAME brings another type":             {"!SADD other a; RENAME other list:1", "P1 wrong-type list RENAME", "reported", ""},
		"a value is too big":                       {"SET bounded:1 0123456789a EX 600", "P2 value-too-big bounded SET", "rejected", ""},
		"a key is denied":                          {"SET closed:1 v", "P1 denied closed SET", "rejected", ""},
		"a command is denied":                      {"KEYS *", "P1 denied deny_commands KEYS", "rejected", "deny_commands"},
		"an unmatched key gets a TTL":              {"INCR cache:42; EXPIRE cache:42 60", "P2 unmatched cache:<id> INCR", "reported", "add a rule"},
		"an unmatched key gets none":               {"INCR cache:42", "P1 unmatched cache:<id> INCR", "reported", "no TTL"},
	} {
		for _, mode := range []policy.Mode{policy.Audit, policy.Enforce} {
			cases[fmt.Sprint(name, ", in ", mode, " mode")] = func(t *testing.T) {
				p := startProxy(t, mode)
				p.run(c.script)
				action := map[policy.Mode]string{policy.Audit: "reported", policy.Enforce: c.would}[mode]
				for _, f := range p.expect(fmt.Sprintf("%s app %s, would be %s, 1", c.finding, action, c.would)).Findings {
					if !strings.Contains(f.Fix, c.fix) {
						t.Errorf("the fix is %q", f.Fix)
					}
				}
			}
		}
	}
	together(t, cases)
}

// run is play, or else "MULTI" or "PIPELINE" with commands that "," separates.
func (p *proxied) run(script string) {
	how, rest, _ := strings.Cut(script, " ")
	open := map[string]func() redis.Pipeliner{"MULTI": p.app.TxPipeline, "PIPELINE": p.app.Pipeline}[how]
	if open == nil {
		p.play(script)
		return
	}
	pipe := open()
	for line := range strings.SplitSeq(rest, ",") {
		pipe.Do(context.Background(), words(line)...)
	}
	if _, err := pipe.Exec(context.Background()); err != nil && !errors.Is(err, redis.Nil) {
		p.tb.Errorf("%s: %v", script, err)
	}
}

// correct is code that bounds its keys. Each script is given a key's id for "#".
var correct = map[string]string{
	"an expiry in the next round trip":   "INCR counter:#; EXPIRE counter:# 3600",
	"an expiry in the same pipeline":     "PIPELINE HINCRBY counter:h# f 1, EXPIRE counter:h# 60",
	"an expiry in the same transaction":  "MULTI SET token:# v, EXPIRE token:# 60",
	"an expiry after a SET":              "SET counter:s# v; EXPIRE counter:s# 3600",
	"a conditional expiry":               "INCR counter:n#; EXPIRE counter:n# 3600 NX",
	"an expiry on a sliding key":         "SADD sliding:# m; EXPIRE sliding:# 3600",
	"an expiry straight on Redis":        "INCR counter:d#; !EXPIRE counter:d# 60",
	"an expiry under a deferred rule":    "INCR later:#; EXPIRE later:# 60",
	"an expiry inside the script":        "EVAL redis.call('INCR',KEYS[1])return(redis.call('EXPIRE',KEYS[1],60)) 1 counter:e#",
	"a key that is deleted":              "SET counter:t# v; DEL counter:t#",
	"a key that is renamed":              "MULTI SET counter:r# v, RENAME counter:r# durable:r#",
	"a PERSIST that an expiry follows":   "MULTI SET counter:p# v EX 60, PERSIST counter:p#, EXPIRE counter:p# 90",
	"a trim in the next round trip":      "LPUSH list:# a b; LTRIM list:# 0 2",
	"a trim in the same transaction":     "MULTI RPUSH list:m# a b, LTRIM list:m# -3 -1",
	"a trim by rank":                     "ZADD zset:# 1 a 2 b 3 c 4 d; ZREMRANGEBYRANK zset:# 0 -4; EXPIRE zset:# 60",
	"a pop for each push":                "RPUSH later-list:# a b c d; LPOP later-list:# 4",
	"a stream with MAXLEN ~":             "XADD stream:# MAXLEN ~ 10 * f v",
	"a stream with XTRIM MAXLEN ~":       "XADD stream:t# * f v; XTRIM stream:t# MAXLEN ~ 10",
	"a consumer that trims off a batch":  "RPUSH durable:# a b c; LTRIM durable:# 2 -1",
	"a queue that is durable by design":  "LPUSH durable:q# job",
	"a long expiry on another value":     "SET relay:n# new EX 60; EXPIRE relay:n# 86400",
	"an acknowledged value of its limit": "SET relay:# acked EX 3600",
}

func TestCorrectCodeRaisesNothing(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T){}
	for _, mode := range []policy.Mode{policy.Audit, policy.Repair, policy.Enforce} {
		cases[mode.String()] = func(t *testing.T) {
			p := startProxy(t, mode)
			var writers sync.WaitGroup
			// Writers queue before a script, not for the pool in the middle of it, which could outlast grace.
			turns := make(chan struct{}, p.app.Options().PoolSize/2)
			until := time.Now().Add(2 * time.Second)
			for _, script := range correct {
				// Two writers share a hot key, and a third takes a new key each time.
				for _, step := range []int{0, 0, 1} {
					writers.Go(func() {
						for id := step; time.Now().Before(until); id += step {
							turns <- struct{}{}
							p.run(strings.ReplaceAll(script, "#", fmt.Sprint(id)))
							<-turns
							time.Sleep(3 * time.Millisecond)
						}
					})
				}
			}
			writers.Wait()
			if snapshot := p.expect(); rowOf(t, snapshot, "counter").Writes < 20 || len(snapshot.Unchecked) > 1 {
				t.Errorf("too little was checked: %v", snapshot.Unchecked)
			}
		}
	}
	together(t, cases)
}

func TestTheSlackOfAnApproximateTrimIsNoFindingButGrowthIs(t *testing.T) {
	t.Parallel()
	p := startProxy(t, policy.Audit)
	p.run("PIPELINE XTRIM stream:1 MAXLEN ~ 10" + strings.Repeat(", XADD stream:1 * f v", 109) + strings.Repeat(", XADD stream:2 * f v", 110))
	if f := p.expect("P1 over-cap stream XADD app reported, would be repaired, 100").Findings; len(f) == 1 && f[0].Size != 110 {
		t.Errorf("the size is %d", f[0].Size)
	}
}

func TestATrimIsNotHeldAgainstAnotherClientsPushToTheOtherEnd(t *testing.T) {
	r := start(t, policy.Audit)
	r.tell(r.event(api, "RPUSH durable:1 new"), r.event(worker, "LPUSH durable:1 retry"), r.event(api, "LTRIM durable:1 -9 -1"))
	r.tell(r.event(api, "LPUSH durable:2 a"))
	r.tellAt(time.Now().Add(2*grace), r.event(api, "LTRIM durable:2 -9 -1"))
	r.expect()
}

func TestAHashWhoseEveryFieldExpiresLacksNoTTL(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T){}
	for i, binary := range redistest.Binaries() {
		for mode, action := range map[policy.Mode]string{policy.Audit: "reported", policy.Repair: "repaired"} {
			server := redistest.StartBinary(t, binary)
			if redis.HasErrorPrefix(server.Client().HExpire(t.Context(), "k", time.Second, "f").Err(), "unknown command") {
				continue
			}
			cases[fmt.Sprint("server ", i, " in ", mode, " mode")] = func(t *testing.T) {
				p := proxyTo(t, server, server.URL(), mode)
				p.play("HSET later:all a 1; HEXPIRE later:all 60 FIELDS 1 a; HSET counter:all a 1; HEXPIRE counter:all 60 FIELDS 1 a")
				p.play("HSET later:some a 1 b 2; HEXPIRE later:some 60 FIELDS 1 a")
				p.expect("P1 missing-ttl later HSET app " + action + ", would be repaired, 1")
				p.expectNoTTL("later:all")
			}
		}
	}
	together(t, cases)
}

func TestAClientWithoutTheRightsHasItsKeysBounded(t *testing.T) {
	t.Parallel()
	p := startProxy(t, policy.Repair)
	p.do("ACL SETUSER limited on >hunter2 ~* +@connection +incr")
	send(t, connect(t, p.addr, "limited").Client(0), "INCR counter:1")
	p.expect("P1 missing-ttl counter INCR limited repaired, would be repaired, 1")
	p.expectTTL("counter:1", 59*time.Minute, time.Hour)
	p.expectMetric(`keybound_late_repairs_total{reason="no_rights"}`, 1)
}

func TestAnExpiryWithoutTheRightsIsLoweredByItsValue(t *testing.T) {
	t.Parallel()
	p := startProxy(t, policy.Repair)
	p.play("!ACL SETUSER limited on >hunter2 ~* +@connection +expire; !SET relay:1 acked EX 60; !SET relay:2 new EX 60")
	limited := connect(t, p.addr, "limited").Client(0)
	send(t, limited, "EXPIRE relay:1 86400")
	send(t, limited, "EXPIRE relay:2 86400")
	p.expect("P2 ttl-too-long relay EXPIRE limited repaired, would be repaired, 1")
	p.expectTTL("relay:1", 59*time.Minute, time.Hour)
	p.expectTTL("relay:2", 23*time.Hour, 24*time.Hour)
}

func TestChecksAndLateRepairsReachEveryNodeOfACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	p := proxyTo(t, cluster.Primaries[0], cluster.URL(), policy.Repair)
	for i := range 30 {
		p.play(fmt.Sprintf("INCR token:%d; INCR later:%[1]d; RPUSH later-list:%[1]d a b c d", i))
	}
	p.expect(
		"P1 missing-ttl token INCR app reported, would be reported, 30",
		"P1 missing-ttl later INCR app repaired, would be repaired, 30",
		"P1 over-cap later-list RPUSH app repaired, would be repaired, 30",
	)
	for i := range 30 {
		if ttl, size := p.own.TTL(t.Context(), fmt.Sprint("later:", i)).Val(), p.own.LLen(t.Context(), fmt.Sprint("later-list:", i)).Val(); ttl <= 0 || size != 3 {
			t.Errorf("key %d has a TTL of %v and %d elements", i, ttl, size)
		}
	}
}

func TestCodeThatReadsBeforeItBoundsKeepsItsOwnTTLUnderADeferredRule(t *testing.T) {
	t.Parallel()
	p := startProxy(t, policy.Enforce)
	if p.play("INCR later:1"); p.app.TTL(t.Context(), "later:1").Val() == -1 {
		p.play("EXPIRE later:1 60")
	}
	p.expect()
	p.expectTTL("later:1", time.Second, time.Minute)
}
