package report

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render/rendertest"
)

func ask(s *audit.Snapshot, method, target string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	showing(s).ServeHTTP(recorder, httptest.NewRequest(method, target, nil))
	return recorder
}

func TestHandlerServesItsOwnPathsOnly(t *testing.T) {
	for _, c := range []struct {
		method, path string
		status       int
		content      string
	}{
		{"GET", "/", 200, "text/html"},
		{"GET", "/report", 200, "application/json"},
		{"GET", "/dashboard/app.js", 200, "text/javascript"},
		{"GET", "/dashboard/page.html", 404, "text/plain"},
		{"GET", "/other", 404, "text/plain"},
		{"POST", "/report", 405, "text/plain"},
	} {
		got := ask(shop(), c.method, c.path)
		if header := got.Header(); got.Code != c.status || !strings.HasPrefix(header.Get("Content-Type"), c.content) ||
			!strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s %s answers %d, %v", c.method, c.path, got.Code, header)
		}
	}
}

func TestThePageSays(t *testing.T) {
	changed := func(change func(*audit.Snapshot)) *audit.Snapshot {
		s := shop()
		change(s)
		return s
	}
	for _, c := range []struct {
		name, query string
		s           *audit.Snapshot
		want        []string
		not         string
	}{
		{"what to do before any traffic", "", empty(), []string{"Waiting for traffic", "No rules to enforce", "No scan yet", "No keys written yet", "No violations in the last 1h"}, "No findings"},
		{"what enforce mode would refuse and repair", "", shop(), []string{"Not yet: it would refuse 4 commands", "Drop the oldest elements after 1,044 writes"}, ""},
		{"when it is time to switch", "", changed(func(s *audit.Snapshot) { s.Rows[3].Refusable = nil }), []string{"It would have refused nothing in 12,345 commands over 2h, with 7 unchecked"}, "Not yet"},
		{"that refusals have stopped", "", changed(func(s *audit.Snapshot) { s.At = now.Add(25 * time.Hour) }), []string{"Nothing to refuse in the last 24h"}, "Not yet"},
		{"of a refusal that raised no finding", "", changed(func(s *audit.Snapshot) { s.Findings = nil }), []string{"Not yet", "with no finding", "No findings in what was checked"}, ""},
		{"that enforce mode is on", "", changed(func(s *audit.Snapshot) { s.Mode = "enforce" }), []string{"Enforce mode is on", "It refuses 4 commands"}, "Ready to"},
		{"the largest template first", "", shop(), []string{"1.5 MiB in 896 keys, 1m ago", "jobs:<queue>1 key 1.0 MiB cart:<id>895 keys 512.0 KiB"}, ""},
		{"the last hour's violations", "", shop(), []string{"09:30 UTC: 1,044 P1, 4 P2"}, "2,000 P3"},
		{"earlier violations in a longer range", "range=6h", shop(), []string{"08:00 UTC: 2,000 P3", "1,044 P1"}, ""},
		{"only a client's rows and risks under a filter", "q=CRON", shop(), []string{"Keyspace 1 row", "SET from cron"}, "cart:"},
		{"only a kind's rows under a filter", "q=over-cap", shop(), []string{"Keyspace 1 row", "RPUSH from worker"}, "SET from cron"},
		{"when the filter leaves nothing", "q=zebra", shop(), []string{"Nothing here matches", "it would refuse 4 commands"}, "No findings"},
		{"the worst row first", "", shop(), []string{"Unchecked P1 jobs:<queue>"}, ""},
		{"the rows in the policy's order", "order=policy", shop(), []string{"Unchecked cart:<id>"}, ""},
		{"the last page for a number past it", "rows=999", large(120), []string{"101–120 of 120"}, ""},
		{"the first page for nonsense", "rows=-x&order=?&range=0", large(120), []string{"1–50 of 120"}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := rendertest.TextOf(ask(c.s, http.MethodGet, "/?"+c.query).Body.String())
			wantText(t, text, c.want...)
			if c.not != "" && strings.Contains(text, c.not) {
				t.Errorf("it says %q", c.not)
			}
		})
	}
}

func TestThePageDoesNotGrowWithThePolicy(t *testing.T) {
	small, big := ask(large(100), http.MethodGet, "/").Body.Len(), ask(large(10_000), http.MethodGet, "/").Body.Len()
	if big > small+200 {
		t.Errorf("100 rules take %d bytes, and 10,000 take %d", small, big)
	}
}

func BenchmarkThePageOf10000Rules(b *testing.B) {
	s := large(10_000)
	for b.Loop() {
		ask(s, http.MethodGet, "/")
	}
}
