package report

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
)

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func showing(s *audit.Snapshot) http.Handler { return Handler(func() *audit.Snapshot { return s }) }

func instance(id string, commands uint64, age time.Duration) *audit.Snapshot {
	s := shop()
	s.Instance, s.Commands, s.At = id, commands, now.Add(-age)
	return s
}

func TestLoadCountsEachKeyboundOnce(t *testing.T) {
	a, b := serve(t, showing(instance("a", 100, 0))), serve(t, showing(instance("b", 20, 0)))
	behind := serve(t, http.StripPrefix("/keybound", showing(instance("b", 20, 0))))
	earlierA := file(t, written(t, New(instance("a", 90, time.Minute)), render.JSON))
	c := file(t, written(t, New(instance("c", 3, time.Hour)), render.JSON))
	for _, test := range []struct {
		name           string
		admins, states []string
		commands       uint64
		worst          uint64
	}{
		{"ports and files add up", []string{a.Listener.Addr().String(), b.URL}, []string{c}, 123, 3 * 744},
		{"a port given in several ways counts once", []string{a.URL, a.URL + "/", a.URL + "/report", strings.TrimPrefix(a.URL, "http://127.0.0.1")}, nil, 100, 744},
		{"a port wins over its own older state file", []string{a.URL}, []string{earlierA}, 100, 744},
		{"a file given twice counts once", nil, []string{c, c}, 3, 744},
		{"a port may stand under a path", []string{behind.URL + "/keybound/"}, nil, 20, 744},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, err := Load(t.Context(), test.admins, test.states)
			if err != nil {
				t.Fatal(err)
			}
			if s.Commands != test.commands || s.Findings[0].Count != test.worst || len(s.Rows) != 4 {
				t.Errorf("got %d commands, %d rows and %+v", s.Commands, len(s.Rows), s.Findings[0])
			}
		})
	}
}

func TestLoadNamesTheSourceThatFails(t *testing.T) {
	good := serve(t, showing(shop()))
	answering := func(body string) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })).URL
	}
	hangingUp := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	for _, c := range []struct {
		name           string
		admins, states []string
		want           string
	}{
		{"there is no source", nil, nil, "give --admin"},
		{"one of two hangs up", []string{good.URL, hangingUp.URL}, nil, "admin port " + hangingUp.Listener.Addr().String()},
		{"the port has no report", []string{serve(t, http.NotFoundHandler()).URL}, nil, "404 Not Found"},
		{"the port redirects", []string{serve(t, http.RedirectHandler(good.URL+"/report", http.StatusFound)).URL}, nil, "302 Found"},
		{"the port serves a page", []string{answering("<html>")}, nil, "not written by keybound"},
		{"the port serves other JSON", []string{answering("{}")}, nil, "not written by keybound"},
		{"the address is of another scheme", []string{"redis://:secret@" + good.Listener.Addr().String()}, nil, "takes host:port"},
		{"the address has a password", []string{"http://me:secret@" + hangingUp.Listener.Addr().String()}, nil, "admin port"},
		{"a file is damaged", []string{good.URL}, []string{file(t, `{"version": 1`)}, "file.json: damaged"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := Load(t.Context(), c.admins, c.states); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestFetchGivesUp(t *testing.T) {
	stalling := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	if _, err := fetch(t.Context(), stalling.URL, 50*time.Millisecond, maxFetchBytes); err == nil || !strings.Contains(err.Error(), "within 50ms") {
		t.Errorf("a stalled answer gives %v", err)
	}
	if _, err := fetch(t.Context(), serve(t, showing(shop())).URL, fetchTimeout, 1024); err == nil || !strings.Contains(err.Error(), "over 1.0 KiB") {
		t.Errorf("a long answer gives %v", err)
	}
}
