package audit_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

func missed(e observe.Event) observe.Event {
	e.Applied = false
	return e
}

func TestARowTellsWhoWritesWhatAndHowItEnds(t *testing.T) {
	r := start(t, policy.Audit)
	push := r.event(api, "RPUSH durable:1 a")
	push.Size = 7
	r.tell(push, r.event(api2, "RPUSH durable:2 a"), r.event(worker, "SET durable:3 v EX 60"),
		r.event(worker, "EXPIRE durable:1 600"), r.event(worker, "PERSIST durable:1"),
		r.event(api, "LTRIM durable:1 -5 -1"), r.event(api, "LTRIM durable:1 -9 -1"), r.event(api, "LTRIM durable:1 2 -1"),
		r.event(worker, "LPOP durable:1"), r.event(api, "DEL durable:1"), missed(r.event(api, "DEL durable:9")))
	snapshot := r.expect()
	want := audit.Row{
		Name: "durable", DBs: []int{0},
		Rule:   &audit.RuleSummary{Templates: []string{"durable:<id>"}, Reason: "a queue", Mode: "audit", Bound: "ttl none"},
		Writes: 3, Writers: audit.Counts{"api": 2, "worker": 1}, Types: audit.Counts{"list": 2, "string": 1},
		Commands: audit.Counts{"RPUSH": 2, "SET": 1, "EXPIRE": 1, "PERSIST": 1, "LTRIM": 3, "LPOP": 1, "DEL": 2},
		TTLs:     audit.TTLs{With: 1, Without: 2, Expires: 1, Persists: 1, Min: 60_000, Max: 600_000},
		Trims:    audit.Trims{Counted: 2, Others: 1, Min: 5, Max: 9}, LargestSize: 7,
		Removals: audit.Counts{"LTRIM": 3, "LPOP": 1, "DEL": 2}, DeleteHits: 1, DeleteMisses: 1,
	}
	if got := rowOf(t, snapshot, "durable"); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if len(snapshot.Rows) != len(r.policy.Rules) || snapshot.Rows[0].Name != "counter" {
		t.Errorf("%d rows for %d rules, the first being %q", len(snapshot.Rows), len(r.policy.Rules), snapshot.Rows[0].Name)
	}
	if got := rowOf(t, snapshot, "zset").Rule.Bound; got != "ttl 1h, cap 3 (report)" {
		t.Errorf("an idle rule is bounded by %q", got)
	}
}

func TestWhatEnforceWouldRefuseIsCountedThoughItIsNoFinding(t *testing.T) {
	r := start(t, policy.Audit)
	r.tell(r.ran(api, "SET token:1 v"), r.ran(api, "EXPIRE token:1 60"), r.ran(api, "SADD full:1 a"))
	snapshot := r.expect()
	if got := rowOf(t, snapshot, "token").Refusable; got["missing-ttl"] != 1 {
		t.Errorf("refusable: %v", got)
	}
	if got := rowOf(t, snapshot, "full").Refusable; len(got) != 0 {
		t.Errorf("a set with room is refusable: %v", got)
	}
}

func TestAReloadKeepsTheCountsOfARuleThatMoved(t *testing.T) {
	r := start(t, policy.Audit)
	old := r.ran(api, "SET bounded:1 v EX 1")
	r.tell(old, r.event(api, "SET counter:1 v EX 60"))
	r.policy = parse(t, `{version: 1, rules: [{name: bounded, key: "bounded:<id>", ttl: 2h, min_ttl: 1m, ignore: [ttl-too-short], reason: known}]}`, policy.Audit)
	r.SetPolicy(r.policy)
	r.tell(r.event(api, "SET bounded:2 v EX 600"), old)
	snapshot := r.expect("P3 ttl-too-short bounded SET api reported, would be reported, 2")
	if row := snapshot.Rows[0]; row.Writes != 3 || row.Rule.Bound != "ttl 2h" || len(snapshot.Rows) != 2 {
		t.Errorf("%d rows, the first being %+v", len(snapshot.Rows), row)
	}
}

func (r *rig) missDeletes(n int) {
	r.tell(slices.Repeat([]observe.Event{missed(r.event(api, "DEL counter:1"))}, n)...)
}

func TestDeadInvalidation(t *testing.T) {
	const dead = "P2 dead-invalidation counter DEL api reported, would be reported, 20"
	together(t, map[string]func(*testing.T){
		"is made by the twentieth miss, and withdrawn at the first write": func(t *testing.T) {
			r := start(t, policy.Audit)
			r.missDeletes(19)
			r.expect()
			r.missDeletes(1)
			r.expect(dead)
			r.tell(r.event(worker, "SET counter:2 v EX 60"))
			r.expect()
		},
		"is ruled out by one hit": func(t *testing.T) {
			r := start(t, policy.Audit)
			r.tell(r.event(api, "DEL counter:1"))
			r.missDeletes(30)
			r.expect()
		},
		"is judged over all the keybounds that are merged": func(t *testing.T) {
			a, b, c := start(t, policy.Audit), start(t, policy.Audit), start(t, policy.Audit)
			a.missDeletes(10)
			b.missDeletes(10)
			c.tell(c.event(worker, "SET counter:2 v EX 60"))
			two := audit.Merge(a.settle(), b.settle())
			if got := lines(two.Findings); !slices.Equal(got, []string{dead}) {
				t.Errorf("of two: %q", got)
			}
			if got := lines(audit.Merge(two, c.settle()).Findings); got != nil {
				t.Errorf("with the writer's: %q", got)
			}
		},
	})
}

func TestAClientGoesByItsNameElseItsUserElseItsLibrary(t *testing.T) {
	r := start(t, policy.Audit)
	want := audit.Counts{}
	for client, name := range map[observe.Client]string{
		{Name: "n", User: "u", Library: "l"}:   "n",
		{User: "u", Library: "l"}:              "u",
		{User: "default", Library: "l"}:        "l",
		{}:                                     audit.Unnamed,
		{Name: "a\x1b[2J\nb\xff"}:              `a\x1b[2J\x0ab\xff`,
		{Name: strings.Repeat("x", 1_000_000)}: strings.Repeat("x", 128) + "...",
	} {
		r.tell(r.event(&client, "SET durable:1 v"))
		want[name]++
	}
	if got := rowOf(t, r.settle(), "durable").Writers; !maps.Equal(got, want) {
		t.Errorf("writers: %v", got)
	}
}

func TestEndlessClientsAndKeysStayBoundedAndAreAllCounted(t *testing.T) {
	r := start(t, policy.Audit)
	const n = 30_000
	denied, unmatched := r.event(api, "SET closed:1 v"), r.event(api, "SET other v EX 60")
	var events []observe.Event
	for i := range n {
		client := &observe.Client{Name: fmt.Sprint("pod-", i)}
		denied.Client, unmatched.Client = client, client
		unmatched.Key = fmt.Appendf(nil, "%c%c%c%s%d", 'a'+i%26, 'a'+i/26%26, ":/.-|"[i%5], strings.Repeat("x:", i%17), i)
		events = append(events, denied, unmatched)
	}
	r.tell(events...)
	snapshot, counts := r.settle(), audit.Counts{}
	for _, f := range snapshot.Findings {
		counts[f.Kind] += f.Count
	}
	if counts["denied"] != n || counts["unmatched"] != n || snapshot.Folded == 0 {
		t.Errorf("counted %v, and %d as folded", counts, snapshot.Folded)
	}
	if len(snapshot.Findings) > 7500 || len(snapshot.Rows) > 2100 || len(rowOf(t, snapshot, "closed").Writers) > 1001 {
		t.Errorf("%d findings and %d rows", len(snapshot.Findings), len(snapshot.Rows))
	}
	if size := len(get(r.MetricsHandler())); size > 10_000 {
		t.Errorf("the metrics have grown to %d bytes", size)
	}
	eventually(t, "a finding is logged", func() bool { return r.logs.Len() > 0 })
	if logged := r.logs.Len(); logged > 2000 {
		t.Errorf("%d lines were logged", logged)
	}
}

func TestKeysShowOnlyWhenAskedFor(t *testing.T) {
	for _, show := range []bool{false, true} {
		t.Run(fmt.Sprint("show-keys is ", show), func(t *testing.T) {
			t.Parallel()
			r := start(t, policy.Audit, func(_ *rig, options *audit.Options) { options.ShowKeys = show })
			r.tell(r.ran(api, "SET counter:4815162342 s3cret"), r.ran(api, "SET cart:ada@example.com:4815162342 s3cret"))
			report, _ := json.Marshal(r.settle())
			eventually(t, "both are logged", func() bool { return r.logs.Len() >= 2 })
			for where, text := range map[string]string{
				"the report": string(report), "/findings": get(r.FindingsHandler()), "the log": fmt.Sprint(r.logs.All()),
			} {
				if strings.Contains(text, "4815162342") != show || strings.Contains(text, "ada@") != show || strings.Contains(text, "s3cret") {
					t.Errorf("%s: %s", where, text)
				}
			}
			if text := get(r.MetricsHandler()); strings.Contains(text, "4815162342") || strings.Contains(text, "cart") {
				t.Errorf("the metrics: %s", text)
			}
		})
	}
}

func TestAFindingIsLoggedOnceAndServedWithTheContractsFields(t *testing.T) {
	r := start(t, policy.Audit)
	began := time.Now()
	for range 3 {
		r.tell(r.event(api, "SET closed:1 v"))
		r.settle()
	}
	if logged := r.logs.FilterMessage("finding").All(); len(logged) != 1 || logged[0].ContextMap()["kind"] != "denied" {
		t.Errorf("logged: %v", logged)
	}
	var served struct{ Findings []map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(get(r.FindingsHandler())), &served); err != nil || len(served.Findings) != 1 {
		t.Fatalf("served %v: %v", served, err)
	}
	want := strings.Fields("action addr client command count first_seen fix kind last_seen rule severity would")
	if got := slices.Sorted(maps.Keys(served.Findings[0])); !slices.Equal(got, want) {
		t.Errorf("fields: %v", got)
	}
	snapshot := r.Snapshot()
	if f := snapshot.Findings[0]; f.Addr != api.Addr || f.FirstSeen.Before(began) || !f.LastSeen.After(f.FirstSeen) || f.Fix == "" {
		t.Errorf("%+v", f)
	}
	var violations uint64
	for _, minute := range snapshot.History {
		violations += minute.Violations[policy.P1]
	}
	if violations != 3 {
		t.Errorf("history: %+v", snapshot.History)
	}
}

func TestASweepsFindingsReplaceTheLastOnes(t *testing.T) {
	r := start(t, policy.Audit)
	scan := func(count uint64) audit.Scan {
		return audit.Scan{
			Usage: []audit.Usage{{Name: "counter", Keys: 9, Bytes: 900}, {Name: "a:<id>", Keys: 1}, {Name: "b:<id>", Keys: 2}},
			Findings: []audit.Finding{{
				Kind: "too-many-keys", Rule: "counter", Severity: policy.P1, Action: audit.Reported, Would: audit.Reported, Count: count,
			}},
		}
	}
	r.Swept(scan(5), time.Second)
	first := r.Snapshot()
	r.Swept(scan(4), time.Second)
	second := r.expect("P1 too-many-keys counter scan keybound reported, would be reported, 4")
	if !second.Findings[0].FirstSeen.Equal(first.Findings[0].FirstSeen) || r.logs.Len() != 1 {
		t.Errorf("the finding is taken for a new one: %+v", second.Findings)
	}
	first.Instance = "another"
	if got := audit.Merge(first, second).Findings; len(got) != 1 || got[0].Count != 4 {
		t.Errorf("two keybounds' scans of one Redis: %+v", got)
	}
	r.expectMetric(`keybound_scan_bytes{rule="counter"}`, 900)
	r.expectMetric(`keybound_scan_keys{rule="(unmatched)"}`, 3)
	r.Swept(audit.Scan{}, time.Second)
	r.expect()
}

func TestAFloodOfUnmatchedKeysIsFiledAsATrickleIs(t *testing.T) {
	flooded, trickled := start(t, policy.Audit), start(t, policy.Audit)
	random := rand.New(rand.NewPCG(1, 2))
	var events []observe.Event
	for range 1000 {
		n := random.Uint64()
		for _, key := range []string{
			fmt.Sprint("user:", n%1e6), fmt.Sprint("user", n%1e6), fmt.Sprint("feed", n%1e6), fmt.Sprintf("user:%016x:cart", n),
			fmt.Sprintf("api:v%d:%d", n%2, n), fmt.Sprintf("limit:10.0.%d.%d", n%256, n>>8%256), fmt.Sprint(strings.Repeat("long:", 60), n),
		} {
			events = append(events, flooded.event(api, "SET "+key+" v EX 60"))
		}
	}
	events = append(events, flooded.event(api, "SET user:count v EX 60"))
	flooded.tell(events...)
	for few := range slices.Chunk(events, 30) {
		trickled.tell(few...)
	}
	if got := flooded.expect(lines(trickled.settle().Findings)...).Findings; len(got) < 7 {
		t.Errorf("findings: %q", lines(got))
	}
}
