package proxy_test

import (
	"slices"
	"testing"
)

func TestRefusals(t *testing.T) { tellStories(t, refusalStories) }

const (
	aborted      = " => -EXECABORT Transaction discarded because of previous errors."
	denyCommands = "deny_commands: [FLUSHDB, keys, CONFIG GET]"
)

var refusalStories = []story{
	{name: "a refusal names its kind, a remedy and its rule, and the connection lives on",
		steps: "PING; SET denied:k v => -POLICY denied: ... stop writing them... (rule denied:<id>); INCR day:k == :1", then: "denied:k gone; day:k 24h"},
	{name: "within MULTI it aborts everything",
		steps: "MULTI; INCR day:k; SET denied:k v => -POLICY denied: ...; INCR day:l; EXEC" + aborted + "; INCR day:m", then: "day:k gone; day:l gone; day:m 24h"},
	{name: "DISCARD forgets it", steps: "MULTI; SET denied:k v => -POLICY ...; DISCARD; MULTI; INCR day:k; EXEC", then: "day:k 24h"},
	{name: "a write to several keys is refused whole", steps: "MSET day:k v denied:k v => -POLICY denied: ...", then: "day:k gone; denied:k gone"},
	{name: "a refused move leaves its source", given: "RPUSH ever:k x y z",
		steps: "LMOVE ever:k denied:k LEFT LEFT => -POLICY ...; BLMOVE ever:k denied:k LEFT LEFT 0 => -POLICY ...; RENAME ever:k denied:k => -POLICY ...; SORT ever:k ALPHA STORE denied:k => -POLICY ...",
		then:  "ever:k forever x y z; denied:k gone"},
	{name: "a refused EXPIRE does not stand in for the repair", steps: "INCR bounded:k; EXPIRE bounded:k 9000 => -POLICY ttl-too-long: ...", then: "bounded:k 1h"},
	{name: "deny_commands", settings: denyCommands, given: "SET ever:k v",
		steps: "flushdb => -POLICY denied: FLUSHDB ...; KEYS * => -POLICY denied: ...; config get port => -POLICY denied: CONFIG GET ...; CONFIG RESETSTAT; MULTI; FLUSHDB => -POLICY ...; EXEC" + aborted,
		then:  "ever:k forever"},
	{name: "unmatched: reject", settings: "unmatched: reject",
		steps: "SET stray v EX 60 => -POLICY unmatched: ...; INCR one:k => -POLICY unmatched: ...; SELECT 1; INCR one:k", then: "stray gone; one:k gone; 1/one:k 1h"},
	{name: "wrong-type", given: "SADD ever:s m",
		steps: "SET list:k v => -POLICY wrong-type: the key must be a list... (rule list:<id>); SUNIONSTORE list:k ever:s => -POLICY wrong-type: ...", then: "list:k gone"},
	{name: "value-too-big",
		steps: `SET small:k 12345 => -POLICY value-too-big: ...4 bytes...; RPUSH small:k 1 12345 => -POLICY value-too-big: ...; HSET small:k f 12345 => -POLICY value-too-big: ...
			XADD small:k 1-1 f 12345 => -POLICY ...; SETRANGE small:k 4 x => -POLICY ...; SETBIT small:k 32 1 => -POLICY ...; SET small:l 1234; ZADD small:z 1234567 m`,
		then: "small:k gone; small:l 1h 1234; small:z 1h"},
	{name: "value-too-big by APPEND", steps: "APPEND small:k 123 == :3; APPEND small:k 45 => -POLICY value-too-big: ...; APPEND small:k 4 => :4", then: "small:k 1h 1234"},
	{name: "ttl-too-long", given: "SET bounded:l v EX 600",
		steps: `SET bounded:k v EX 7201 => -POLICY ttl-too-long: ...; SETEX bounded:k 3600000 v => -POLICY ttl-too-long: ...milliseconds...
			EXPIREAT bounded:l 4102444800 => -POLICY ttl-too-long: ...; GETEX bounded:l EX 9000 => -POLICY ...; SET bounded:m v EX 7200`,
		then: "bounded:k gone; bounded:l 10m; bounded:m 2h"},
	{name: "ttl-too-short, which clamp does not raise",
		steps: "SET bounded:k v EX 599 => -POLICY ttl-too-short: ...; SET clamp:k v PX 3600 => -POLICY ttl-too-short: ...; SET bounded:l v EX 600", then: "bounded:k gone; clamp:k gone; bounded:l 10m"},
	{name: "PERSIST", given: "SET day:k v EX 600; SET required:k v EX 600",
		steps: "PERSIST day:k => -POLICY missing-ttl: ...; GETEX day:k PERSIST => -POLICY missing-ttl: ...; PERSIST required:k => -POLICY missing-ttl: ...", then: "day:k 10m; required:k 10m"},
	{name: "required refuses a string with no expiry",
		steps: "SET required:k v => -POLICY missing-ttl: ...; SETNX required:k v => -POLICY ...; MSET day:k v required:k v => -POLICY ...; GETSET required:k v => -POLICY ...", then: "required:k gone; day:k gone"},
	{name: "an EXPIRE outside a transaction comes too late", steps: "SET required:k v => -POLICY missing-ttl: ...; EXPIRE required:k 60 => :0", then: "required:k gone"},
	{name: "required is judged at EXEC",
		steps: "MULTI; INCR day:k; SET required:k v == +QUEUED; EXPIRE required:other 60; EXEC => -EXECABORT ...POLICY missing-ttl: ... (rule required:<id>); PING", then: "required:k gone; day:k gone"},
	{name: "an expiry before the write, or one that cannot apply, does not count",
		steps: "MULTI; EXPIRE required:k 60; SET required:k v; EXEC => -EXECABORT ...POLICY...; MULTI; SET required:k v; EXPIRE required:k 60 XX; EXEC => -EXECABORT ...POLICY...", then: "required:k gone"},
}

func TestOverflowReject(t *testing.T) { tellStories(t, roomStories) }

const overCap = " => -POLICY over-cap: ..."

var roomStories = []story{
	{name: "a list fills up to its cap, and has room again after a pop",
		steps: "RPUSH full:list:k 1 2; RPUSH full:list:k 3 4 => -POLICY over-cap: ... (rule full); RPUSH full:list:k 3; LPUSH full:list:k 0" + overCap + "; LPOP full:list:k; RPUSH full:list:k 4",
		then:  "full:list:k 1h 2 3 4"},
	{name: "members that are there take no room", given: "SADD full:set:k a b; HSET full:hash:k a 1 b 1 c 1; ZADD full:zset:k 1 a 2 b 3 c",
		steps: "SADD full:set:k a b c c; SADD full:set:k d" + overCap + "; HSET full:hash:k a 2; HINCRBY full:hash:k b 1; HSET full:hash:k a 3 d 1" + overCap +
			"; ZADD full:zset:k 9 a; ZADD full:zset:k XX 1 d; ZINCRBY full:zset:k 1 d" + overCap,
		then: "full:set:k 1h size=3; full:hash:k 1h size=3; full:zset:k 1h b c a"},
	{name: "a stream that trims itself has room", given: numbered("XADD full:stream:k #-1 f v;", 3),
		steps: "XADD full:stream:k 4-1 f v" + overCap + "; XADD full:stream:k MAXLEN 3 5-1 f v", then: "full:stream:k 1h size=3"},
	{name: "a refused move keeps its element", given: "RPUSH full:list:k 1 2 3; RPUSH ever:k x",
		steps: "LMOVE ever:k full:list:k LEFT LEFT" + overCap + "; LMOVE ever:none full:list:k LEFT LEFT == nil; RPOPLPUSH full:list:k full:list:k", then: "ever:k forever x; full:list:k 1h 3 1 2"},
	{name: "so does a blocking one", given: "RPUSH full:list:k 1 2 3; RPUSH ever:k x",
		steps: "BLMOVE ever:k full:list:k LEFT LEFT 0" + overCap, then: "ever:k forever x; full:list:k forever size=3"},
	{name: "a write too long for a script", steps: "RPUSH full:list:k" + numbered("#", 9000) + overCap, then: "full:list:k gone"},
	{name: "a key of another type gets Redis's error", given: "SET full:list:k v", steps: "RPUSH full:list:k 1 2 3 4 == -WRONGTYPE ...", then: "full:list:k forever v"},
	{name: "a transaction without room applies nothing", given: "RPUSH full:list:k 1 2",
		steps: "MULTI; INCR day:k; RPUSH full:list:k 3; RPUSH full:list:k 4; EXEC => -EXECABORT ...POLICY over-cap: ...; PING", then: "day:k gone; full:list:k forever 1 2"},
	{name: "the same in the database that it selects", given: "SELECT 1; RPUSH full:list:k 1 2 3",
		steps: "MULTI; INCR day:k; SELECT 1; RPUSH full:list:k 4; EXEC => -EXECABORT ...POLICY over-cap: ...", then: "day:k gone; 1/full:list:k forever 1 2 3"},
	{name: "a transaction with room applies", given: "RPUSH full:list:k 1", steps: "MULTI; RPUSH full:list:k 2; RPUSH full:list:k 3; EXEC == *2 :2 :3", then: "full:list:k 1h 1 2 3"},
	{name: "so does one that trims afterwards", given: "RPUSH full:list:k 1 2 3", steps: "MULTI; RPUSH full:list:k 4; LTRIM full:list:k -3 -1; EXEC", then: "full:list:k 1h 2 3 4"},
	{name: "or makes room first", given: "RPUSH full:list:k 1 2 3; RPUSH full:list:l 1 2 3",
		steps: "MULTI; LPOP full:list:k; RPUSH full:list:k 4; EXEC; MULTI; DEL full:list:l; RPUSH full:list:l 4 5; EXEC", then: "full:list:k 1h 2 3 4; full:list:l 1h 4 5"},
}

func TestWhatIsNeverRefused(t *testing.T) { tellStories(t, exemptionStories) }

var exemptionStories = []story{
	{name: "reading and clearing away denied and unmatched keys", settings: "unmatched: reject", given: "RPUSH denied:l 1 2 3; HSET denied:h f v; RPUSH stray 1 2 3; SET denied:k v",
		steps: "LLEN denied:l; LPOP denied:l; BLPOP stray 0; LTRIM stray 0 0; HDEL denied:h f; EXPIRE stray 60; EXPIRE denied:l 60; RENAME denied:k ever:k; DEL denied:none",
		then:  "denied:l 60s 2 3; stray 60s 2; denied:h gone; ever:k forever"},
	{name: "a consumer's bookkeeping", given: "XADD denied:k 1-1 f v; XGROUP CREATE denied:k g 0",
		steps: "XREADGROUP GROUP g c STREAMS denied:k >; XCLAIM denied:k g d 0 1-1; XACK denied:k g 1-1 == :1; XDEL denied:k 1-1", then: "denied:k forever size=0"},
	{name: "a script, for its keys", settings: "unmatched: reject", steps: "EVAL return(redis.call('MSET',KEYS[1],1,KEYS[2],1,KEYS[3],1)) 3 denied:k stray required:k",
		then: "denied:k forever; stray forever; required:k forever"},
	{name: "an expiry that deletes", given: "MSET bounded:k v bounded:l v bounded:m v", steps: "EXPIRE bounded:k 0; PEXPIREAT bounded:l 1; EXPIRE bounded:m -1; SET bounded:n v PXAT 1; EXISTS bounded:n == :0",
		then: "bounded:k gone; bounded:l gone; bounded:m gone; bounded:n gone"},
	{name: "a required TTL that comes with the write or its transaction",
		steps: "SET required:k v EX 60; MULTI; SET required:l v; MSET required:m v; EXPIRE required:m 60 NX; PEXPIRE required:l 60000; EXEC", then: "required:k 60s; required:l 60s; required:m 60s"},
	{name: "other writes under required, which get no guessed TTL", steps: "INCR required:k; HSET required:h f v; SET required:l v KEEPTTL", then: "required:k forever; required:h forever; required:l forever"},
	{name: "an unmatched key, by default", steps: "SET stray v", then: "stray forever"},
	{name: "what a rule ignores", steps: "RPUSH ignored:k 1 2 3 4; SET ignored:l v", then: "ignored:k forever size=4; ignored:l forever"},
	{name: "a rule in audit mode", steps: "RPUSH audited:k 1 2 3 4; SET audited:l v", then: "audited:k forever size=4; audited:l forever"},
	{name: "a rule in repair mode", steps: "RPUSH lenient:k x; SET lenient:l v EX 9000; SET lenient:m v EX 60; PERSIST lenient:m", then: "lenient:k 1h; lenient:l 9000s; lenient:m forever"},
}

// sameAsPlain tells a story through the proxy in a mode that refuses nothing.
func (s *stage) sameAsPlain(t *testing.T, st story, how telling, mode string) (plainKeys, keys string) {
	// The digest covers every key, its content and whether it expires.
	const digest = "; redis: DEBUG DIGEST"
	st.steps += digest
	steps, plain, got := s.parse(st.steps), s.plainReplies(t, st, how.protocol, false), s.proxiedReplies(t, st, how, mode)
	last := len(steps) - 1
	for i := range last {
		// A clock may tick between the two.
		if got[i] != plain[i] && steps[i].words[0] != "HTTL" {
			t.Errorf("%s, step %d, %s: got %.200q, and from a plain Redis %.200q", how, i+1, steps[i].brief(), got[i], plain[i])
		}
	}
	return plain[last], got[last]
}

func TestAuditChangesNothing(t *testing.T) {
	eachStory(t, allStories(), func(t *testing.T, s *stage, st story, ways []telling) {
		if plain, got := s.sameAsPlain(t, st, ways[len(st.name)%len(ways)], "audit"); got != plain {
			t.Error("the keys differ from those of a plain Redis")
		}
	})
}

func TestRepairModeRefusesNothing(t *testing.T) {
	eachStory(t, slices.Concat(refusalStories, roomStories), func(t *testing.T, s *stage, st story, ways []telling) {
		s.sameAsPlain(t, st, ways[len(st.name)%len(ways)], "repair")
	})
}
