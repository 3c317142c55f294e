//go:build presets

// Package presets tests each preset against its real library. The script "run"
// installs the libraries and runs it.
package presets

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
)

func TestMain(m *testing.M) { harness.Main(m) }

// python is the one that Debian's packages install for.
const python = "/usr/bin/python3"

// library is a program in testdata that uses a library, and prints how its work ended.
type library struct {
	dir     string
	command []string
	// prefix is tried besides the default, if the library can be given one.
	prefix string
	prints string
}

var libraries = map[string]library{
	"asynq": {"asynq", []string{"go", "run", "."}, "",
		"succeeds completed 1\nfails archived 2\nretries completed 3\ndelayed completed 1\n"},
	"bullmq": {"node", []string{"node", "bullmq.js"}, "{jobs}",
		"succeeds completed 1\nfails failed \"no\"\nretries completed 3\ndelayed completed 1\nparent completed [1]\nrepeats completed 1\ncleaned 1\n"},
	"celery": {"python", []string{python, "-B", "celery_jobs.py"}, "shop:",
		"succeeds SUCCESS 1\nfails FAILURE no\nretries SUCCESS 3\ndelayed SUCCESS 1\nchord SUCCESS 2\nworkers 1\n"},
	"connect-redis": {"node", []string{"node", "connect-redis.js"}, "web:",
		"saved 24 2\ntouched 720 ann\nleft 1\n"},
	"django-redis": {"python", []string{python, "-B", "django_cache.py"}, "shop",
		"added False True 2\nhours 1 2\ndeleted 1 ['fresh', 'hits', 'rebuild']\nsession ann\n"},
	"rate-limiter-flexible": {"node", []string{"node", "rate-limiter-flexible.js"}, "login",
		"allowed allowed limited\nrewarded allowed\nblocked limited\nforgiven allowed\nwaited allowed\n"},
	"rq": {"python", []string{python, "-B", "rq_jobs.py"}, "",
		"succeeds finished 1\nfails failed 1\nretries finished 3\ndelayed finished 1\ndepends finished 1\n"},
	"sidekiq": {"ruby", []string{"ruby", "sidekiq_jobs.rb"}, "",
		"succeeds 1\nfails 3\nretries 2\ndelayed 1\ndead fails\n"},
}

func (l library) run(t *testing.T, url string, env ...string) {
	t.Helper()
	cmd := exec.Command(l.command[0], l.command[1:]...)
	cmd.Dir = filepath.Join("testdata", l.dir)
	cmd.Env = slices.Concat(harness.Environ(), env, []string{"REDIS_URL=" + url, "PYTHONDONTWRITEBYTECODE=1"})
	if got := harness.Finish(t, cmd); got.Code != 0 || got.Stdout != l.prints {
		t.Fatalf("ended with code %d and printed\n%swant\n%s%s", got.Code, got.Stdout, l.prints, got.Stderr)
	}
}

func TestLibrariesWorkInEnforceModeAsWithoutKeybound(t *testing.T) {
	for _, preset := range policy.Presets() {
		l, tested := libraries[preset.Name]
		if !tested {
			t.Fatalf("the preset %s has no program", preset.Name)
		}
		t.Run(preset.Name+" without keybound", func(t *testing.T) {
			server := redistest.Start(t)
			l.run(t, server.URL())
			keys := server.Client().Keys(context.Background(), "*").Val()
			if !slices.ContainsFunc(keys, func(key string) bool { return preset.Recognises([]byte(key)) }) {
				t.Errorf("none of %q is recognised", keys)
			}
		})
		t.Run(preset.Name+" through keybound", func(t *testing.T) { l.enforce(t, preset.Name) })
		if l.prefix != "" {
			t.Run(preset.Name+" with a prefix", func(t *testing.T) {
				l.enforce(t, fmt.Sprintf("{preset: %s, prefix: %q}", preset.Name, l.prefix), "PREFIX="+l.prefix)
			})
		}
	}
}

// enforce runs the library where any key that the preset lacks is refused.
func (l library) enforce(t *testing.T, use string, env ...string) {
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{
		Upstream: server.URL(),
		Policy:   "version: 1\nmode: enforce\nunmatched: reject\nrules: [{key: last:write, ttl: required}]\nuse: [" + use + "]",
	})
	l.run(t, proxy.URL(), env...)

	// A scan sees the keys that scripts did not declare.
	if got := harness.Run(t, "scan", "--policy", proxy.PolicyFile, "--upstream", server.URL()); got.Code != 0 {
		t.Errorf("scan ends with code %d\n%s%s", got.Code, got.Stdout, got.Stderr)
	}

	// Once a later write is found wanting, grace has passed for the library's.
	if err := proxy.Client().Incr(context.Background(), "last:write").Err(); err != nil {
		t.Fatal(err)
	}
	redistest.Eventually(t, func() error {
		if !slices.ContainsFunc(proxy.Findings(), func(f harness.Finding) bool { return f.Rule == "last:write" }) {
			return errors.New("the last write raised no finding")
		}
		return nil
	})
	if findings := proxy.Findings(); len(findings) != 1 {
		t.Errorf("false findings: %+v", findings)
	}
	report := harness.Run(t, "report", "--admin", proxy.AdminAddr, "--format", "json")
	if !strings.Contains(report.Stdout, "last:write") || strings.Contains(report.Stdout, "dead-invalidation") {
		t.Errorf("the report is\n%s%s", report.Stdout, report.Stderr)
	}
}
