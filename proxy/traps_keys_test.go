package proxy_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/command"
)

// storyPolicy has a rule for each thing that a rule can ask. Its grace outlasts any test.
const storyPolicy = `version: 1
mode: enforce
grace: 10m
rules:
  - {key: "day:<id>", ttl: 24h}
  - {key: "hour:<id>", ttl: 1h}
  - {key: "ever:<id>", ttl: none, reason: kept for good}
  - {key: "slide:<id>", ttl: 1h, sliding: true}
  - {key: "jitter:<id>", ttl: 10h, jitter: 10%}
  - {key: "bounded:<id>", ttl: 1h, min_ttl: 10m, max_ttl: 2h}
  - {key: "clamp:<id>", ttl: 1h, min_ttl: 10m, max_ttl: 2h, clamp: true}
  - {key: "valued:<id>", type: string, ttl: 24h, on_value: [{contains: guest, ttl: 1h}]}
  - {key: "required:<id>", ttl: required}
  - {key: "list:<id>", type: list, ttl: 1h, cap: 3, overflow: trim}
  - {key: "headed:<id>", type: list, ttl: 1h, cap: 3, overflow: trim, newest: head}
  - {key: "zset:<id>", type: zset, ttl: 1h, cap: 3, overflow: trim}
  - {key: "stream:<id>", type: stream, ttl: 1h, cap: 3, overflow: trim}
  - {key: "untyped:<id>", ttl: 1h, cap: 3, overflow: trim}
  - {key: "full:any:<id>", ttl: 1h, cap: 3, overflow: reject}
  - {key: "reported:<id>", type: list, ttl: 1h, cap: 3, overflow: report}
  - {key: "full:list:<id>", name: full, type: list, ttl: 1h, cap: 3, overflow: reject}
  - {key: "full:set:<id>", type: set, ttl: 1h, cap: 3, overflow: reject}
  - {key: "full:hash:<id>", type: hash, ttl: 1h, cap: 3, overflow: reject}
  - {key: "full:zset:<id>", type: zset, ttl: 1h, cap: 3, overflow: reject}
  - {key: "full:stream:<id>", type: stream, ttl: 1h, cap: 3, overflow: reject}
  - {key: "emptied:<id>", type: hash, ttl: 1h, delete_when_empty: true}
  - {key: "small:<id>", ttl: 1h, max_value_bytes: 4}
  - {key: "denied:<id>", deny: true}
  - {key: "ignored:<id>", type: list, ttl: 1h, cap: 3, overflow: trim, ignore: [missing-ttl, over-cap, wrong-type], reason: accepted}
  - {key: "audited:<id>", type: list, ttl: 1h, cap: 3, overflow: trim, mode: audit}
  - {key: "lenient:<id>", type: string, ttl: 1h, max_ttl: 2h, mode: repair}
  - {key: "deferred:<id>", type: list, ttl: 1h, cap: 3, overflow: trim, repair: deferred}
  - {key: "one:<id>", db: 1, ttl: 1h}
`

// expect fails the test unless the keys are as listed.
func (s *stage) expect(t *testing.T, keys string) {
	t.Helper()
	for _, claim := range storyList(keys) {
		if problem := s.keyProblem(claim); problem != "" {
			t.Errorf("want %s, but %s", claim, problem)
		}
	}
}

// keyProblem checks a claim of the form "KEY TTL [size=N] [ELEMENT...]". KEY may
// begin "DB/". TTL is a duration, "forever" or "gone". The elements are those of
// a list, a zset or a string, in order.
func (s *stage) keyProblem(claim string) string {
	words := strings.Fields(claim)
	key, ttl, elements := words[0], words[1], words[2:]
	if db, name, ok := strings.Cut(key, "/"); ok {
		key = name
		s.direct.Do("SELECT", db)
		defer s.direct.Do("SELECT", "0")
	}
	left := s.ttl(key)
	want, _ := time.ParseDuration(ttl)
	if ttl == "gone" && left != -2*time.Millisecond || ttl == "forever" && left != -time.Millisecond ||
		want > 0 && (left > want || left < want-time.Minute/2) {
		return "its PTTL is " + left.String()
	}
	if len(elements) == 0 {
		return ""
	}
	kind := command.ParseType(strings.Trim(s.direct.Do("TYPE", key), "+\r\n"))
	if size, ok := strings.CutPrefix(elements[0], "size="); ok {
		if got := s.direct.Do(kind.SizeCommand(), key); got != ":"+size+"\r\n" {
			return fmt.Sprintf("its size is %q", got)
		}
		return ""
	}
	read := map[command.Type][]string{command.List: {"LRANGE", key, "0", "-1"}, command.ZSet: {"ZRANGE", key, "0", "-1"}, command.String: {"MGET", key}}
	var got []string
	for i, line := range strings.Split(s.direct.Do(read[kind]...), "\r\n") {
		if i > 0 && i%2 == 0 {
			got = append(got, line)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(elements) {
		return fmt.Sprintf("it holds %.100v", got)
	}
	return ""
}

func (s *stage) ttl(key string) time.Duration {
	millis, _ := strconv.Atoi(strings.Trim(s.direct.Do("PTTL", key), ":\r\n"))
	return time.Duration(millis) * time.Millisecond
}

// numbered repeats words n times, with "#" counting from 1.
func numbered(words string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(" " + strings.ReplaceAll(words, "#", strconv.Itoa(i+1)))
	}
	return text.String()
}
