package audit_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	logs "go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const rules = `
version: 1
grace: 300ms
deny_commands: [KEYS]
rules:
  - {name: counter, key: "counter:<id>", ttl: 1h}
  - {name: token, key: "token:<id>", ttl: required}
  - {name: sliding, key: "sliding:<id>", ttl: 1h, sliding: true, jitter: 10%}
  - {name: brief, key: "brief:<id>", ttl: 50ms}
  - {name: bounded, key: "bounded:<id>", type: string, ttl: 1h, min_ttl: 1m, max_ttl: 2h, max_value_bytes: 10}
  - {name: clamped, key: "clamped:<id>", ttl: 1h, max_ttl: 2h, clamp: true}
  - {name: relay, key: "relay:<id>", type: string, ttl: 24h, on_value: [{contains: acked, ttl: 1h}]}
  - {name: list, key: "list:<id>", type: list, ttl: none, reason: capped, cap: 3, overflow: trim}
  - {name: full, key: "full:<id>", type: set, ttl: none, reason: capped, cap: 3, overflow: reject}
  - {name: zset, key: "zset:<id>", type: zset, ttl: 1h, cap: 3, overflow: report}
  - {name: stream, key: "stream:<id>", type: stream, ttl: none, reason: capped, cap: 10, overflow: trim}
  - {name: later, key: "later:<id>", ttl: 1h, repair: deferred}
  - {name: later-list, key: "later-list:<id>", type: list, ttl: none, reason: capped, cap: 3, overflow: trim, repair: deferred}
  - {name: later-sliding, key: "later-sliding:<id>", ttl: 1h, sliding: true, repair: deferred}
  - {name: patient, key: "patient:<id>", ttl: 1h, repair: deferred, grace: 1h}
  - {name: ignored, key: "ignored:<id>", ttl: 1h, repair: deferred, ignore: [missing-ttl], reason: known}
  - {name: watched, key: "watched:<id>", ttl: 1h, repair: deferred, mode: audit}
  - {name: closed, key: "closed:<id>", deny: true}
  - {name: durable, key: "durable:<id>", ttl: none, reason: a queue}
`

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

const grace = 300 * time.Millisecond

func parse(tb testing.TB, text string, mode policy.Mode) *policy.Policy {
	tb.Helper()
	p, err := policy.Parse("test.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return p.WithMode(mode)
}

// upstream is keybound's own connection to one server.
type upstream struct {
	tb      testing.TB
	options redis.Options
	mu      sync.Mutex
	clients map[int]*redis.Client
}

func (u *upstream) Client(db int) redis.UniversalClient {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.clients[db] == nil {
		options := u.options
		options.DB = db
		u.clients[db] = redis.NewClient(&options)
	}
	return u.clients[db]
}

func connect(tb testing.TB, addr, user string) *upstream {
	u := &upstream{tb: tb, clients: map[int]*redis.Client{}}
	u.options = redis.Options{Addr: addr, Username: user, MaxRetries: -1, DialerRetries: 1}
	if user != "" {
		u.options.Password = "hunter2"
	}
	tb.Cleanup(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		for _, client := range u.clients {
			_ = client.Close()
		}
	})
	return u
}

// rig is an Auditor before a real Redis. Its events are made by hand, so that a
// test decides their order and their batches.
type rig struct {
	*audit.Auditor
	tb     testing.TB
	server *redistest.Server
	redis  *redis.Client
	policy *policy.Policy
	logs   *logs.ObservedLogs
}

var (
	api    = &observe.Client{Name: "api", Addr: "10.0.0.1:1000"}
	api2   = &observe.Client{Name: "api", Addr: "10.0.0.1:1001"}
	worker = &observe.Client{Name: "worker", Addr: "10.0.0.2:2000"}
)

func start(tb testing.TB, mode policy.Mode, changes ...func(*rig, *audit.Options)) *rig {
	tb.Helper()
	return startOn(tb, redistest.Start(tb), mode, changes...)
}

func startOn(tb testing.TB, server *redistest.Server, mode policy.Mode, changes ...func(*rig, *audit.Options)) *rig {
	tb.Helper()
	core, logged := logs.New(zap.InfoLevel)
	r := &rig{tb: tb, server: server, redis: server.Client(), logs: logged}
	options := audit.Options{Policy: parse(tb, rules, mode), Upstream: connect(tb, server.Addr, ""), Log: zap.New(core)}
	for _, change := range changes {
		change(r, &options)
	}
	r.policy, r.Auditor = options.Policy, audit.New(options)
	tb.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.Close(ctx)
	})
	return r
}

// event is what the proxy tells of a command that applied and was not repaired.
// It does not run the command.
func (r *rig) event(client *observe.Client, line string) observe.Event {
	var words [][]byte
	for word := range strings.FieldsSeq(line) {
		words = append(words, []byte(word))
	}
	unit := policy.Unit{Calls: []policy.Call{{Spec: command.Lookup(words), Words: words}}}
	r.policy.Decide(&unit, time.Now())
	v := unit.Calls[0].Verdicts[0]
	return observe.Event{
		Client: client, Policy: r.policy, Rule: v.Rule, Command: unit.Calls[0].Spec.Name, Key: words[v.Key],
		Op: v.Op, Type: v.Type, End: v.End, Fields: v.Fields, Keep: v.Keep, TTL: v.WriterTTL, Limit: v.ValueTTL,
		Clears: v.Op == command.Write && v.TTL == command.Clears, Applied: true, Broken: v.Broken, Suspect: v.Suspect, Refusable: v.Refusable,
	}
}

// do runs a command on Redis, unseen by the Auditor.
func (r *rig) do(line string) *redis.Cmd {
	r.tb.Helper()
	return send(r.tb, r.redis, line)
}

func words(line string) (words []any) {
	for word := range strings.FieldsSeq(line) {
		words = append(words, word)
	}
	return words
}

func send(tb testing.TB, client redis.UniversalClient, line string) *redis.Cmd {
	tb.Helper()
	reply := client.Do(context.Background(), words(line)...)
	if err := reply.Err(); err != nil && !redis.HasErrorPrefix(err, "POLICY") && !redis.HasErrorPrefix(err, "redis: nil") {
		tb.Errorf("%s: %v", line, err)
	}
	return reply
}

// ran runs a command on Redis and returns its event.
func (r *rig) ran(client *observe.Client, line string) observe.Event {
	r.tb.Helper()
	r.do(line)
	return r.event(client, line)
}

// repaired is ran, with the TTL that the proxy adds.
func (r *rig) repaired(client *observe.Client, line string) observe.Event {
	r.tb.Helper()
	e := r.ran(client, line)
	e.Repaired, e.AddedTTL = policy.MissingTTL, e.Rule.Needs(command.AnyType, command.NoEnd).AddTTL
	r.do(fmt.Sprintf("PEXPIRE %s %d", e.Key, e.AddedTTL.Milliseconds()))
	return e
}

// tell hands the events over as one batch.
func add(batch *observe.Batch, e *observe.Event) {
	added := batch.Next(e.Key)
	key := added.Key
	*added = *e
	added.Key = key
}

func (r *rig) tell(events ...observe.Event) { r.tellAt(time.Now(), events...) }

func (r *rig) tellAt(at time.Time, events ...observe.Event) {
	r.tb.Helper()
	batch := observe.NewBatch()
	for i := range events {
		add(batch, &events[i])
	}
	batch.At = at
	eventually(r.tb, "the batch is taken", func() bool { return r.Observe(batch) })
}

func (r *rig) settle() *audit.Snapshot {
	r.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := r.Settle(ctx); err != nil {
		r.tb.Fatalf("Settle: %v", err)
	}
	return r.Snapshot()
}

func lines(findings []audit.Finding) (out []string) {
	for _, f := range findings {
		out = append(out, fmt.Sprintf("%s %s %s %s %s %s, would be %s, %d", f.Severity, f.Kind, f.Rule, f.Command, f.Client, f.Action, f.Would, f.Count))
	}
	slices.Sort(out)
	return out
}

// expect waits out every grace, and wants exactly these findings.
func (r *rig) expect(want ...string) *audit.Snapshot {
	r.tb.Helper()
	snapshot := r.settle()
	if got := lines(snapshot.Findings); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.tb.Errorf("findings:\n%s\nwant:\n%s\nunchecked: %v", strings.Join(got, "\n"), strings.Join(want, "\n"), snapshot.Unchecked)
	}
	return snapshot
}

func (r *rig) ttl(key string) time.Duration { return r.redis.PTTL(context.Background(), key).Val() }

func rowOf(tb testing.TB, snapshot *audit.Snapshot, name string) audit.Row {
	tb.Helper()
	i := slices.IndexFunc(snapshot.Rows, func(row audit.Row) bool { return row.Name == name })
	if i < 0 {
		tb.Fatalf("no row is named %q", name)
	}
	return snapshot.Rows[i]
}

func get(handler http.Handler) string {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	body, _ := io.ReadAll(recorder.Body)
	return string(body)
}

// metric is the value of the series, written as /metrics writes it, or -1.
func (r *rig) metric(series string) float64 {
	for line := range strings.Lines(get(r.MetricsHandler())) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	return -1
}

func (r *rig) expectMetric(series string, want float64) {
	r.tb.Helper()
	if got := r.metric(series); got != want {
		r.tb.Errorf("%s is %v, want %v", series, got, want)
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	redistest.Eventually(tb, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("timed out until %s", what)
	})
}

// together runs the cases at once. They spend their time waiting for grace, and
// t.Parallel would run only as many as there are cores.
func together(t *testing.T, cases map[string]func(*testing.T)) {
	var all errgroup.Group
	all.SetLimit(18)
	for name, run := range cases {
		all.Go(func() error {
			t.Run(name, run)
			return nil
		})
	}
	_ = all.Wait()
}

func withPolicy(text string) func(*rig, *audit.Options) {
	return func(r *rig, options *audit.Options) { options.Policy = parse(r.tb, text, options.Policy.Mode) }
}
