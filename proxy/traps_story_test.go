package proxy_test

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/session"
)

// A story is a conversation under storyPolicy. It is told twice: to a plain Redis,
// and through the proxy, whose replies must be the same bytes. Its parts are
// lists, separated by ";" or by lines.
type story struct {
	name string
	// needs is a command that fails on the servers which the story is not for.
	needs string
	// given goes straight to Redis, beforehand.
	given string
	// steps go through the proxy; "other: CMD" on a second connection, and
	// "redis: CMD" round it. "CMD => REPLY" names a reply of the proxy's own, with
	// spaces for CRLF and "..." for any text; "CMD == REPLY" one that both must give.
	steps string
	// then lists the keys afterwards, as keyProblem reads them.
	then string
	// mode and settings change the policy.
	mode, settings string
}

const anyRights = "ACL SETUSER app on nopass ~* +@all"

type step struct {
	by, want string
	words    []string
	own      bool
}

// brief is the step's command, cut to a length that suits a message.
func (s step) brief() string { return fmt.Sprintf("%.80s", strings.Join(s.words, " ")) }

func storyList(text string) []string {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\n' })
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// A telling is one way to tell a story.
type telling struct {
	proxytest.Setup
	protocol  string
	pipelined bool
}

func (t telling) String() string {
	return fmt.Sprintf("%s,RESP%s,pipelined=%t", t.Setup, t.protocol, t.pipelined)
}

// tellings has each setup with both protocols and both paces.
func tellings() (all []telling) {
	for i, setup := range proxytest.Setups() {
		flip := i == 1 || i == 2
		all = append(all, telling{setup, "2", flip}, telling{setup, "3", !flip})
	}
	return all
}

// stage is a server that stories are told on, one after another.
type stage struct {
	*redistest.Server
	direct *redistest.Raw
	// words replaces what no story can spell: a DUMP of the string "5", the
	// port of a primary that never answers, and a value that is heavy for a script.
	words map[string]string
}

func newStage(t *testing.T, binary string, args ...string) *stage {
	server := redistest.StartBinary(t, binary, args...)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	direct := server.Raw()
	direct.Do("SET", "k", "5")
	_, dumped, _ := strings.Cut(strings.TrimSuffix(direct.Do("DUMP", "k"), "\r\n"), "\r\n")
	_, port, _ := net.SplitHostPort(silent.Addr().String())
	return &stage{server, direct, map[string]string{"DUMPED": dumped, "SILENT": port, "HEAVY": strings.Repeat("v", 20<<10), `""`: ""}}
}

// on gives the stage to a subtest.
func (s *stage) on(t *testing.T) *stage {
	return &stage{s.Server, redistest.Dial(t, s.Addr), s.words}
}

func (s *stage) parse(text string) (steps []step) {
	for _, line := range storyList(text) {
		var st step
		if line, st.want, st.own = strings.Cut(line, " => "); !st.own {
			line, st.want, _ = strings.Cut(line, " == ")
		}
		st.words = strings.Fields(line)
		if by, named := strings.CutSuffix(st.words[0], ":"); named {
			st.by, st.words = by, st.words[1:]
		}
		for i, word := range st.words {
			if replacement, ok := s.words[word]; ok {
				st.words[i] = replacement
			}
		}
		steps = append(steps, st)
	}
	return steps
}

func (s *stage) reset(t *testing.T, given string) {
	t.Helper()
	steps := s.parse("CONFIG SET maxmemory 0; REPLICAOF NO ONE; ACL DELUSER app; SELECT 0; FLUSHALL;" + given + "; SELECT 0")
	for i, reply := range converse(steps, true, func(string) *redistest.Raw { return s.direct }) {
		if reply[0] == '-' {
			t.Fatalf("%s: %s", steps[i].brief(), reply)
		}
	}
}

// converse sends the steps, and returns their replies.
func converse(steps []step, pipelined bool, client func(by string) *redistest.Raw) (replies []string) {
	for len(replies) < len(steps) {
		run, request := steps[len(replies):], ""
		raw, sent := client(run[0].by), 0
		for sent == 0 || pipelined && sent < len(run) && run[sent].by == run[0].by {
			request += redistest.Encode(run[sent].words...)
			sent++
		}
		raw.Write(request)
		for range sent {
			replies = append(replies, raw.Read())
		}
	}
	return replies
}

// clients connects each of a story's parties when it first speaks.
func (s *stage) clients(connect func() *redistest.Raw) func(by string) *redistest.Raw {
	clients := map[string]*redistest.Raw{"redis": s.direct}
	return func(by string) *redistest.Raw {
		if clients[by] == nil {
			clients[by] = connect()
		}
		return clients[by]
	}
}

// plainReplies tells the story without a proxy, leaving out what the proxy is to refuse.
func (s *stage) plainReplies(t *testing.T, st story, protocol string, refusing bool) []string {
	s.reset(t, st.given)
	steps := s.parse(st.steps)
	for i := range steps {
		if refusing && steps[i].own && strings.HasPrefix(steps[i].want, "-POLICY") {
			steps[i].words = []string{"PING"}
		} else if refusing && steps[i].own && strings.HasPrefix(steps[i].want, "-EXECABORT") {
			steps[i].words = []string{"DISCARD"}
		}
	}
	return converse(steps, true, s.clients(func() *redistest.Raw {
		raw := redistest.Dial(t, s.Addr)
		raw.Do("HELLO", protocol)
		return raw
	}))
}

func (s *stage) start(t *testing.T, setup proxytest.Setup, mode, settings string) *proxytest.Proxy {
	return proxytest.Start(t, s.URL(), proxytest.Options{Setup: setup, Policy: storyPolicy + settings, Mode: mode})
}

// connect returns a client of the proxy. Where the setup shares links, it waits
// until the client's commands do take one.
func (s *stage) connect(t *testing.T, p *proxytest.Proxy, setup proxytest.Setup, protocol string) *redistest.Raw {
	raw := p.Raw()
	raw.Do("HELLO", protocol)
	if setup.Sharing == session.Always {
		id := strings.Trim(raw.Do("CLIENT", "ID"), ":\r\n")
		shares := func() bool {
			raw.Do("CLIENT", "ID")
			raw.Do("EXISTS", "nothing")
			return !strings.Contains(s.direct.Do("CLIENT", "LIST", "ID", id), "cmd=exists")
		}
		// The first try only opens the link.
		shares()
		proxytest.Eventually(t, "a shared link", shares)
	}
	return raw
}

func (s *stage) proxiedReplies(t *testing.T, st story, how telling, mode string) []string {
	s.reset(t, st.given)
	p := s.start(t, how.Setup, mode, st.settings)
	return converse(s.parse(st.steps), how.pipelined, s.clients(func() *redistest.Raw { return s.connect(t, p, how.Setup, how.protocol) }))
}

// eachStory runs a test for each story on each server that it is for.
func eachStory(t *testing.T, stories []story, test func(t *testing.T, s *stage, st story, ways []telling)) {
	t.Parallel()
	for server, binary := range redistest.Binaries() {
		s := newStage(t, binary)
		for i, st := range stories {
			if s.reset(t, ""); st.needs != "" && s.direct.Do(strings.Fields(st.needs)...)[0] == '-' {
				continue
			}
			// What every server can do is told in every way on the first, and in two on the others.
			ways := tellings()
			if server > 0 && st.needs == "" {
				ways = ways[2*i%len(ways):][:2]
			}
			t.Run(st.name+" on server "+strconv.Itoa(server), func(t *testing.T) { test(t, s.on(t), st, ways) })
		}
	}
}

func tellStories(t *testing.T, stories []story) {
	eachStory(t, stories, func(t *testing.T, s *stage, st story, ways []telling) {
		steps := s.parse(st.steps)
		plain := map[string][]string{"2": s.plainReplies(t, st, "2", true), "3": s.plainReplies(t, st, "3", true)}
		for _, how := range ways {
			passed := t.Run(how.String(), func(t *testing.T) {
				s := s.on(t)
				for i, got := range s.proxiedReplies(t, st, how, cmp.Or(st.mode, "enforce")) {
					if want := plain[how.protocol][i]; !steps[i].own && got != want {
						t.Errorf("step %d, %s: got %.200q, and from a plain Redis %.200q", i+1, steps[i].brief(), got, want)
					}
					if want := steps[i].want; want != "" && !replyReads(got, want) {
						t.Errorf("step %d, %s: got %.200q, want %s", i+1, steps[i].brief(), got, want)
					}
				}
				s.expect(t, st.then)
			})
			if !passed {
				return
			}
		}
	})
}

// replyReads compares a reply with its short form, in which every kind of null is "nil".
func replyReads(reply, short string) bool {
	reply = strings.NewReplacer("$-1\r\n", "nil ", "*-1\r\n", "nil ", "_\r\n", "nil ", "\r\n", " ").Replace(reply)
	if !strings.Contains(short, "...") {
		return reply == short+" "
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(short), `\.\.\.`, ".*") + " $"
	return regexp.MustCompile(pattern).MatchString(reply)
}
