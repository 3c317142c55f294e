package proxy_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
)

// Neighbouring writes share a script. Nothing but Redis's statistics may show it.

func TestWritesThatShareAScriptAnswerOneByOne(t *testing.T) { tellStories(t, bundleStories) }

// The first use of a command waits for a probe of the user's rights, which would break up the pipeline.
const bundleProbes = "INCR day:p; HSET day:q f v; SETNX day:r v; SADD full:set:p m; GETSET day:r w; PFADD day:s m; HMSET day:q f v;"

var bundleStories = []story{
	{name: "a failure among them", given: "HSET day:h f v; SET day:t text; SET day:n 5 EX 60",
		steps: bundleProbes + "INCR day:a; INCR day:h == -WRONGTYPE ...; INCR day:a == :2; INCR day:t; INCR day:n == :6; GET day:a",
		then:  "day:a 24h 2; day:h forever; day:t forever text; day:n 60s 6"},
	{name: "more than one script holds, and other scripts between",
		steps: bundleProbes + numbered("INCR day:#;", 70) + numbered("INCR hour:#; INCR day:#; HSET day:h# f v; HSET day:h# f v g w;", 3),
		then:  "day:1 24h 2; day:33 24h 1; day:70 24h 1; hour:3 1h 1; day:h3 24h size=2"},
	{name: "counters past 2^53", given: "SET day:k 9007199254740991", steps: bundleProbes + "INCR day:k; INCR day:k == :9007199254740993; INCR day:k", then: "day:k 24h"},
	{name: "nulls, strings, statuses and writes that lose", given: "SET day:old v",
		steps: bundleProbes + `GETSET day:a "" == nil; GETSET day:a 1; GETSET day:a 2; SETNX day:old w; SETNX day:b w; HMSET day:h f v; HMSET day:h g w`,
		then:  "day:a 24h 2; day:old forever v; day:b 24h w; day:h 24h"},
	{name: "a refusal for want of room",
		steps: bundleProbes + "SADD full:set:k 1; SADD full:set:k 2; SADD full:set:k 3; SADD full:set:k 4 => -POLICY over-cap...; SADD full:set:k 1 == :0",
		then:  "full:set:k 1h size=3"},
	{name: "an added TTL still gives way", steps: bundleProbes + "INCR day:a; INCR day:b; other: EXPIRE day:b 60 NX == :1", then: "day:a 24h; day:b 60s"},
	{name: "at maxmemory", steps: bundleProbes + "redis: CONFIG SET maxmemory 1; INCR day:a == -OOM ...; INCR day:b == -OOM ...", then: "day:a gone; day:b gone"},
	{name: "on a replica", steps: bundleProbes + "redis: REPLICAOF 127.0.0.1 SILENT; INCR day:a == -READONLY ...; INCR day:b == -READONLY ...", then: "day:a gone"},
	{name: "a key outside the user's rights", given: "ACL SETUSER app on nopass +@all ~day:a ~day:b",
		steps: "AUTH app any; INCR day:a; INCR day:a; INCR day:c == -NOPERM ...; INCR day:b == :1; GET day:b", then: "day:a 24h 2; day:b 24h 1; day:c gone"},
	{name: "the right to scripts taken away round the proxy", given: anyRights,
		steps: "AUTH app any; INCR day:a; redis: ACL SETUSER app -@scripting; INCR day:b == :1; INCR day:b == :2; INCR day:c", then: "day:b 24h 2; day:c 24h 1"},
}

func TestOneClientsWritesShareAScriptOnlyIfNobodyCanBlockOnThem(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.how.pipelined = true
		raw := s.client()
		for write, scripts := range map[string]string{"INCR day:n#;": "1", "SADD day:s# m;": "1", "RPUSH day:l# x;": "10", "ZADD day:z# 1 m;": "10"} {
			s.say(raw, numbered(write, 64))
			s.say(s.direct, "CONFIG RESETSTAT")
			s.say(raw, numbered(write, 10))
			if stats := s.direct.Do("INFO", "commandstats"); !strings.Contains(stats, "cmdstat_eval:calls="+scripts+",") {
				t.Errorf("ten of %s should take %s scripts: %s", write, scripts, stats)
			}
		}
	})
}

func TestAWriteIsASuspectUnlessItsScriptMetATTL(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.say(s.direct, anyRights+"; SET day:met 1 EX 60")
		raw := s.client()
		s.say(raw, "AUTH app any; INCR day:met")
		s.say(s.direct, "ACL SETUSER app -pexpire")
		s.say(raw, "INCR day:failed; INCR slide:failed")
		for key, want := range map[string]policy.Kinds{"day:met": 0, "day:failed": policy.MissingTTL, "slide:failed": policy.MissingTTL} {
			if event := s.Recorder.Await("INCR", key); event.Suspect != want || event.Repaired != 0 {
				t.Errorf("%s: %+v", key, event)
			}
		}
	})
}

func TestEachWriteOfASeriesIsToldWithItsOwnOutcome(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.say(s.direct, "SET day:3 old; HSET day:5 f v")
		raw := s.client()
		s.say(raw, numbered("SET day:p# v;", 70)+"INCR hour:k; INCR hour:l")
		s.say(raw, "SET day:1 v NX; SET day:2 v; SET day:3 v NX == nil; SET day:4 v; SET day:5 v GET == -WRONGTYPE ...; SET day:6 v")
		for key, applied := range map[string]bool{"day:p70": true, "day:2": true, "day:3": false, "day:4": true, "day:6": true} {
			if event := s.Recorder.Await("SET", key); event.Applied != applied || event.Repaired.Has(policy.MissingTTL) != applied {
				t.Errorf("%s: %+v", key, event)
			}
		}
		// Only the failure of the write that took an added TTL's place gives it back.
		s.say(raw, "SET day:5 v GET EX 3600 == -WRONGTYPE ...; SET hour:k v EX 3600; EXPIRE hour:k 60 NX == :0; EXPIRE hour:l 60 NX == :1")
		s.expect(t, "day:3 forever old; day:6 24h; hour:k 1h; hour:l 60s")
	})
}

func TestPushesOfManyClientsAtOnceKeepEachClientsOrder(t *testing.T) {
	t.Parallel()
	const clients, rounds, pushes = 8, 10, 40
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.how.pipelined = true
		var raws []*redistest.Raw
		for range clients {
			raws = append(raws, s.client())
		}
		for round := range rounds {
			for c, raw := range raws {
				s.send(raw, numbered(fmt.Sprintf("RPUSH day:all %d.%d.#; RPUSH day:%[1]d.%[2]d #;", c, round), pushes))
			}
			for _, raw := range raws {
				s.hear(raw, numbered(":...; :#;", pushes))
			}
		}
		all := s.direct.Do("LRANGE", "day:all", "0", "-1")
		for c := range clients {
			var want string
			for round := range rounds {
				want += numbered(fmt.Sprintf("%d.%d.#", c, round), pushes)
			}
			if got := regexp.MustCompile(strconv.Itoa(c)+`\.\d+\.\d+`).FindAllString(all, -1); !slices.Equal(got, strings.Fields(want)) {
				t.Errorf("the pushes of client %d are in the order %v", c, got)
			}
		}
		s.expect(t, "day:all 24h; day:7.9 24h size=40")
	})
}
