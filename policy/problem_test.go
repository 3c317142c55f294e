package policy

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// mistake is a file with one problem, which is told at place with says in it.
type mistake struct{ name, file, place, says string }

// shapeMistakes show in the fields alone, so the JSON Schema refuses them too.
var shapeMistakes = []mistake{
	{"a list is no policy", "- a", "1:1", "must have fields"},
	{"the version is needed", "mode: audit", "1:1", "`version: 1`"},
	{"a later version is refused", "version: 2", "1:10", `version "2"`},
	{"a misspelt field gets the right one", "version: 1\nrulse: []", "2:1", `did you mean "rules"?`},
	{"a field in capitals gets the right one", fileWithRules("key: a, ttl: 1h, Sliding: true"), "3:23", `did you mean "sliding"?`},
	{"a strange field gets them all", "version: 1\nlisten: x", "2:1", "use deny_commands, grace, mode"},
	{"a misspelt value gets the right one", "version: 1\nmode: enfroce", "2:7", `did you mean "enforce"?`},
	{"a field with no value is not its default", "version: 1\nmode:", "2:6", "mode has no value"},
	{"commands need commas", "version: 1\ndeny_commands: FLUSHALL, KEYS", "2:16", "[FLUSHALL, CONFIG SET]"},
	{"a misspelt preset gets the right one", "version: 1\nuse: [bulmq]", "2:7", `did you mean "bullmq"?`},
	{"an entry of use needs its preset", "version: 1\nuse: [{db: 1}]", "2:7", "names no preset"},
	{"a rule has fields", "version: 1\nrules: [a]", "2:9", "a rule must have fields"},
	{"a rule needs a key", fileWithRules("ttl: 1h"), "3:5", "has no key"},
	{"a key needs a template", fileWithRules("key: [], ttl: 1h"), "3:11", "no template"},
	{"a key in braces needs quotes", fileWithRules("key: {a}, ttl: 1h"), "3:11", "in quotes"},
	{"a template has a limit", fileWithRules("key: " + strings.Repeat("a", 1025) + ", ttl: 1h"), "3:11", "limit of 1024"},
	{"a rule needs ttl or deny", fileWithRules("key: a, deny: false"), "3:5", "neither ttl nor deny"},
	{"a bare number needs its unit", fileWithRules("key: a, ttl: 300"), "3:19", "write 300s"},
	{"a capital M may be months", fileWithRules("key: a, ttl: 6M"), "3:19", "minutes or months"},
	{"a duration is not words", fileWithRules("key: a, ttl: 5 minutes"), "3:19", "such as 500ms"},
	{"a duration is not negative", fileWithRules("key: a, ttl: -5s"), "3:19", "not a duration"},
	{"never is spelled none", fileWithRules("key: a, ttl: never"), "3:19", "required, none or a duration"},
	{"no TTL needs a reason", fileWithRules("key: a, ttl: none"), "3:19", "needs a reason"},
	{"jitter needs its percent sign", fileWithRules("key: a, ttl: 1h, jitter: 0.1"), "3:31", "such as 10%"},
	{"jitter leaves some TTL", fileWithRules("key: a, ttl: 1h, jitter: 100%"), "3:31", "less than 100%"},
	{"a switch is true or false", fileWithRules("key: a, ttl: 1h, sliding: 1"), "3:32", "true or false"},
	{"a database is a number", fileWithRules("key: a, ttl: 1h, db: -1"), "3:27", "from 0"},
	{"a size is digits", fileWithRules("key: a, ttl: 1h, max_value_bytes: 1MB"), "3:40", "digits only"},
	{"a cap is not zero", fileWithRules("key: a, ttl: 1h, type: list, overflow: trim, cap: 0"), "3:56", "from 1"},
	{"a cap needs overflow", fileWithRules("key: a, ttl: 1h, type: list, cap: 5"), "3:40", "no default"},
	{"overflow needs a cap", fileWithRules("key: a, ttl: 1h, overflow: trim"), "3:33", "needs a cap"},
	{"clamp needs max_ttl", fileWithRules("key: a, ttl: 1h, clamp: true"), "3:30", "add max_ttl"},
	{"a misspelt type gets the right one", fileWithRules("key: a, ttl: 1h, type: lsit, cap: 1, overflow: trim"), "3:29", `did you mean "list"?`},
	{"ignore needs a reason", fileWithRules("key: a, ttl: 1h, ignore: [over-cap]"), "3:31", "needs a reason"},
	{"a misspelt kind gets the right one", fileWithRules("key: a, ttl: 1h, ignore: [missing_ttl]"), "3:32", `did you mean "missing-ttl"?`},
	{"a rule cannot ignore unmatched", fileWithRules("key: a, ttl: 1h, ignore: unmatched"), "3:31", "`unmatched: allow`"},
	{"on_value needs its ttl", fileWithRules("key: a, ttl: 1h, on_value: [{contains: x}]"), "3:34", "both contains and ttl"},
	{"retention needs a bound", fileWithRules("key: a, ttl: 1h, retention: {}"), "3:34", "prunes nothing"},
	{"a window needs max_age", fileWithRules("key: a, ttl: 9d, type: zset, retention: {keep_newest: 1, consumer_window: 1d}"), "3:80", "add max_age"},
}

var otherMistakes = []mistake{
	{"an empty file is no policy", "# nothing\n", "1:1", "empty"},
	{"a file has a limit", strings.Repeat("#", MaxFileBytes+1), "1:1", "limit of 8 MiB"},
	{"a second document is not dropped", "version: 1\n---\nmode: enforce", "2:1", "second YAML document"},
	{"a field given twice is not guessed at", "version: 1\nmode: audit\nmode: enforce", "3:1", "on line 2"},
	{"tabs are named", "version: 1\nrules:\n\t- key: a", "3:1", "spaces"},
	{"a code fence is named", "```yaml\nversion: 1\n```\n", "1:1", "code fence"},
	{"a no-break space is named", "version:\u00a01\nmode: audit\n", "2:1", "no-break space"},
	{"deny_commands has a limit", "version: 1\ndeny_commands: [" + strings.Repeat("KEYS,", 1001) + "]", "2:16", "limit of 1000"},
	{"another encoding is named", "version: 1\nrules:\n  - owner: Jos\xe9 Luis\n", "3:3", "save the file as UTF-8"},
	{"a key that ends with a colon needs quotes", "version: 1\nrules:\n  - key: a:\n", "3:3", "ends with a colon"},
	{"a key that starts with a brace needs quotes", "version: 1\nrules:\n  - ttl: 1h\n    key: {a}:<id>\n", "4:5", "starts with {"},
	{"an unclosed list is told where it starts", "version: 1\nmode: audit\nuse: [rq\ngrace: 1s\n", "3:1", "not valid YAML"},
	{"an alias needs its anchor", "version: 1\nrules:\n  - <<: *base\n", "3:3", "define an anchor"},
	{"an alias cannot hold itself", "version: 1\nx-a: &a [*a]", "2:10", "inside its own anchor"},
	{"aliases have a limit", nestedAliases(), "8:39", "limit of 16 MiB"},
	{"all templates together have a limit", "version: 1\nx-a: &a " + strings.Repeat("<a:hex128>", 100) + "\nrules: {ttl: 1h, key: [" + strings.Repeat("*a,", 200) + "]}", "3:513", "limit of 2 MiB"},
	{"only a mapping merges", "version: 1\n<<: 3", "2:5", "only mappings"},
	{"an anchor's mistake is told once", "version: 1\nx-a: &a {ttl: 5}\nrules: [{key: a, <<: *a}, {key: b, <<: *a}]", "2:15", "no unit"},
	{"a tag is not dropped", fileWithRules("key: !a b, ttl: 1h"), "3:11", "quote the value"},
	{"a placeholder is closed", fileWithRules("key: a:<id, ttl: 1h"), "3:11", "never closed"},
	{"a prefix is a template", "version: 1\nuse: [{preset: rq, prefix: <a}]", "2:7", "never closed"},
	{"a TTL is not zero", fileWithRules("key: a, ttl: 0s"), "3:19", "at least 1ms"},
	{"a TTL is whole milliseconds", fileWithRules("key: a, ttl: 0.5ms"), "3:19", "whole milliseconds"},
	{"a TTL does not overflow", fileWithRules("key: a, ttl: 999999999999d"), "3:19", "100 years"},
	{"a nickname is no module's type", fileWithRules("key: a, ttl: 1h, type: sortedset"), "3:29", `did you mean "zset"?`},
	{"a denied key has no TTL", fileWithRules("key: a, deny: true, ttl: 1h"), "3:31", "allows no write"},
	{"jitter needs an added TTL", fileWithRules("key: a, ttl: required, jitter: 5%"), "3:37", "adds none"},
	{"sliding needs an added TTL", fileWithRules("key: a, ttl: required, sliding: true"), "3:38", "no duration"},
	{"min_ttl is within max_ttl", fileWithRules("key: a, ttl: required, min_ttl: 2h, max_ttl: 1h"), "3:38", "min_ttl (2h) is above max_ttl (1h)"},
	{"ttl is within max_ttl", fileWithRules("key: a, ttl: 2h, max_ttl: 1h"), "3:19", "ttl (2h) is above max_ttl"},
	{"ttl reaches min_ttl", fileWithRules("key: a, ttl: 1h, min_ttl: 2h"), "3:19", "is above ttl (1h)"},
	{"on_value reaches min_ttl", fileWithRules("key: a, ttl: 2h, min_ttl: 2h, on_value: {contains: x, ttl: 1h}"), "3:46", "the ttl of on_value"},
	{"on_value is for strings", fileWithRules("key: a, ttl: 1h, type: hash, on_value: {contains: x, ttl: 1h}"), "3:45", "make the type string"},
	{"a string has no cap", fileWithRules("key: a, ttl: 1h, type: string, cap: 1, overflow: reject"), "3:42", "not apply to type string"},
	{"a set has no oldest member", fileWithRules("key: a, ttl: 1h, type: set, cap: 1, overflow: trim"), "3:52", "no oldest"},
	{"newest is for lists", fileWithRules("key: a, ttl: 1h, type: zset, newest: head"), "3:43", "make the type list"},
	{"delete_when_empty is for hashes", fileWithRules("key: a, ttl: 1h, type: set, delete_when_empty: true"), "3:53", "make the type hash"},
	{"retention needs a type", fileWithRules("key: a, ttl: 1h, retention: {keep_newest: 1}"), "3:48", "needs a type"},
	{"a list has no ages", fileWithRules("key: a, ttl: 1h, type: list, retention: {max_age: 1d}"), "3:56", "zset or stream"},
	{"a zset's ages need a unit", fileWithRules("key: a, ttl: 1h, type: zset, retention: {max_age: 1d}"), "3:56", "`score: unix_ms`"},
	{"a stream's ids are not seconds", fileWithRules("key: a, ttl: 1h, type: stream, retention: {max_age: 1d, score: unix_s}"), "3:69", "milliseconds"},
	{"max_age is more than the window", fileWithRules("key: a, ttl: 1h, type: stream, retention: {max_age: 30d, consumer_window: 720h}"), "3:58", "strictly greater"},
	{"a pruned list says its newest end", fileWithRules("key: a, ttl: 1h, type: list, retention: {keep_newest: 1}"), "3:60", "`newest: head`"},
	{"retention keeps no more than the cap", fileWithRules("key: a, ttl: 1h, type: zset, cap: 1, overflow: trim, retention: {keep_newest: 2}"), "3:84", "above cap"},
	{"keep_while is for zsets", fileWithRules("key: a, ttl: 1h, type: stream, retention: {keep_newest: 1, keep_while: b}"), "3:77", "make the type zset"},
	{"keep_while uses the key's names", fileWithRules("key: a, ttl: 1h, type: zset, retention: {keep_newest: 1, keep_while: <id>}"), "3:75", "which a lacks"},
	{"keep_while's names stand once", fileWithRules("key: <a>:<a>, ttl: 1h, type: zset, retention: {keep_newest: 1, keep_while: <a>}"), "3:81", "more than once"},
	{"keep_while's member is the zset's", fileWithRules("key: <member>, ttl: 1h, type: zset, retention: {keep_newest: 1, keep_while: <member>}"), "3:82", "rename"},
	{"names are unique", fileWithRules("key: a, ttl: 1h, name: x", "key: b, ttl: 1h, name: x"), "4:29", "line 3"},
	{"a name is no other rule's template", fileWithRules("key: a, ttl: 1h, name: b", "key: b, ttl: 1h"), "3:29", "line 4"},
	{"a twin can never match", fileWithRules("key: a:<id>, ttl: 1h", "key: a:<id>, ttl: 2h"), "4:11", "can never match"},
	{"a rule under a wider one can never match", fileWithRules("key: a:<x...>, ttl: 1h", "key: a:<id>:b, db: 1, ttl: 1h"), "4:11", "a:<x...> (line 3)"},
	{"rules may cover a later one together", fileWithRules("key: a, ttl: 1h", "key: b, ttl: 1h", "key: <x:a|b>, ttl: 1h"), "5:11", "a (line 3) or b (line 4)"},
	{"a catch-all does not silently replace a preset", fileWithRules("key: <x...>, ttl: 1h") + "use: [bullmq]", "4:7", "the preset bullmq can never match"},
	{"a preset is used once", "version: 1\nuse: [rq, rq]", "2:11", "can never match"},
}

// nestedAliases would expand to ten billion values.
func nestedAliases() string {
	text := "version: 1\nx-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]\n"
	for i := 1; i < 10; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

func problemsOf(t *testing.T, text string) Problems {
	t.Helper()
	p, err := Parse("p.yaml", []byte(text))
	problems, invalid := errors.AsType[Problems](err)
	if !invalid || p != nil {
		t.Fatalf("got a policy: %v, and the error %v", p != nil, err)
	}
	return problems
}

func TestAMistakeIsToldOnceWithItsPlaceAndItsCure(t *testing.T) {
	for _, m := range append(shapeMistakes, otherMistakes...) {
		t.Run(m.name, func(t *testing.T) {
			got := problemsOf(t, m.file)
			if len(got) != 1 || got[0].Place() != "p.yaml:"+m.place || !strings.Contains(got.Error(), m.says) {
				t.Errorf("got\n%v\nwant one problem at %s that says %q", got, m.place, m.says)
			}
		})
	}
}

func TestAllMistakesAreToldAtOnceInOrder(t *testing.T) {
	got := problemsOf(t, fileWithRules("key: a:<x...>, ttl: 60, slidng: true", "key: a:b, ttl: none")+"mode: on\n")
	want := `p.yaml:3:26: ttl: 60 has no unit; write 60s for seconds, or use ms, m, h or d
p.yaml:3:30: unknown field "slidng"; did you mean "sliding"?
p.yaml:4:11: a:b can never match, since its keys go to a:<x...> (line 3) first; move this rule up, or remove it
p.yaml:4:21: ` + "`ttl: none` needs a reason; add `reason:` with what keeps these keys bounded" + `
p.yaml:5:7: mode cannot be "on"; use audit, repair or enforce`
	if got.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyField)
	for _, m := range append(shapeMistakes, otherMistakes...) {
		if len(m.file) < 1000 {
			f.Add(m.file)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse("p.yaml", []byte(text))
		problems, _ := errors.AsType[Problems](err)
		if err == nil {
			problems = p.Lint(LintOptions{Cluster: true})
			names := map[string]bool{"": true}
			for _, rule := range p.Rules {
				if names[rule.Name] || rule.Cap != 0 && rule.Type == "" || (rule.Lifetime == Added) != (rule.TTL > 0) {
					t.Errorf("the rule %+v was accepted", rule)
				}
				names[rule.Name] = true
				if got := p.Match(rule.DB, rule.keys[0].Sample()); got == nil || got.Index > rule.Index {
					t.Errorf("a key of %s matches %+v", rule.Name, got)
				}
			}
		}
		for _, problem := range problems {
			if problem.Line < 1 || problem.Column < 1 || problem.Suggestion == "" || strings.ContainsAny(problem.String(), "\n\x1b") {
				t.Errorf("the problem %q is not whole", problem)
			}
		}
	})
}
