package sweep_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/sweep"
)

// site is a Redis, a direct client of it, and the URL by which keybound reaches it.
type site struct {
	*testing.T
	*redis.Client
	server *redistest.Server
	url    string
}

func start(t *testing.T, args ...string) *site {
	t.Helper()
	t.Parallel()
	return at(t, redistest.Start(t, args...))
}

func at(t *testing.T, server *redistest.Server) *site {
	return &site{T: t, Client: server.Client(), server: server, url: server.URL()}
}

// onEachServer runs a test against every kind of server that is installed.
func onEachServer(t *testing.T, test func(*site)) {
	t.Parallel()
	for i, binary := range redistest.Binaries() {
		t.Run(fmt.Sprint("server", i), func(t *testing.T) { test(at(t, redistest.StartBinary(t, binary))) })
	}
}

// lua runs a script in which r is redis.call, now the time and day a day, in
// milliseconds, and ago(n) the time n days back.
func (s *site) lua(script string) {
	s.Helper()
	const prelude = `local r, day = redis.call, 86400000 local now = r('TIME')[1] * 1000
		local function ago(days, plus) return string.format('%.0f', now - days * day + (plus or 0)) end `
	if err := s.Eval(s.Context(), prelude+script+" return 1", nil).Err(); err != nil {
		s.Error(err)
	}
}

// want checks the answer to a command, as fmt prints it.
func (s *site) want(command, answer string) {
	s.Helper()
	if got := s.answer(command); got != answer {
		s.Errorf("%s: got %s, want %s", command, got, answer)
	}
}

func (s *site) answer(command string) string {
	s.Helper()
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	got, err := s.Do(s.Context(), args...).Result()
	if err != nil {
		s.Errorf("%s: %v", command, err)
	}
	return fmt.Sprint(got)
}

func (s *site) wantTTL(key string, low, high float64) {
	s.Helper()
	if got := s.PTTL(s.Context(), key).Val().Seconds(); got < low || got > high {
		s.Errorf("%s has a TTL of %vs, want %v to %v", key, got, low, high)
	}
}

// as makes keybound connect as a user with these rights.
func (s *site) as(rights string) {
	s.Helper()
	s.want("ACL SETUSER limited reset on >pw "+rights, "OK")
	s.url = "redis://limited:pw@" + s.server.Addr
}

// rules makes a policy of rules in flow style, with hardly any grace.
func rules(t *testing.T, rules ...string) *policy.Policy {
	t.Helper()
	return parse(t, "grace: 1ms\nrules:\n  - "+strings.Join(rules, "\n  - "))
}

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte("version: 1\n"+text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func open(t *testing.T, url string) *route.Upstream {
	t.Helper()
	upstream, err := route.Open(url, route.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = upstream.Close() })
	return upstream
}

func (s *site) try(p *policy.Policy, options sweep.Options) (*sweep.Report, error) {
	return sweep.Run(s.Context(), open(s.T, s.url), p, options)
}

func (s *site) runWith(p *policy.Policy, options sweep.Options) *sweep.Report {
	s.Helper()
	report, err := s.try(p, options)
	if err != nil {
		s.Fatal(err)
	}
	return report
}

func (s *site) run(p *policy.Policy, mode sweep.Mode) *sweep.Report {
	s.Helper()
	return s.runWith(p, sweep.Options{Mode: mode})
}

// sweep checks what holds for every sweep of keys at rest: a scan and a dry run
// change nothing, the dry run foretells the changes, and a second sweep makes none.
func (s *site) sweep(p *policy.Policy, changes ...string) *sweep.Report {
	s.Helper()
	before := s.answer("DEBUG DIGEST")
	s.run(p, sweep.Scan)
	wantLines(s.T, "a dry run's changes", changesOf(s.run(p, sweep.DryRun)), changes...)
	s.want("DEBUG DIGEST", before)
	report := s.run(p, sweep.Apply)
	wantLines(s.T, "changes", changesOf(report), changes...)
	after := s.answer("DEBUG DIGEST")
	wantLines(s.T, "a second sweep's changes", changesOf(s.run(p, sweep.Apply)))
	if s.want("DEBUG DIGEST", after); len(changes) == 0 {
		s.want("DEBUG DIGEST", before)
	}
	return report
}

func changesOf(report *sweep.Report) (lines []string) {
	for _, c := range report.Changes {
		lines = append(lines, fmt.Sprint(c.Action, " ", c.Rule, " ", c.Keys, " ", c.Elements))
	}
	return lines
}

func findingsOf(report *sweep.Report) (lines []string) {
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Rule, " ", f.Count, " ", f.Action))
	}
	return lines
}

func wantLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func wantNote(t *testing.T, notes []sweep.Note, text string, keys, elements int64) {
	t.Helper()
	if !slices.ContainsFunc(notes, func(n sweep.Note) bool {
		return strings.Contains(n.Reason, text) && n.Keys == keys && n.Elements == elements
	}) {
		t.Errorf("no note of %q for %d keys and %d elements in %+v", text, keys, elements, notes)
	}
}

// intercept passes what keybound sends through edit, which closes the connection
// by returning nil.
func (s *site) intercept(edit func(sent []byte) []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = listener.Close() })
	s.url = "redis://" + listener.Addr().String()
	var turn sync.Mutex
	carry := func(client, server net.Conn) {
		defer client.Close()
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for buffer := make([]byte, 1<<20); ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			turn.Lock()
			sent := edit(buffer[:n])
			turn.Unlock()
			if _, err := server.Write(sent); err != nil || sent == nil {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", s.server.Addr); err == nil {
				go carry(client, server)
			}
		}
	}()
}

// before runs the script just before Redis first gets the word from keybound.
func (s *site) before(word, script string) {
	done := make(chan struct{})
	once := sync.OnceFunc(func() {
		s.lua(script)
		close(done)
	})
	s.intercept(func(sent []byte) []byte {
		if bytes.Contains(sent, []byte("\r\n"+word+"\r\n")) {
			once()
		}
		return sent
	})
	s.Cleanup(func() {
		select {
		case <-done:
		default:
			s.Errorf("keybound never sent %s", word)
		}
	})
}
