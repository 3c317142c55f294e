package proxy_test

import (
	"slices"
	"testing"
)

// The stories here are the ways in which a command that the proxy adds could
// change what the application's own commands do.

func TestARepairLeavesWatchAlone(t *testing.T) { tellStories(t, watchStories) }

var watchStories = []story{
	{name: "EXEC fails after a repaired write and a change to the watched key",
		steps: "WATCH ever:a; INCR day:b == :1; other: SET ever:a 1; MULTI; SET ever:c 1; EXEC == nil",
		then:  "day:b 24h; ever:c gone"},
	{name: "the same after a write too long for a script",
		steps: "WATCH ever:a; RPUSH day:b" + numbered("#", 9000) + "; other: SET ever:a 1; MULTI; SET ever:c 1; EXEC == nil",
		then:  "day:b 24h size=9000; ever:c gone"},
	{name: "the same after a refusal",
		steps: "WATCH ever:a; SET denied:b 1 => -POLICY ...; other: SET ever:a 1; MULTI; SET ever:c 1; EXEC == nil",
		then:  "ever:c gone"},
	{name: "the same when the change comes within MULTI",
		steps: "WATCH ever:a; MULTI; INCR day:b; other: SET ever:a 1; INCR day:b; EXEC == nil",
		then:  "day:b gone"},
	{name: "EXEC succeeds when nothing changed",
		steps: "WATCH day:a; INCR day:b; MULTI; INCR day:a; EXEC == *1 :1",
		then:  "day:a 24h 1; day:b 24h 1"},
	{name: "a write that loses does not touch a watched key", given: "SET day:a 1",
		steps: "WATCH day:a; other: SETNX day:a 2 == :0; other: LPUSH day:a x; MULTI; GET day:a; EXEC == *1 $1 1",
		then:  "day:a forever"},
	{name: "DISCARD ends the watch",
		steps: "WATCH ever:a; MULTI; INCR day:b; DISCARD; other: SET ever:a 1; MULTI; INCR day:c; EXEC == *1 :1",
		then:  "day:b gone; day:c 24h"},
	{name: "so does a refused transaction",
		steps: "WATCH ever:a; MULTI; SET denied:b 1 => -POLICY ...; EXEC => -EXECABORT ...; other: SET ever:a 1; MULTI; INCR day:c; EXEC == *1 :1",
		then:  "day:c 24h"},
}

func TestAWriteThatFailsOrLosesChangesNothing(t *testing.T) { tellStories(t, failureStories) }

var failureStories = []story{
	{name: "a push to a hash", given: "HSET day:k f v",
		steps: "LPUSH day:k x == -WRONGTYPE ...; MULTI; RPUSH day:k x; INCR day:k; EXEC; SET day:k v GET; ZINCRBY day:k 1 m",
		then:  "day:k forever size=1"},
	{name: "a write that no script can carry, to a hash", given: "HSET day:k f v",
		steps: "RPUSH day:k" + numbered("#", 9000) + " == -WRONGTYPE ...; BITFIELD day:k SET u8 0 1; MULTI; BITFIELD day:k SET u8 0 1; EXEC",
		then:  "day:k forever size=1"},
	{name: "a counter that is no number, or overflows", given: "SET day:k text; SET day:m 9223372036854775807; HSET day:h f text",
		steps: "INCR day:k; INCRBYFLOAT day:k 1; INCR day:m; HINCRBY day:h f 1; INCRBY day:k x",
		then:  "day:k forever text; day:m forever; day:h forever"},
	{name: "SETNX, SET NX and MSETNX", given: "SET day:k old",
		steps: "SETNX day:k v == :0; SET day:k v NX == nil; SET day:k v NX GET == $3 old; MSETNX day:n v day:k v == :0; MULTI; SETNX day:k v; EXEC",
		then:  "day:k forever old; day:n gone"},
	{name: "writes that need the key", steps: "SET day:k v XX == nil; LPUSHX day:k v == :0; XADD day:k NOMKSTREAM 1-1 f v; LSET day:k 0 v; ZADD day:k XX 1 m",
		then: "day:k gone"},
	{name: "other conditional writes", given: "HSET day:h f v; ZADD day:z 1 m; RPUSH day:l x; SET day:k v; SADD day:s m; SET ever:from v",
		steps: `HSETNX day:h f w == :0; ZADD day:z NX 2 m == :0; ZADD day:z NX INCR 2 m == nil; LINSERT day:l BEFORE no y == :-1
			COPY ever:from day:k == :0; RENAMENX ever:from day:k == :0; RESTORE day:k 0 DUMPED; SMOVE ever:none day:s m == :0; LMOVE ever:none day:l LEFT LEFT == nil`,
		then: "day:h forever; day:z forever; day:l forever; day:k forever; day:s forever; ever:from forever"},
	{name: "an XADD with a stale id", given: numbered("XADD stream:k #-1 f v;", 5),
		steps: "XADD stream:k 1-1 f v == -ERR The ID specified ...; MULTI; XADD stream:k 1-1 f v; EXEC; XADD stream:k 1-1" + numbered("f v", 4500),
		then:  "stream:k forever size=5"},
	{name: "a ZADD with a bad score", given: "ZADD zset:k" + numbered("# m#", 5),
		steps: "ZADD zset:k 1e999x m; ZADD zset:k" + numbered("# n#", 4500) + " 1.2.3 m",
		then:  "zset:k forever size=5"},
	{name: "an EVALSHA that gets NOSCRIPT, and a script that fails", given: "RPUSH list:k 1 2 3 4 5",
		steps: "EVALSHA ffffffffffffffffffffffffffffffffffffffff 1 list:k == -NOSCRIPT ...; EVAL error('no') 1 list:k; MULTI; EVALSHA ffffffffffffffffffffffffffffffffffffffff 1 list:k; EXEC",
		then:  "list:k forever size=5"},
	{name: "bad syntax gets Redis's own error", given: "SET day:k old",
		steps: "SET day:k; SET day:k v EX; SET day:k v NOSUCH; SET day:k v EX 0; SET day:k v NX XX; MSET day:k v day:l; HSET day:h f; LPUSH day:l; EXPIRE day:k x; RESTORE day:r 0 junk",
		then:  "day:k forever old; day:l gone; day:h gone; day:r gone"},
	{name: "a bad EXPIRE still fails behind an added TTL", steps: "INCR day:k; EXPIRE day:k 60 XX NOSUCH; EXPIRE day:k 60 GT LT", then: "day:k 24h"},
	{name: "a bad command aborts its transaction", steps: "MULTI; INCR day:k; NOSUCH; INCR day:k; EXEC == -EXECABORT ...; MULTI; INCR day:k; LPUSH day:l; EXEC",
		then: "day:k gone"},
	{name: "a comparison that fails", needs: "SET k v IFEQ v", given: "SET day:k old",
		steps: "SET day:k v IFEQ other == nil; SET day:k v IFEQ other GET == $3 old; SET day:n v IFEQ other",
		then:  "day:k forever old; day:n gone"},
	{name: "an MSETEX that loses", needs: "MSETEX 1 k v", given: "SET day:k old",
		steps: "MSETEX 2 day:n v day:k v NX == :0", then: "day:k forever old; day:n gone"},
	{name: "an HSETEX that loses", needs: "HSETEX k FIELDS 1 f v", given: "HSET day:k f v",
		steps: "HSETEX day:k FNX FIELDS 1 f w == :0", then: "day:k forever"},
}

func TestAnAddedTTLYieldsToTheApplication(t *testing.T) { tellStories(t, yieldStories) }

var yieldStories = []story{
	{name: "EXPIRE NX on the same connection", steps: "INCR day:k; EXPIRE day:k 60 NX == :1; EXPIRE day:k 90 NX == :0", then: "day:k 60s"},
	{name: "EXPIRE NX in the same MULTI", steps: "MULTI; INCR day:k; EXPIRE day:k 60 NX; EXEC == *2 :1 :1; EXPIRE day:k 90 NX == :0", then: "day:k 60s"},
	{name: "EXPIRE NX in a later MULTI", steps: "INCR day:k; MULTI; EXPIRE day:k 60 NX; EXPIRE day:k 90 NX; EXEC == *2 :1 :0", then: "day:k 60s"},
	{name: "EXPIRE NX on another connection", steps: "INCR day:k; other: EXPIRE day:k 60 NX == :1; EXPIRE day:k 90 NX == :0", then: "day:k 60s"},
	{name: "EXPIRE NX after more writes", steps: "INCR day:k; other: INCR day:k; INCR day:k; other: PEXPIRE day:k 60000 NX == :1", then: "day:k 60s 3"},
	{name: "EXPIRE NX after a SET", steps: "SET day:k v; other: EXPIRE day:k 60 NX == :1", then: "day:k 60s"},
	{name: "EXPIRE NX after an MSET", steps: "MSET day:k v day:l v; other: EXPIRE day:l 60 NX == :1", then: "day:k 24h; day:l 60s"},
	{name: "EXPIRE NX after a sliding renewal", steps: "INCR slide:k; other: INCR slide:k; EXPIRE slide:k 60 NX == :1", then: "slide:k 60s"},
	{name: "EXPIRE NX after a script", steps: "EVAL return(redis.call('INCR',KEYS[1])) 1 day:k; EXPIRE day:k 60 NX == :1", then: "day:k 60s"},
	{name: "EXPIRE NX after a write too long for a script", steps: "SADD day:k" + numbered("#", 9000) + "; other: EXPIRE day:k 60 NX == :1", then: "day:k 60s"},
	{name: "EXPIRE NX after the application's own TTL", steps: "INCR day:k; other: EXPIRE day:k 86400; EXPIRE day:k 60 NX == :0", then: "day:k 24h"},
	{name: "EXPIRE NX after the application's own SET EX", steps: "INCR day:k; other: SET day:k 1 EX 86400; EXPIRE day:k 60 NX == :0", then: "day:k 24h"},
	{name: "EXPIRE NX after a TTL set round the proxy", steps: "INCR day:k; redis: EXPIRE day:k 600; EXPIRE day:k 60 NX == :0", then: "day:k 10m"},
	{name: "EXPIRE NX in another database", given: "SELECT 1; SET day:k v EX 86400", steps: "INCR day:k; SELECT 1; EXPIRE day:k 60 NX == :0", then: "1/day:k 24h"},
	{name: "EXPIRE NX after the key's database was swapped", given: "SET day:k v EX 86400",
		steps: "SELECT 1; INCR day:k; other: SWAPDB 0 1; EXPIRE day:k 60 NX == :0; other: EXPIRE day:k 90 NX == :1", then: "day:k 90s; 1/day:k 24h"},
	{name: "and swapped on, in a transaction or in vain",
		steps: "INCR day:k; MULTI; SWAPDB 0 1; SWAPDB 2 1; EXEC; SWAPDB 2 99; SELECT 2; EXPIRE day:k 60 NX == :1", then: "2/day:k 60s"},
	{name: "EXPIRE XX and GT lose, and the added TTL stays", steps: "INCR hour:k; EXPIRE hour:k 60 XX == :0; other: EXPIRE hour:k 9000 GT == :0", then: "hour:k 1h"},
	{name: "the same within MULTI", steps: "MULTI; INCR hour:k; EXPIRE hour:k 60 XX; EXPIRE hour:k 9000 GT; EXEC == *3 :1 :0 :0", then: "hour:k 1h"},
	{name: "EXPIRE NX after a transaction whose COPY failed",
		steps: "MULTI; INCR hour:k; COPY hour:k hour:k; EXEC == *2 :1 -ERR ...; EXPIRE hour:k 60 NX == :1", then: "hour:k 60s"},
	{name: "EXPIRE LT wins even with a longer TTL", steps: "INCR hour:k; other: EXPIRE hour:k 9000 LT == :1", then: "hour:k 9000s"},
	{name: "an EXPIRE that fails leaves the added TTL", steps: "INCR hour:k; EXPIRE hour:k x NX; MULTI; INCR hour:l; EXPIRE hour:l 60 NOSUCH; EXEC", then: "hour:k 1h; hour:l 1h"},
	{name: "an EXPIRE before the write does not count", steps: "EXPIRE hour:k 60 == :0; INCR hour:k; MULTI; EXPIRE hour:l 60; INCR hour:l; EXEC", then: "hour:k 1h; hour:l 1h"},
	{name: "nor one in another database", steps: "MULTI; INCR hour:k; SELECT 1; EXPIRE hour:k 60; EXEC", then: "hour:k 1h"},
	{name: "nor one behind a SWAPDB", steps: "MULTI; INCR hour:k; SWAPDB 0 1; EXPIRE hour:k 60; EXEC == *3 :1 +OK :0", then: "1/hour:k 1h"},
	{name: "nor one that is discarded", steps: "INCR hour:k; MULTI; EXPIRE hour:k 60; DISCARD", then: "hour:k 1h"},
	{name: "nor a delete that loses", given: "SET ever:l v", steps: "INCR hour:k; RENAMENX hour:k ever:l == :0; MULTI; INCR hour:m; RENAMENX hour:m ever:l; EXEC", then: "hour:k 1h; hour:m 1h"},
	{name: "nor a comparing delete that loses", needs: "DELEX k", steps: "INCR hour:k; DELEX hour:k IFEQ other == :0", then: "hour:k 1h"},
	{name: "a counter's window is not extended", steps: "INCR hour:k; redis: PEXPIRE hour:k 120000; INCR hour:k; MULTI; INCR hour:k; EXEC", then: "hour:k 2m 3"},
	{name: "RENAME to a persistent key", steps: "SET hour:tmp v; RENAME hour:tmp ever:final", then: "hour:tmp gone; ever:final forever v"},
	{name: "the same from another connection", steps: "RPUSH hour:tmp v; other: RENAMENX hour:tmp ever:final == :1", then: "ever:final forever v"},
	{name: "the same within MULTI", steps: "MULTI; SET hour:tmp v; RENAME hour:tmp ever:final; EXEC", then: "ever:final forever v"},
	{name: "the same by way of a third key", steps: "SET hour:tmp v; RENAME hour:tmp day:next; RENAME day:next ever:final", then: "ever:final forever v"},
	{name: "RENAME to a key with a rule of its own", steps: "SET hour:tmp v; RENAME hour:tmp day:final", then: "day:final 24h"},
	{name: "RENAME to itself", steps: "SET hour:k v; WATCH hour:k; RENAME hour:k hour:k; MULTI; PING; EXEC == *1 +PONG", then: "hour:k 1h"},
	{name: "RENAME keeps the application's TTL", steps: "SET hour:tmp v EX 600; RENAME hour:tmp ever:final", then: "ever:final 10m"},
	{name: "COPY leaves the source its added TTL", steps: "SET hour:tmp v; COPY hour:tmp ever:final", then: "hour:tmp 1h; ever:final forever"},
	{name: "INCREX ENX", needs: "INCREX k", steps: "INCR day:k; other: INCREX day:k EX 60 ENX", then: "day:k 60s 2"},
}

func TestAUserWithFewRightsWritesAsWithoutTheProxy(t *testing.T) { tellStories(t, rightsStories()) }

func rightsStories() (stories []story) {
	const writes = `AUTH app secret; SET day:s v; INCR day:n; RPUSH list:l 1 2 3 4; HSET day:h f v; MSET day:a 1 day:b 2
		HINCRBY day:h n 9007199254740993; HDEL emptied:h f; RPUSH full:list:l x; BITFIELD day:f SET u8 0 1; MULTI; INCR day:n; EXEC; EXPIRE day:n 60 NX`
	for _, lacks := range []struct{ rights, then string }{
		{"-multi -exec", "day:s 24h; day:h 24h; list:l 1h 2 3 4; day:a 24h; day:n 60s"},
		{"-@scripting", "day:s 24h; day:h 24h; list:l 1h 2 3 4; day:a 24h; day:n 60s"},
		{"-@scripting -@transaction", "day:s 24h; day:h 24h; list:l 1h 2 3 4; day:n 60s"},
		{"-@read", "day:s 24h; day:h 24h; day:n 60s"},
		{"-expire -pexpire -ltrim -persist", "day:s 24h"},
		{"-@all +set +incr +rpush +hset", "day:s 24h"},
		{"-@write", "day:s gone; day:n gone"},
		{"resetkeys ~day:n", "day:s gone; day:n 60s"},
	} {
		stories = append(stories, story{name: lacks.rights, given: "ACL SETUSER app on >secret ~* +@all " + lacks.rights, steps: writes, then: lacks.then})
	}
	return append(stories,
		story{name: "rights taken away round the proxy", given: "ACL SETUSER app on >secret ~* +@all",
			steps: "AUTH app secret; INCR day:a; redis: ACL SETUSER app -@scripting; INCR day:b == :1; other: PING; INCR day:b == :2; GET day:b",
			then:  "day:a 24h; day:b 24h 2"},
		story{name: "the write's own right taken away", given: "ACL SETUSER app on >secret ~* +@all",
			steps: "AUTH app secret; INCR day:a; redis: ACL SETUSER app -incr; INCR day:a == -NOPERM ...",
			then:  "day:a 24h 1"},
	)
}

// The proxy learns of the lost right from its own script's failure. Sending the
// write again would then overtake the read behind it, so the error stands.
func TestAPipelineThatMeetsALostRightToScriptFailsOnce(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.how.pipelined = true
		s.say(s.direct, "ACL SETUSER app on >secret ~* +@all")
		raw := s.client()
		s.say(raw, "AUTH app secret; INCR day:a")
		s.say(s.direct, "ACL SETUSER app -@scripting")
		s.say(raw, "INCR day:b == -NOPERM ...; INCR day:b == -NOPERM ...; GET day:b == nil")
		s.expect(t, "day:b gone")
		s.say(raw, "INCR day:b == :1; INCR day:b == :2; GET day:b == $1 2")
		s.expect(t, "day:b 24h 2")
	})
}

func TestAServerThatTakesNoWritesSaysSoItself(t *testing.T) { tellStories(t, closedStories) }

const closedKeys = "RPUSH list:l 1 2 3 4 5; SET day:k 1; HSET emptied:h f v; SADD ever:s m; SET ever:r v;"

var closedStories = []story{
	{name: "at maxmemory, writes get OOM", given: closedKeys + "CONFIG SET maxmemory 1",
		steps: "INCR day:k == -OOM ...; SET day:n v == -OOM ...; RPUSH list:l 6 == -OOM ...; MSET day:n v day:o v; RPUSH full:list:l x; BITFIELD day:k SET u8 0 1 == -OOM ...; RPUSH list:l" + numbered("#", 9000) + " == -OOM ...",
		then:  "day:k forever 1; day:n gone; list:l forever size=5; full:list:l gone"},
	{name: "at maxmemory, a transaction aborts as it would", given: closedKeys + "CONFIG SET maxmemory 1",
		steps: "MULTI; INCR day:k == -OOM ...; EXEC == -EXECABORT ...", then: "day:k forever 1"},
	{name: "at maxmemory, a transaction that was queued before", given: closedKeys,
		steps: "MULTI; DEL ever:r; INCR day:k; redis: CONFIG SET maxmemory 1; EXEC == -EXECABORT ...", then: "day:k forever 1; ever:r forever"},
	{name: "at maxmemory, deletes, pops and renames still work", given: closedKeys + "CONFIG SET maxmemory 1",
		steps: "LPOP list:l == $1 1; DEL day:k == :1; HDEL emptied:h f == :1; RENAME ever:r day:r == +OK; SMOVE ever:s day:s m == :1",
		then:  "day:k gone; emptied:h gone; day:r 24h; day:s 24h"},
	{name: "at maxmemory, lifting an added TTL lets no write through",
		steps: "SET hour:k v; redis: CONFIG SET maxmemory 1; COPY hour:k day:l == -OOM ...; EXPIRE hour:k 60 NX == :1", then: "day:l gone; hour:k 60s"},
	{name: "on a replica, writes get READONLY", given: closedKeys + "REPLICAOF 127.0.0.1 SILENT",
		steps: "INCR day:k == -READONLY ...; SET day:n v == -READONLY ...; RPUSH list:l 6; HDEL emptied:h f; HDEL emptied:h no; RPUSH full:list:l 1 2 3; BITFIELD day:k SET u8 0 1 == -READONLY ...; GET day:k; MULTI; INCR day:k; EXEC",
		then:  "day:k forever 1; list:l forever size=5; emptied:h forever"},
}

func TestRepliesStayExact(t *testing.T) { tellStories(t, exactStories) }

var exactStories = []story{
	{name: "counters past 2^53", given: "SET day:k 9007199254740992; SET day:m -9223372036854775807",
		steps: "INCR day:k == :9007199254740993; DECR day:m == :-9223372036854775808; HINCRBY day:h f 9223372036854775807; MULTI; INCRBY day:k 2; EXEC == *1 :9007199254740995",
		then:  "day:k 24h; day:m 24h; day:h 24h"},
	{name: "64-bit fields", steps: "BITFIELD day:k INCRBY i64 0 9007199254740993 OVERFLOW FAIL INCRBY u2 70 9; MULTI; BITFIELD day:l INCRBY i64 0 9007199254740993; EXEC",
		then: "day:k 24h; day:l 24h"},
	{name: "floats", steps: "INCRBYFLOAT day:k 0.1; HINCRBYFLOAT day:h f 1e17; ZINCRBY day:z 0.1 m; ZINCRBY day:z inf n; ZADD day:z INCR 1e30 o; MULTI; ZINCRBY day:z 2 p; EXEC",
		then: "day:k 24h; day:h 24h; day:z 24h"},
	{name: "empty and null values", steps: `GETSET day:k "" == nil; GETSET day:k 1; APPEND day:a ""; RPUSH day:l ""; LMOVE day:l day:m LEFT LEFT; SET day:n v KEEPTTL GET == nil`,
		then: "day:k 24h; day:a 24h; day:m 24h; day:n 24h"},
	{name: "a push of 9,000 elements", steps: "RPUSH list:k" + numbered("#", 9000) + " == :9000", then: "list:k 1h 8998 8999 9000"},
	{name: "the same within MULTI", steps: "MULTI; LPUSH list:k" + numbered("#", 9000) + "; PING; EXEC == *2 :9000 +PONG", then: "list:k 1h 9000 8999 8998"},
	{name: "pushes on either side of what a script can carry", steps: "RPUSH list:k" + numbered("#", 6998) + "; RPUSH list:l" + numbered("#", 6999), then: "list:k 1h size=3; list:l 1h size=3"},
	{name: "other long writes", steps: "HSET day:h" + numbered("# v", 4500) + "; ZADD zset:z" + numbered("# m#", 4500) + "; PFADD day:p" + numbered("#", 9000),
		then: "day:h 24h size=4500; zset:z 1h m4498 m4499 m4500; day:p 24h"},
	{name: "an MSET of many keys", steps: "MSET" + numbered("day:# v", 3000) + "; MSET" + numbered("hour:# v", 3600), then: "day:1 24h; day:3000 24h; hour:1 1h; hour:3600 1h"},
	{name: "a transaction of all kinds",
		steps: "MULTI; SET day:k 1; LPUSH day:k x; INCR day:n; HSET day:h f v; HGETALL day:h; GET day:none; BLPOP day:none 0; MSET day:a 1 ever:b 2; EXEC; MULTI; EXEC; EXEC; DISCARD",
		then:  "day:k 24h; day:n 24h; day:h 24h; day:a 24h; ever:b forever"},
	{name: "INCREX past 2^53", needs: "INCREX k", steps: "INCREX day:k BYINT 9007199254740993; INCREX day:f BYFLOAT 0.5", then: "day:k 24h; day:f 24h"},
}

func allStories() []story {
	return slices.Concat(watchStories, failureStories, yieldStories, rightsStories(), closedStories, exactStories, bundleStories,
		destinationStories(), lifetimeStories, fieldStories, capStories, refusalStories, roomStories, exemptionStories)
}
