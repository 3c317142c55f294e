package proxy_test

import (
	"strings"
	"testing"

	"github.com/keybound/keybound/policy"
)

// A heavy value goes to Redis in its own command, with a guard. It must fare as a light one does.

func TestHeavyWritesAreRepairedAsLightOnesAre(t *testing.T) { tellStories(t, heavyStories) }

var heavyStories = []story{
	{name: "each type", given: "HSET day:kept f v; EXPIRE day:kept 60",
		steps: "HSET day:h f HEAVY == :1; HSET day:kept f HEAVY == :0; SADD day:s HEAVY; GETSET day:g HEAVY == nil; MSET day:m HEAVY hour:m v; RPUSH list:l HEAVY 2 3 4 == :4",
		then:  "day:h 24h; day:kept 60s; day:s 24h; day:g 24h; day:m 24h; hour:m 1h; list:l 1h 2 3 4"},
	{name: "writes that fail or lose", given: "SET day:t text; HSET day:h f v; RPUSH untyped:l 1 2 3 4",
		steps: "HSET day:t f HEAVY == -WRONGTYPE ...; HSETNX day:h f HEAVY == :0; GETSET day:h HEAVY == -WRONGTYPE ...; SADD untyped:l HEAVY; MSETNX day:t HEAVY == :0",
		then:  "day:t forever text; day:h forever; untyped:l forever size=4"},
	{name: "a stream that has run out of ids", given: "XADD stream:k 18446744073709551615-18446744073709551615 f v",
		steps: "XADD stream:k * f HEAVY == -ERR ...", then: "stream:k forever"},
	{name: "within MULTI", steps: "MULTI; HSET day:h f HEAVY; PING; RPUSH list:l HEAVY 2 3 4; EXEC == *3 :1 +PONG :4", then: "day:h 24h; list:l 1h 2 3 4"},
	{name: "during a WATCH", steps: "WATCH ever:a; HSET day:h f HEAVY; other: SET ever:a 1; MULTI; SET ever:c 1; EXEC == nil", then: "day:h 24h; ever:c gone"},
	{name: "an added TTL gives way", steps: "HSET day:h f HEAVY; other: EXPIRE day:h 60 NX == :1", then: "day:h 60s"},
	{name: "no room", steps: "RPUSH full:list:k HEAVY 2 3; RPUSH full:list:k HEAVY => -POLICY over-cap...", then: "full:list:k 1h size=3"},
	{name: "at maxmemory", steps: "HSET day:p f v; redis: CONFIG SET maxmemory 1; HSET day:h f HEAVY == -OOM ...", then: "day:h gone"},
	{name: "at maxmemory, within MULTI", steps: "HSET day:p f v; redis: CONFIG SET maxmemory 1; MULTI; HSET day:h f HEAVY == -OOM ...; EXEC == -EXECABORT ...", then: "day:h gone"},
	{name: "on a replica", steps: "HSET day:p f v; redis: REPLICAOF 127.0.0.1 SILENT; HSET day:h f HEAVY == -READONLY ...", then: "day:h gone"},
	{name: "a field among many that expire", needs: needsFieldTTLs, given: "HSETEX hour:k EX 9000 FIELDS 40000" + numbered("# v", 40000),
		steps: "HSET hour:k bare HEAVY", then: "hour:k 1h"},
	{name: "a user who may not use MULTI", given: anyRights + " -multi", steps: "AUTH app any; HSET day:h f HEAVY", then: "day:h 24h"},
	{name: "a user who may not ask for a type", given: anyRights + " -type",
		steps: "AUTH app any; HSET day:h f HEAVY; SADD day:s" + numbered("#", 9000), then: "day:h 24h; day:s 24h"},
	{name: "the right to scripts taken away round the proxy", given: anyRights,
		steps: "AUTH app any; HSET day:a f v; redis: ACL SETUSER app -@scripting; HSET day:b f HEAVY == :1; HSET day:b f HEAVY == :0; HSET day:c f v",
		then:  "day:b 24h; day:c 24h"},
	{name: "the right to EXEC taken away round the proxy", given: anyRights,
		steps: "AUTH app any; HSET day:a f v; redis: ACL SETUSER app -exec; HSET day:b f HEAVY == :1", then: "day:b 24h"},
	{name: "the right to the write taken away round the proxy", given: anyRights,
		steps: "AUTH app any; HSET day:a f v; redis: ACL SETUSER app -hset; HSET day:b f HEAVY == -NOPERM ...", then: "day:b gone"},
}

func TestAHeavyValueDoesNotPassThroughLua(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		raw := s.client()
		for write, guarded := range map[string]bool{"HSET day:h f HEAVY": true, "HSET day:h f v": false, "RPUSH list:l HEAVY": true, "RPUSH full:list:l HEAVY": false} {
			s.say(s.direct, "CONFIG RESETSTAT")
			s.say(raw, write)
			if stats := s.direct.Do("INFO", "commandstats"); strings.Contains(stats, "cmdstat_exec:") != guarded {
				t.Errorf("%s should be guarded: %t; %s", write, guarded, stats)
			}
		}
	})
}

func TestAHeavyWriteIsASuspectUnlessItsGuardMetATTL(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.say(s.direct, anyRights+"; HSET day:met f v; EXPIRE day:met 60")
		raw := s.client()
		s.say(raw, "AUTH app any; HSET day:met f HEAVY")
		s.say(s.direct, "ACL SETUSER app -type")
		s.say(raw, "HSET day:failed f HEAVY")
		for key, want := range map[string]policy.Kinds{"day:met": 0, "day:failed": policy.MissingTTL} {
			if event := s.Recorder.Await("HSET", key); event.Suspect != want || event.Repaired != 0 {
				t.Errorf("%s: %+v", key, event)
			}
		}
	})
}
