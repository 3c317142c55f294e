package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/keybound/keybound/internal/command"
)

func parsedPolicy(tb testing.TB, text string) *Policy {
	tb.Helper()
	p, err := Parse("p.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

// fileWithRules puts the first rule on line 3, with its first field in column 6.
func fileWithRules(rules ...string) string {
	return "version: 1\nrules:\n  - {" + strings.Join(rules, "}\n  - {") + "}\n"
}

// exported drops what only this package sees of a rule.
func exported(rule *Rule) Rule {
	plain := *rule
	plain.keys, plain.use = nil, nil
	if rule.Retention != nil {
		plain.Retention = new(rule.Retention.settings())
	}
	return plain
}

const everyField = `version: 1
mode: repair
unmatched: reject
grace: 5s
deny_commands: [FLUSHALL, CONFIG SET]
use: [{preset: connect-redis, prefix: "web:", db: 2}]
rules:
  - key: [cache:<id>, cache:<id>:etag]
    name: cache
    owner: web
    reason: mixed on purpose
    db: 3
    mode: audit
    type: string
    ttl: 1h30m
    jitter: 12.5%
    sliding: true
    min_ttl: 500ms
    max_ttl: 30d
    clamp: true
    on_value:
      - contains: done
        ttl: 90s
    max_value_bytes: 1024
    max_keys: 50
    repair: deferred
    grace: 0s
    ignore: [wrong-type, too-many-keys]
  - key: queue:<id>
    ttl: required
    cap: 256
    overflow: trim
    newest: head
  - key: route:<id>
    type: hash
    ttl: 7d
    delete_when_empty: true
  - key: seen:<room>
    type: zset
    ttl: none
    reason: pruned
    retention: {max_age: 35d, score: unix_s, consumer_window: 30d, keep_newest: 9, keep_while: "on:<room>:<member>"}
  - key: old:<rest...>
    deny: true
`

func TestEveryFieldIsRead(t *testing.T) {
	p := parsedPolicy(t, everyField)
	if p.Mode != Repair || p.Unmatched != RejectUnmatched || p.Grace != 5*time.Second || fmt.Sprintf("%q", p.DenyCommands) != `["FLUSHALL" "CONFIG SET"]` {
		t.Errorf("got %v, %v, %v, %q", p.Mode, p.Unmatched, p.Grace, p.DenyCommands)
	}
	usual := func(index int, key string, rule Rule) Rule {
		rule.Index, rule.Name, rule.Templates = index, key, []string{key}
		rule.DB, rule.MaxMode, rule.Grace = AnyDB, Enforce, 5*time.Second
		return rule
	}
	for i, want := range []Rule{
		{
			Templates: []string{"cache:<id>", "cache:<id>:etag"}, Name: "cache", Owner: "web", Reason: "mixed on purpose",
			DB: 3, MaxMode: Audit, Type: "string", Lifetime: Added, TTL: 90 * time.Minute, Jitter: 0.125, Sliding: true,
			MinTTL: 500 * time.Millisecond, MaxTTL: 720 * time.Hour, Clamp: true, OnValue: []OnValue{{[]byte("done"), 90 * time.Second}},
			MaxValueBytes: 1024, MaxKeys: 50, Deferred: true, Ignore: WrongType | TooManyKeys,
		},
		usual(1, "queue:<id>", Rule{Type: "list", Lifetime: Required, Cap: 256, Overflow: TrimOverflow, Newest: command.Head}),
		usual(2, "route:<id>", Rule{Type: "hash", Lifetime: Added, TTL: 168 * time.Hour, DeleteWhenEmpty: true}),
		usual(3, "seen:<room>", Rule{Type: "zset", Reason: "pruned", Retention: &Retention{
			MaxAge: 840 * time.Hour, ConsumerWindow: 720 * time.Hour, ScoreUnit: time.Second, KeepNewest: 9, KeepWhile: "on:<room>:<member>",
		}}),
		usual(4, "old:<rest...>", Rule{Deny: true}),
		{
			Index: 5, Templates: []string{"web:<sid...>"}, Name: `connect-redis/sessions (prefix "web:")`, Owner: "connect-redis",
			DB: 2, MaxMode: Audit, Lifetime: Required, Grace: 5 * time.Second,
		},
	} {
		if got := exported(p.Rules[i]); !reflect.DeepEqual(got, want) {
			t.Errorf("rule %d is\n%+v, want\n%+v", i, got, want)
		}
	}
}

func TestAFileWithNoRulesIsLikeNoFile(t *testing.T) {
	for _, p := range []*Policy{Empty(), parsedPolicy(t, "version: 1"), parsedPolicy(t, "version: 1\nrules:\nuse: []")} {
		if p.Mode != Audit || p.Unmatched != ReportUnmatched || p.Grace != 2*time.Second || p.Match(0, []byte("a")) != nil || len(p.Lint(LintOptions{})) > 0 {
			t.Errorf("got %+v", p)
		}
	}
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(everyField)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	edited := func(pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			if !strings.Contains(everyField, pairs[i]) {
				t.Fatalf("the file lacks %q", pairs[i])
			}
		}
		return strings.NewReplacer(pairs...).Replace(everyField)
	}
	want := parsedPolicy(t, everyField)
	for name, text := range map[string]string{
		"CRLF":                         edited("\n", "\r\n"),
		"a byte order mark":            "\ufeff" + everyField,
		"a mark before a comment":      "\ufeff# ours\r\n" + everyField,
		"UTF-16":                       string(wide),
		"no last newline":              strings.TrimSpace(everyField),
		"comments and trailing spaces": edited("\n", "  # note\n  \n"),
		"document markers":             "---\n" + everyField + "...\n---\n# nothing more\n",
		"letter case in values": edited(": repair", ": Repair", "reject", "REJECT", "CONFIG SET", "config|set", "1h30m", "1H30M", "true", "True",
			"required", "Required", "zset", "ZSET", "unix_s", "UNIX_S", "wrong-type", "Wrong-Type", "connect-redis", "Connect-Redis"),
		"other spellings": edited("true", "yes", "1h30m", "1.5h", "7d", "1w", "90s", "1m 30s", "1024", "1_024", "256", `"256"`, "50\n", "050\n", "12.5%", "12.5 %"),
		"folded text":     edited("mixed on purpose", ">\n      mixed\n      on purpose"),
		"anchors and merge keys": edited(
			"rules:\n", "x-week: &week {ttl: 7d, type: list}\nx-month: &month 30d\nx-empty: &empty {<<: *week, delete_when_empty: true}\nrules:\n",
			"    ttl: 7d\n    delete_when_empty: true\n", "    <<: [*empty, {ttl: 1s}]\n", "30d", "*month"),
	} {
		t.Run(name, func(t *testing.T) {
			got := parsedPolicy(t, text)
			if got.Mode != want.Mode || got.Unmatched != want.Unmatched || !reflect.DeepEqual(got.DenyCommands, want.DenyCommands) {
				t.Errorf("got %v, %v, %q", got.Mode, got.Unmatched, got.DenyCommands)
			}
			for i, rule := range want.Rules {
				if !reflect.DeepEqual(exported(got.Rules[i]), exported(rule)) {
					t.Errorf("rule %d is\n%+v, want\n%+v", i, exported(got.Rules[i]), exported(rule))
				}
			}
		})
	}
}

func TestATypeIsSpelledAsRedisSpellsIt(t *testing.T) {
	for written, want := range map[string]string{"Hash": "hash", "ReJSON-RL": "ReJSON-RL", "rejson-rl": "ReJSON-RL", "MyMod-Typ": "MyMod-Typ"} {
		if got := parsedPolicy(t, fileWithRules("key: a, ttl: 1h, type: "+written)).Rules[0].Type; got != want {
			t.Errorf("%s reads as %s, want %s", written, got, want)
		}
	}
}

func TestOneTemplateMayHaveARuleInEachDatabase(t *testing.T) {
	p := parsedPolicy(t, fileWithRules("key: a:<id>, db: 1, ttl: 1h", "key: a:<id>, db: 2, ttl: 2h", "key: a:<id>, ttl: 3h", "key: b, db: 1, ttl: 1h"))
	for db, want := range []string{"a:<id>", "a:<id> (db 1)", "a:<id> (db 2)", "a:<id>"} {
		if got := p.Match(db, []byte("a:7")).Name; got != want {
			t.Errorf("database %d has %q, want %q", db, got, want)
		}
	}
	if p.Match(0, []byte("b")) != nil || p.Match(1, []byte("b")).Name != "b" {
		t.Error("b is not for database 1 alone")
	}
}

func TestWithModeSharesTheRules(t *testing.T) {
	p := parsedPolicy(t, everyField)
	other := p.WithMode(Enforce)
	if p.Mode != Repair || other.Mode != Enforce || other.Match(0, []byte("route:1")) != p.Rules[2] || other.Hash != p.Hash {
		t.Errorf("got %+v", other)
	}
	if p.Hash == parsedPolicy(t, everyField+"# edited").Hash {
		t.Error("another file has the same hash")
	}
}

func TestAnUnreadableFileIsNoInvalidPolicy(t *testing.T) {
	_, err := Load(filepath.Join(t.TempDir(), "absent.yaml"))
	if _, invalid := errors.AsType[Problems](err); invalid || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestKeepWhileKeyTakesItsPartsFromWhicheverTemplateMatches(t *testing.T) {
	rule := parsedPolicy(t, fileWithRules(`key: ["seen:<app>:<room...>", "old:<room>.<app>"], type: zset, ttl: 1h,
    retention: {keep_newest: 1, keep_while: "on:<room>/<app>/<member>"}`)).Rules[0]
	for key, want := range map[string]string{"seen:chat:a:b": "on:a:b/chat/\xff<app>", "old:r.chat": "on:r/chat/\xff<app>", "other": ""} {
		if got := rule.KeepWhileKey([]byte(key), []byte("\xff<app>")); string(got) != want {
			t.Errorf("%s gives %q, want %q", key, got, want)
		}
	}
}

func TestDurationsReadBackAsTheyAreWritten(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "500ms": 500 * time.Millisecond, "1s500ms": 1500 * time.Millisecond, "1m30s": 90 * time.Second, "1h30m": 90 * time.Minute,
		"24h": 24 * time.Hour, "47h": 47 * time.Hour, "2d1h": 49 * time.Hour, "30d": 720 * time.Hour,
	} {
		if got, err := ParseDuration(text); got != want || err != nil || FormatDuration(want) != text {
			t.Errorf("%s reads as %v (%v), and %v is written %s", text, got, err, want, FormatDuration(want))
		}
	}
}

func TestModesAndKindsReadBackAsTheyAreWritten(t *testing.T) {
	for _, mode := range []Mode{Audit, Repair, Enforce} {
		if got, err := ParseMode(strings.ToUpper(mode.String())); got != mode || err != nil {
			t.Errorf("%v reads as %v (%v)", mode, got, err)
		}
	}
	for kind := range AllKinds.Each() {
		if got, ok := ParseKind(kind.String()); got != kind || !ok {
			t.Errorf("%v reads as %v", kind, got)
		}
	}
	if _, err := ParseMode("enforced"); err == nil || !strings.Contains(err.Error(), `did you mean "enforce"?`) {
		t.Errorf("got %v", err)
	}
	if _, ok := ParseKind("missing"); ok {
		t.Error("missing is a kind")
	}
}

// BenchmarkCheck mixes templates that start with text, templates that start with
// a placeholder, and a last rule that overlaps them all.
func BenchmarkCheck(b *testing.B) {
	shapes := []string{"svc%d:user:<id:int>", "svc%d:<id:uuid>:<rest...>", "<tenant>:table%d:<id>", "app:part%d:<id>", "<id>.reply.%d"}
	for _, count := range []int{1000, 10000} {
		var rules []string
		for i := range count {
			rules = append(rules, fmt.Sprintf("key: "+shapes[i%len(shapes)]+", ttl: %ds", i, i+1))
		}
		text := fileWithRules(append(rules, "key: <rest...>, ttl: required")...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				parsedPolicy(b, text).Lint(LintOptions{Cluster: true})
			}
		})
	}
}
