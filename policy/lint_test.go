package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestLint(t *testing.T) {
	const cluster = true
	tests := []struct {
		name    string
		file    string
		cluster bool
		// says is in the only warning, or empty for no warning.
		says string
	}{
		{"rules that disagree on a key give an example", fileWithRules("key: u:<id>:cart, ttl: 1h", "key: u:admin:<part>, ttl: 2h, type: hash"), !cluster,
			`4:11: a key such as "u:admin:cart" matches u:admin:<part> (line 4) but goes to u:<id>:cart (line 3) first, which differs in type, ttl`},
		{"rules that agree may overlap", fileWithRules("key: u:<id>:cart, ttl: 1h, owner: a", "key: u:admin:<part>, ttl: 60m"), !cluster, ""},
		{"rules in other databases do not overlap", fileWithRules("key: u:<id>, db: 1, ttl: 1h", "key: u:<id...>, db: 2, ttl: 2h"), !cluster, ""},
		{"a catch-all is warned of once", fileWithRules("key: a, ttl: 1h", "key: bb, ttl: 2h", "key: <any...>, ttl: required"), !cluster, `such as "a"`},
		{"a rule that takes a preset's keys is named", fileWithRules("key: bull:<q>:wait, ttl: 1h") + "use: bullmq", !cluster, `"bull:x:wait" matches bullmq/`},
		{"a preset's open templates come last quietly", fileWithRules("key: limit:<key...>, ttl: 1h", "key: lock, ttl: 1h") + "use: [celery, sidekiq]", !cluster, ""},
		{"one useless template leaves its rule valid", fileWithRules("key: [a:<x>, a:b], ttl: 1h"), !cluster, "a:b can never match"},
		{"trimming a zset says what goes", fileWithRules("key: a, ttl: 1h, type: zset, cap: 9, overflow: trim"), !cluster, "lowest scores"},
		{"trimming a stream says what goes", fileWithRules("key: a, ttl: 1h, type: stream, cap: 9, overflow: trim"), !cluster, "keep_newest: 9"},
		{"trimming a list is what a cap is for", fileWithRules("key: a, ttl: 1h, type: list, cap: 9, overflow: trim"), !cluster, ""},
		{"a star is no wildcard", fileWithRules("key: a:*, ttl: 1h"), !cluster, "<name...>"},
		{"braces are no placeholder", fileWithRules(`key: "a:{userID}", ttl: 1h`), !cluster, "{userID} in"},
		{"an escaped star is meant", fileWithRules(`key: a:\x2a, ttl: 1h`), !cluster, ""},
		{"a pasted space is shown", fileWithRules("key: a:<id>\u00a0, ttl: 1h"), !cluster, `"a:<id>\u00a0"`},
		{"a comma makes no list", fileWithRules(`key: "a, b", ttl: 1h`), !cluster, "comma"},
		{"an unknown type may be a slip", fileWithRules("key: a, ttl: 1h, type: MyMod-Typ"), !cluster, "knows no command that writes"},
		{"an unknown command may be a slip", "version: 1\ndeny_commands: [FLUSHAL]", !cluster, `did you mean "FLUSHALL"?`},
		{"a rule cannot raise the mode", fileWithRules("key: a, ttl: 1h, mode: enforce"), !cluster, "only lower"},
		{"retention that sweep skips is named", fileWithRules("key: a, ttl: required, type: stream, retention: {keep_newest: 1}"), !cluster, "prunes nothing"},
		{"a key outlives its readers' window", fileWithRules("key: a, ttl: 7d, type: stream, retention: {max_age: 35d, consumer_window: 30d}"), !cluster, "whole key expires"},
		{"keys about one thing need a hash tag on a cluster", fileWithRules("key: u:<id>:a, ttl: 1h", "key: u:<id>:b, ttl: 1h"), cluster, "start each with u:{<id>}"},
		{"they need none elsewhere", fileWithRules("key: u:<id>:a, ttl: 1h", "key: u:<id>:b, ttl: 1h"), !cluster, ""},
		{"tagged or lone keys suit a cluster", fileWithRules(`key: ["u:{<id>}:a", "u:{<id>}:b", v:<id>], ttl: 1h`), cluster, ""},
		{"a cluster has one database", fileWithRules("key: a, db: 1, ttl: 1h"), cluster, "only database 0"},
		{"a job library needs a tagged prefix", "version: 1\nuse: [bullmq, asynq, connect-redis]", cluster, "{bull}"},
		{"a tagged prefix suits a cluster", `{version: 1, use: {preset: bullmq, prefix: "{bull}"}}`, cluster, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := Problems(parsedPolicy(t, test.file).Lint(LintOptions{Cluster: test.cluster}))
			if len(got) != min(len(test.says), 1) || !strings.Contains(got.Error(), test.says) {
				t.Errorf("got\n%v\nwant %q", got, test.says)
			}
		})
	}
}

func TestOverlapsAreJudgedByEveryFieldThatActs(t *testing.T) {
	rules := parsedPolicy(t, everyField).Rules
	compared := map[string]bool{"key": true, "name": true, "owner": true, "reason": true, "db": true}
	for _, rule := range rules {
		for _, field := range rules[0].differences(rule) {
			compared[field] = true
		}
	}
	for _, field := range ruleFields.Names() {
		if !compared[field] {
			t.Errorf("rules are not compared by %s", field)
		}
	}
}

func TestTenThousandRulesAreComparedToTheLast(t *testing.T) {
	var rules []string
	for i := range 5000 {
		rules = append(rules, fmt.Sprintf("key: svc%d:user:<id>, ttl: 1h", i), fmt.Sprintf("key: <tenant>:table%d:<id>, ttl: 2h", i))
	}
	got := parsedPolicy(t, fileWithRules(append(rules, "key: svc4999:<kind>:7, ttl: 1h")...)).Lint(LintOptions{})
	if len(got) != 1 || !strings.Contains(got[0].Message, `"svc4999:table0:7"`) {
		t.Errorf("got %v", Problems(got))
	}
}
