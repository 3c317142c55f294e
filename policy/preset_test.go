package policy

import (
	"reflect"
	"strings"
	"testing"
)

// presetKeys has keys that each library writes, the first being distinctive.
var presetKeys = map[string][]string{
	"asynq":                 {"asynq:{mail:low}:t:0a1b", "asynq:{default}:pending", "asynq:servers:{host:7:0a1b}", "asynq:queues"},
	"bullmq":                {"bull:mail:meta", "bull:mail:17", "bull:mail:17:lock", "bull:{mail}:events", "bull:mail:repeat:daily:1700"},
	"celery":                {"_kombu.binding.celery", "celery", "mail\x06\x163", "0a1b.reply.celery.pidbox", "unacked", "celery-taskset-meta-0a1b.j"},
	"connect-redis":         {"sess:Xy-0a1b"},
	"django-redis":          {":1:views.decorators.cache:home"},
	"rate-limiter-flexible": {"rlflx:2001:db8::1"},
	"rq":                    {"rq:job:0a1b", "rq:job::0a1b:dependencies", "rq:results:0a1b", "rq:queue:default", "rq:wip:default"},
	"sidekiq":               {"stat:processed", "queue:default", "retry", "stat:failed:2026-08-01", "web1:77:0a1b2c3d4e5f", "web1:77:0a1b2c3d4e5f:workers"},
}

func TestEachLibrarysKeysGoToItsOwnPresetInAnyOrder(t *testing.T) {
	var forward, backward string
	for _, preset := range Presets() {
		forward, backward = forward+preset.Name+",", preset.Name+","+backward
	}
	for _, names := range []string{forward, backward} {
		all := parsedPolicy(t, "version: 1\nuse: ["+names+"]")
		if warnings := all.Lint(LintOptions{}); len(warnings) > 0 {
			t.Error(Problems(warnings))
		}
		for _, preset := range Presets() {
			for _, key := range presetKeys[preset.Name] {
				if rule := all.Match(0, []byte(key)); rule == nil || rule.Owner != preset.Name || preset.Policy().Match(0, []byte(key)) == nil {
					t.Errorf("%q of %s matches %+v", key, preset.Name, rule)
				}
			}
		}
	}
}

func TestALibraryIsRecognisedOnlyByItsDistinctiveKeys(t *testing.T) {
	for _, preset := range Presets() {
		for _, key := range []string{"user:1:2", "queue:mail", "retry", "counter"} {
			if preset.Recognises([]byte(key)) {
				t.Errorf("%s recognises %s", preset.Name, key)
			}
		}
		for _, other := range Presets() {
			if key := presetKeys[other.Name][0]; preset.Recognises([]byte(key)) != (other == preset) {
				t.Errorf("%s is wrong about %s", preset.Name, key)
			}
		}
	}
}

func TestNoPresetRepairsOrRefuses(t *testing.T) {
	for _, preset := range Presets() {
		enforced := preset.Policy().WithMode(Enforce)
		for _, rule := range enforced.Rules {
			if enforced.ModeOf(rule) != Audit || rule.Lifetime == Added || rule.Cap != 0 || rule.Retention != nil || rule.Deny {
				t.Errorf("%s may act: %+v", rule.Name, rule)
			}
		}
	}
}

func TestAPrefixIsWrittenAsTheLibraryTakesIt(t *testing.T) {
	for use, key := range map[string]string{
		`bullmq, prefix: "{jobs}"`:            "{jobs}:mail:wait",
		`bullmq, prefix: "jobs:"`:             "jobs:mail:wait",
		`bullmq, prefix: "<tenant>:bull"`:     "acme:bull:mail:wait",
		`celery, prefix: "shop:"`:             "shop:unacked",
		`celery, prefix: shop`:                "shop_celery-task-meta-0a1b",
		`connect-redis, prefix: "it's:"`:      "it's:Xy",
		`connect-redis, prefix: 'App\'`:       `App\Xy`,
		`django-redis, prefix: shop`:          "shop:1:home",
		`rate-limiter-flexible, prefix: ""`:   "login",
		`rate-limiter-flexible, prefix: auth`: "auth:login",
		`sidekiq, prefix: shop`:               "shop:queue:default",
	} {
		p := parsedPolicy(t, "version: 1\nuse: [{preset: "+use+", db: 4}]")
		if p.Match(4, []byte(key)) == nil || p.Match(0, []byte(key)) != nil {
			t.Errorf("{preset: %s} does not match %s in its database alone", use, key)
		}
	}
}

func TestAPresetMayBeUsedTwice(t *testing.T) {
	p := parsedPolicy(t, "version: 1\nuse: [{preset: rq, db: 1}, {preset: rq, db: 2}, {preset: rq, prefix: old}]")
	got := []string{p.Match(1, []byte("rq:job:1")).Name, p.Match(2, []byte("rq:job:1")).Name, p.Match(0, []byte("old:job:1")).Name}
	if strings.Join(got, ", ") != `rq/jobs (db 1), rq/jobs (db 2), rq/jobs (prefix "old")` {
		t.Errorf("got %q", got)
	}
}

func TestTheFilesRulesComeBeforeItsPresets(t *testing.T) {
	p := parsedPolicy(t, "use: [bullmq]\n"+fileWithRules("key: bull:<queue>:events, ttl: 1h"))
	if p.Match(0, []byte("bull:a:events")) != p.Rules[0] || p.Match(0, []byte("bull:a:wait")).Name != "bullmq/queues" {
		t.Errorf("got %+v", p.Rules)
	}
}

func TestAPrintedPresetIsAPolicyWithTheSameRules(t *testing.T) {
	for _, preset := range Presets() {
		source, err := preset.Source(preset.Prefix)
		if err != nil {
			t.Fatal(err)
		}
		for i, rule := range parsedPolicy(t, source).Rules {
			got := exported(rule)
			if got.Owner = preset.Name; !reflect.DeepEqual(got, exported(preset.Policy().Rules[i])) {
				t.Errorf("%s is printed as %+v", preset.Policy().Rules[i].Name, got)
			}
		}
	}
}
