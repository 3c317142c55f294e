package learn

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
)

func parse(t *testing.T, d *Draft) (*policy.Policy, string) {
	t.Helper()
	result, err := d.Policy()
	if err != nil {
		t.Fatal(err)
	}
	p, err := policy.Parse("draft.yaml", result.Text)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Text)
	}
	return p, string(result.Text)
}

// summary spells the fields that a draft may set.
func summary(r *policy.Rule) string {
	if r == nil {
		return "no rule"
	}
	words := []string{r.Type, "required"}
	if r.Lifetime == policy.Added {
		words[1] = policy.FormatDuration(r.TTL)
	}
	if r.Cap > 0 {
		words = append(words, fmt.Sprint("cap ", r.Cap))
	}
	if r.MaxMode == policy.Audit {
		words = append(words, "audit")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func row(name, keyType string, ttls audit.TTLs) audit.Row {
	return audit.Row{Name: name, Writes: 9, Types: audit.Counts{keyType: 9}, Commands: audit.Counts{"SET": 9}, TTLs: ttls}
}

func traffic(rows ...audit.Row) *audit.Snapshot { return &audit.Snapshot{Rows: rows} }

const minute = audit.Millis(60_000)

var aMinute = audit.TTLs{With: 9, Min: minute, Max: minute}

func TestARuleSaysOnlyWhatWasSeen(t *testing.T) {
	trimmed := row("job:<id>", "list", aMinute)
	trimmed.Trims = audit.Trims{Counted: 9, Min: 50, Max: 100}
	for _, c := range []struct {
		name   string
		row    audit.Row
		stored []policy.Stored
		want   string
	}{
		{"one TTL is the rule's", row("job:<id>", "string", aMinute), nil, "string 1m"},
		{"so is one that follows its write", row("job:<id>", "string", audit.TTLs{Without: 9, Expires: 9, Min: minute, Max: minute}), nil, "string 1m"},
		{"TTLs that vary are the writer's", row("job:<id>", "string", audit.TTLs{With: 9, Min: minute, Max: 9 * minute}), nil, "string required"},
		{"one odd TTL proves nothing", row("job:<id>", "string", audit.TTLs{With: 1, Min: 871_000, Max: 871_000}), nil, "string required"},
		{"a SET whose varying TTL follows is not refused", row("job:<id>", "string", audit.TTLs{Without: 9, Expires: 9, Min: minute, Max: 9 * minute}), nil, "string required audit"},
		{"no expiry is a question", row("job:<id>", "hash", audit.TTLs{Without: 9}), nil, "hash required audit"},
		{"PERSIST is not refused", row("job:<id>", "hash", audit.TTLs{Expires: 9, Persists: 1, Min: minute, Max: minute}), nil, "hash required audit"},
		{"keys that were left to last get no TTL", row("job:<id>", "string", audit.TTLs{With: 8, Without: 1, Missing: 1, Min: minute, Max: minute}), nil, "string 1m audit"},
		{"nor do stored ones", row("job:<id>", "string", aMinute), []policy.Stored{{Type: "string"}}, "string 1m audit"},
		{"what remains of a TTL is no TTL", audit.Row{}, []policy.Stored{{Type: "set", TTL: time.Hour}}, "set required audit"},
		{"mixed types give no type", row("job:<id>", "string", aMinute), []policy.Stored{{Type: "hash", TTL: time.Second}}, "1m"},
		{"the application's widest trim is the cap", trimmed, nil, "list 1m cap 100"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := New(traffic(c.row))
			for _, stored := range c.stored {
				d.AddKey(0, []byte("job:7"), stored)
			}
			p, text := parse(t, d)
			rule := p.Match(0, []byte("job:8"))
			if got := summary(rule); got != c.want || len(p.Rules) != 1 {
				t.Fatalf("got %q, want %q, in\n%s", got, c.want, text)
			}
			if asks := strings.Contains(text, "TODO(owner)"); asks != (rule.MaxMode == policy.Audit) || rule.Overflow != policy.ReportOverflow {
				t.Errorf("a rule that is held back, and no other, must ask, and none may trim:\n%s", text)
			}
		})
	}
}

func TestARuleThatMayTakeAnothersKeysRefusesNothing(t *testing.T) {
	p, text := parse(t, New(traffic(
		row("pair.<id>.<id2>", "string", aMinute), row("pair.<email>", "hash", aMinute),
		row("job-<id>", "string", aMinute), row("job-<id>-lock", "hash", aMinute),
	)))
	for key, want := range map[string]string{"pair.j@example.com": "string 1m audit", "job-1-lock": "hash 1m", "job-1": "string 1m"} {
		if got := summary(p.Match(0, []byte(key))); got != want {
			t.Errorf("%s: got %q, want %q, in\n%s", key, got, want, text)
		}
	}
}

func TestLibrariesGetTheirPresets(t *testing.T) {
	for _, c := range []struct {
		name      string
		keys      map[string]string
		use, want []string
	}{
		{"BullMQ", map[string]string{"bull:mail:meta": "hash", "bull:mail:17": "hash", "cart:1": "hash"}, []string{"bullmq"}, []string{"cart:<cartID>"}},
		{"Celery's queues are lists", map[string]string{"_kombu.binding.celery": "set", "reports": "list", "settings": "hash"}, []string{"celery"}, []string{"settings"}},
		{"a queue alone is not Sidekiq", map[string]string{"queue:default": "list"}, nil, []string{"queue:default"}},
		{"Sidekiq and Django", map[string]string{"queue:default": "list", "stat:processed": "string", ":1:home": "string"}, []string{"django-redis", "sidekiq"}, nil},
	} {
		fromKeys, rows := New(nil), []audit.Row{}
		for key, keyType := range c.keys {
			fromKeys.AddKey(0, []byte(key), policy.Stored{Type: keyType})
			rows = append(rows, row(key, keyType, audit.TTLs{}))
		}
		for source, d := range map[string]*Draft{"keys": fromKeys, "traffic": New(traffic(rows...))} {
			t.Run(c.name+", from "+source, func(t *testing.T) {
				p, text := parse(t, d)
				var use, own []string
				for _, r := range p.Rules {
					if preset, _, ok := strings.Cut(r.Name, "/"); !ok {
						own = append(own, r.Name)
					} else {
						use = with(use, preset)
					}
				}
				if !slices.Equal(use, c.use) || !slices.Equal(own, c.want) {
					t.Errorf("got %q and %q, want %q and %q, in\n%s", use, own, c.use, c.want, text)
				}
			})
		}
	}
}

func TestThePolicyThatTrafficRanUnderKeepsItsTemplates(t *testing.T) {
	written, idle := row("carts", "hash", aMinute), audit.Row{Name: "idle", Rule: &audit.RuleSummary{Templates: []string{"idle:<id>"}}}
	written.Rule = &audit.RuleSummary{Templates: []string{"cart:<owner:int>", "basket:<owner...>"}}
	d := New(traffic(written, idle, row("order:<id>", "string", aMinute)))
	d.AddKey(0, []byte("basket:a:b"), policy.Stored{Type: "hash", TTL: time.Second})
	p, text := parse(t, d)
	if len(p.Rules) != 2 || !slices.Equal(p.Rules[0].Templates, written.Rule.Templates) {
		t.Errorf("got\n%s", text)
	}
}

func TestKeysAndClientNamesStayText(t *testing.T) {
	keys := []string{
		"page:'\"#x", "a\nmode: enforce", "\x1b[31mred:1", "<b>:1", `App\Models\User:1`, "- [x]: {y}", "null", "true", "~", " padded ",
		"*", "&a", "!!binary", "\xff\xfe:meta", "user\u2028:1", "%", "? ", "", "\x00",
	}
	named := row("cart:<id>", "hash", aMinute)
	named.Writers = audit.Counts{"web\nunmatched: reject\x1b[2J\u2028\u0085": 1}
	for _, key := range keys {
		d := New(traffic(named))
		d.AddKey(0, []byte(key), policy.Stored{Type: "string"})
		p, text := parse(t, d)
		if p.Mode != policy.Audit || p.Unmatched != policy.ReportUnmatched || strings.ContainsAny(text, "\x1b\x00\u2028\u0085") {
			t.Errorf("%q acts on the file:\n%s", key, text)
		}
		if p.Match(0, []byte(key)) == nil && !strings.Contains(text, "no rule covers them") {
			t.Errorf("%q is passed over in silence:\n%s", key, text)
		}
	}
}

func TestTailsOfSeveralLengthsAreOneRuleIfUsedAlike(t *testing.T) {
	p, text := parse(t, New(traffic(
		row("deny:<hash>", "string", aMinute), row("deny:<id>:<id2>", "string", aMinute), row("deny:<id>:<id2>:desktop", "string", aMinute),
		row("deny:count", "hash", aMinute), row("cart:<id>", "hash", aMinute), row("cart:<id>:<id2>", "string", aMinute),
	)))
	var got []string
	for _, r := range p.Rules {
		got = append(got, r.Name)
	}
	if want := []string{"cart:<cartID>", "cart:<cartID>:<id>", "deny:count", "deny:<id...>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q, in\n%s", got, want, text)
	}
}
