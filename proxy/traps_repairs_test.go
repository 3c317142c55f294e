package proxy_test

import (
	"strings"
	"testing"
)

func TestEveryWriteBoundsItsDestination(t *testing.T) { tellStories(t, destinationStories()) }

// Each write makes day:k on its own, and day:m within MULTI.
func destinationStories() (stories []story) {
	const sources = "SET ever:str 5; SET ever:str2 5; RPUSH ever:list 2 1 3; SADD ever:set a b; GEOADD ever:zset 1 1 a 1 2 b; PFADD ever:hll a"
	for _, w := range []struct{ needs, writes string }{
		{"", `SET KEY v; SET KEY v KEEPTTL; SET KEY v NX GET; SETNX KEY v; GETSET KEY v; MSET ever:x v KEY v; MSETNX KEY v; APPEND KEY v
			SETRANGE KEY 2 v; SETBIT KEY 9 1; BITFIELD KEY SET u8 0 1; BITOP NOT KEY ever:str; DECRBY KEY 2; INCRBYFLOAT KEY 1.5
			PFADD KEY a; PFMERGE KEY ever:hll; HSET KEY f v; HMSET KEY f v; HSETNX KEY f v; HINCRBY KEY f 1; LPUSH KEY v; SADD KEY m
			ZADD KEY 1 m; ZINCRBY KEY 1 m; GEOADD KEY 1 1 m; XADD KEY 1-1 f v; XGROUP CREATE KEY g $ MKSTREAM
			COPY ever:str KEY; RENAME ever:FROM KEY; RENAMENX ever:FROM KEY; RESTORE KEY 0 DUMPED; SORT ever:list STORE ever:x STORE KEY
			LMOVE ever:list KEY LEFT LEFT; RPOPLPUSH ever:list KEY; BLMOVE ever:list KEY LEFT LEFT 0; BRPOPLPUSH ever:list KEY 0; SMOVE ever:set KEY MEMBER
			SUNIONSTORE KEY ever:set; SINTERSTORE KEY ever:set; SDIFFSTORE KEY ever:set; ZUNIONSTORE KEY 1 ever:zset; ZINTERSTORE KEY 1 ever:zset
			ZDIFFSTORE KEY 1 ever:zset; ZRANGESTORE KEY ever:zset 0 -1; GEOSEARCHSTORE KEY ever:zset FROMMEMBER a BYRADIUS 1 km
			GEORADIUS ever:zset 1 1 1 km STORE KEY; GEORADIUSBYMEMBER ever:zset a 1 km STOREDIST KEY
			EVAL return(redis.call('SADD',KEYS[2],1)) 2 ever:x KEY`},
		{"MSETEX 1 k v", "MSETEX 2 ever:x v KEY v; MSETEX 1 KEY v NX KEEPTTL"},
		{"HSETEX k FIELDS 1 f v", "HSETEX KEY FIELDS 1 f v"},
		{"SET k v IFNE v", "SET KEY v IFNE w; SET KEY v IFNE w GET"},
		{"INCREX k", "INCREX KEY; INCREX KEY PERSIST"},
		{"ARSET k 0 v", "ARSET KEY 0 v; ARMSET KEY 0 v; ARINSERT KEY v; ARRING KEY 2 v"},
		{"VADD k VALUES 1 1 m", "VADD KEY VALUES 1 1 m"},
	} {
		for _, write := range storyList(w.writes) {
			alone := strings.NewReplacer("KEYS", "KEYS", "KEY", "day:k", "ever:FROM", "ever:str", " MEMBER", " a")
			queued := strings.NewReplacer("KEYS", "KEYS", "KEY", "day:m", "ever:FROM", "ever:str2", " MEMBER", " b")
			stories = append(stories, story{name: write, needs: w.needs, given: sources,
				steps: alone.Replace(write) + "; MULTI; " + queued.Replace(write) + "; EXEC", then: "day:k 24h; day:m 24h; ever:zset forever"})
		}
	}
	return append(stories,
		story{name: "MOVE", given: "SET one:k v; SET one:m v", steps: "MOVE one:k 1; MULTI; MOVE one:m 1; EXEC; EXISTS one:k == :0", then: "1/one:k 1h; 1/one:m 1h"},
		story{name: "COPY to another database", given: "SET one:k v", steps: "COPY one:k one:k DB 1; GET one:k", then: "one:k forever; 1/one:k 1h"},
		story{name: "SELECT", steps: "INCR one:k; SELECT 1; INCR one:k; SELECT 99; INCR one:l; SELECT 0; MULTI; SELECT 1; INCR one:m; EXEC; INCR one:n",
			then: "one:k forever; 1/one:k 1h; 1/one:l 1h; 1/one:m 1h; 1/one:n 1h"},
		story{name: "a SELECT that fails within MULTI", steps: "SELECT 1; MULTI; SELECT 99; INCR one:k; EXEC; INCR one:l", then: "1/one:k 1h; 1/one:l 1h"},
		story{name: "RESET", steps: "SELECT 1; RESET; INCR one:k", then: "one:k forever"},
	)
}

func TestTTLsAreRepairedAsTheRuleSays(t *testing.T) { tellStories(t, lifetimeStories) }

var lifetimeStories = []story{
	{name: "a later read sees the repair", steps: "SET hour:k v; TTL hour:k => :3...; INCR hour:l; TTL hour:l => :3..."},
	{name: "repair mode repairs too", mode: "repair", steps: "SET hour:k v; RPUSH list:k 1 2 3 4", then: "hour:k 1h; list:k 1h 2 3 4"},
	{name: "a plain SET drops the TTL, and gets the rule's", given: "SET hour:k v EX 60", steps: "SET hour:k w", then: "hour:k 1h w"},
	{name: "a TTL that is there is left alone", given: "SET hour:k 1 EX 60; SET hour:l 1 EX 9000", steps: "INCR hour:k; SET hour:l 2 KEEPTTL", then: "hour:k 60s; hour:l 9000s"},
	{name: "the writer's own TTL is left alone", steps: "SET hour:k v EX 9000; SETEX hour:l 60 v; RESTORE hour:m 60000 DUMPED", then: "hour:k 9000s; hour:l 60s; hour:m 60s"},
	{name: "a write after the application's expiry is bounded again", steps: "SET hour:k v; EXPIRE hour:k 60; SET hour:k w; INCR hour:l; DEL hour:l; INCR hour:l", then: "hour:k 1h; hour:l 1h"},
	{name: "each key of an MSET gets its own rule's TTL", steps: "MSET hour:k v day:k v ever:k v other v", then: "hour:k 1h; day:k 24h; ever:k forever; other forever"},
	{name: "a persistent key may have a TTL or none", steps: "SET ever:k v; SET ever:l v EX 60; SET ever:m v EX 60; PERSIST ever:m", then: "ever:k forever; ever:l 60s; ever:m forever"},
	{name: "reads and pops repair nothing", given: "RPUSH list:k 1 2 3 4 5", steps: "LRANGE list:k 0 -1; LPOP list:k; EVAL_RO return(1) 1 list:k", then: "list:k forever size=4"},
	{name: "sliding renews", given: "SET slide:k 1 EX 60; SET slide:l 1 EX 60; HSET slide:h f v; EXPIRE slide:h 60", steps: "INCR slide:k; HSET slide:h f v; MULTI; INCR slide:l; EXEC", then: "slide:k 1h; slide:l 1h; slide:h 1h"},
	{name: "sliding never shortens", given: "SET slide:k 1 EX 9000", steps: "INCR slide:k", then: "slide:k 9000s"},
	{name: "sliding yields to the write's own expiry", given: "SET slide:l 1 EX 90", steps: "SET slide:k 1 EX 60; MULTI; INCR slide:l; EXPIRE slide:l 60; EXEC", then: "slide:k 60s; slide:l 60s"},
	{name: "sliding ignores reads, and writes that lose", given: "SET slide:k 1 EX 60", steps: "GET slide:k; SETNX slide:k 2; LPUSH slide:k x", then: "slide:k 60s"},
	{name: "clamp lowers every form of expiry", given: "MSET clamp:e v clamp:f v clamp:g v clamp:h v",
		steps: `SET clamp:a v EX 9000; PSETEX clamp:b 9000000 v; SET clamp:c v EXAT 4102444800; RESTORE clamp:d 9000000 DUMPED
			EXPIRE clamp:e 9000; PEXPIREAT clamp:f 4102444800000; GETEX clamp:g EX 9000; MULTI; EXPIRE clamp:h 9000 NX; EXEC`,
		then: "clamp:a 2h; clamp:b 2h; clamp:c 2h; clamp:d 2h; clamp:e 2h; clamp:f 2h; clamp:g 2h; clamp:h 2h"},
	{name: "clamp keeps a conditional EXPIRE's answer", given: "SET clamp:k v EX 7200; SET clamp:l v EX 600", steps: "EXPIRE clamp:k 9000 GT == :1; EXPIRE clamp:l 9000 NX == :0", then: "clamp:k 2h; clamp:l 10m"},
	{name: "clamp leaves a TTL within bounds, and a write that loses", given: "SET clamp:l v", steps: "SET clamp:k v EX 7200; SET clamp:l w NX EXAT 4102444800", then: "clamp:k 2h; clamp:l forever v"},
	{name: "clamp does not mend an expiry that Redis refuses", steps: "SET clamp:k v EX 9223372036854775807 == -ERR invalid expire ...", then: "clamp:k gone"},
	{name: "clamp never raises", mode: "repair", steps: "SET clamp:k v EX 60", then: "clamp:k 60s"},
	{name: "clamp acts on each key of an MSETEX alone", needs: "MSETEX 1 k v", steps: "MSETEX 2 clamp:k v day:k v EX 9000", then: "clamp:k 2h; day:k 9000s"},
	{name: "on_value limits a value that has the text",
		steps: "SET valued:a a-guest-b; SETEX valued:b 9000 guest; MSET valued:c guest valued:d member; SET valued:e guest EX 60; SET valued:f member EX 9000; SETNX valued:g guest",
		then:  "valued:a 1h; valued:b 1h; valued:c 1h; valued:d 24h; valued:e 60s; valued:f 9000s; valued:g 1h"},
	{name: "on_value limits a kept TTL", given: "SET valued:k member EX 9000", steps: "SET valued:k guest KEEPTTL", then: "valued:k 1h"},
	{name: "on_value limits an EXPIRE that follows", steps: "SET valued:k guest; EXPIRE valued:k 9000; SET valued:l member; EXPIRE valued:l 9000; MULTI; SET valued:m guest; EXPIRE valued:m 9000; EXEC",
		then: "valued:k 1h; valued:l 9000s; valued:m 1h"},
	{name: "HDEL of the last fields answers its own count", given: "HSET emptied:k f 1 g 2; HSET emptied:l f 1 g 2",
		steps: "HDEL emptied:k f g f none == :2; MULTI; HDEL emptied:l f; HDEL emptied:l g; HDEL emptied:l g; EXEC == *3 :1 :1 :0", then: "emptied:k gone; emptied:l gone"},
	{name: "HDEL of other fields deletes only those", given: "HSET emptied:k f 1 g 2; SET emptied:s v",
		steps: "HDEL emptied:k f f == :1; HDEL emptied:k none == :0; HDEL emptied:s f == -WRONGTYPE ...", then: "emptied:k forever size=1; emptied:s forever"},
	{name: "a deferred rule leaves the write alone", steps: "RPUSH deferred:k 1 2 3 4; TTL deferred:k == :-1", then: "deferred:k forever size=4"},
}

func TestFieldsThatExpireBoundTheirHash(t *testing.T) { tellStories(t, fieldStories) }

const needsFieldTTLs = "HSETEX k EX 60 FIELDS 1 f v"

var fieldStories = []story{
	{name: "HSETEX", needs: needsFieldTTLs, steps: "HSETEX hour:k EX 9000 FIELDS 2 f v g v; HSETEX hour:k KEEPTTL FIELDS 1 f w", then: "hour:k forever size=2"},
	{name: "HEXPIRE after HSET", needs: needsFieldTTLs, steps: "HSET hour:k f v; HEXPIRE hour:k 9000 FIELDS 1 f", then: "hour:k forever"},
	{name: "HEXPIRE on another connection", needs: needsFieldTTLs, steps: "HSET hour:k f v; other: HEXPIRE hour:k 9000 FIELDS 1 f", then: "hour:k forever"},
	{name: "HEXPIRE in the same MULTI", needs: needsFieldTTLs, steps: "MULTI; HSET hour:k f v; HEXPIRE hour:k 9000 FIELDS 1 f; EXEC", then: "hour:k forever"},
	{name: "an increment keeps the field's TTL", needs: needsFieldTTLs, given: "HSETEX hour:k EX 9000 FIELDS 1 f 1", steps: "HINCRBY hour:k f 1", then: "hour:k forever"},
	{name: "a field without a TTL needs the key's", needs: needsFieldTTLs, steps: "HSETEX hour:k EX 9000 FIELDS 1 f v; HSET hour:k g v", then: "hour:k 1h"},
	{name: "so does one that HEXPIRE leaves out", needs: needsFieldTTLs,
		steps: "HSET hour:k f v g v; HEXPIRE hour:k 9000 FIELDS 1 f; MULTI; HSET hour:l f v g v; HEXPIRE hour:l 9000 FIELDS 1 f; EXEC", then: "hour:k 1h; hour:l 1h"},
	{name: "clamp lowers a field's TTL", needs: needsFieldTTLs, steps: "HSETEX clamp:k EX 9000 FIELDS 1 f v; HTTL clamp:k FIELDS 1 f => *1 :7..."},
}

func TestCapsKeepTheNewest(t *testing.T) { tellStories(t, capStories) }

var capStories = []story{
	{name: "LPUSH answers the length before the trim", steps: "LPUSH list:k 1 2 3 == :3; LPUSH list:k 4 == :4; LPUSH list:k 5 => :4", then: "list:k 1h 5 4 3"},
	{name: "so does RPUSH", steps: "RPUSH list:k 1 2 3 == :3; RPUSH list:k 4 == :4; RPUSHX list:k 5 => :4", then: "list:k 1h 3 4 5"},
	{name: "one push of five drops two", steps: "RPUSH list:k 1 2 3 4 5 == :5", then: "list:k 1h 3 4 5"},
	{name: "within MULTI", steps: "MULTI; RPUSH list:k 1 2 3 4; LLEN list:k; EXEC => *2 :4 :3", then: "list:k 1h 2 3 4"},
	{name: "a moved element is the newest", given: "RPUSH list:k 1 2 3; RPUSH ever:k x y", steps: "LMOVE ever:k list:k LEFT RIGHT; BLMOVE ever:k list:k LEFT RIGHT 0", then: "list:k 1h 3 x y"},
	{name: "a rotation drops nothing", given: "RPUSH list:k 1 2 3", steps: "RPOPLPUSH list:k list:k", then: "list:k 1h 3 1 2"},
	{name: "newest overrides the push's end", given: "RPUSH headed:l 1 2 3", steps: "RPUSH headed:k 1 2 3 4; LINSERT headed:l BEFORE 2 x", then: "headed:k 1h 1 2 3; headed:l 1h 1 x 2"},
	{name: "the application's own trim decides", steps: "MULTI; RPUSH list:k 1 2 3 4 5; LTRIM list:k 0 1; EXEC", then: "list:k 1h 1 2"},
	{name: "unless it leaves more than the cap", steps: "RPUSH list:k 1 2 3 4 5; LTRIM list:k -9 -1", then: "list:k 1h 3 4 5"},
	{name: "or is for another type", steps: "RPUSH list:k 1 2 3 4 5; ZREMRANGEBYRANK list:k 0 -2", then: "list:k 1h 3 4 5"},
	{name: "a cap with no type trims what it can", steps: "LPUSH untyped:l 1 2 3 4; ZADD untyped:z 1 a 2 b 3 c 4 d; SADD untyped:s 1 2 3 4; SET untyped:v 12345", then: "untyped:l 1h 4 3 2; untyped:z 1h b c d; untyped:s 1h size=4; untyped:v 1h 12345"},
	{name: "or refuses", steps: "SADD full:any:s 1 2 3 4 => -POLICY over-cap: ...; APPEND full:any:v 12345", then: "full:any:s gone; full:any:v 1h 12345"},
	{name: "the application's pruning comes first", steps: "MULTI; ZADD zset:k 1 a 2 b 3 c 4 d 5 e; ZREMRANGEBYSCORE zset:k 0 1; EXEC == *2 :5 :1", then: "zset:k 1h c d e"},
	{name: "a zset loses its lowest scores", steps: "ZADD zset:k 4 d 1 a 3 c 2 b == :4; ZINCRBY zset:k 9 e", then: "zset:k 1h c d e"},
	{name: "so does a stored one", given: "ZADD ever:k 4 d 1 a 3 c 2 b", steps: "ZUNIONSTORE zset:k 1 ever:k == :4; COPY ever:k zset:l", then: "zset:k 1h b c d; zset:l 1h b c d; ever:k forever size=4"},
	{name: "a stream loses its oldest entries", steps: numbered("XADD stream:k #-1 f v;", 5) + "XRANGE stream:k - + COUNT 1 => *1 *2 $3 3-1 ...", then: "stream:k 1h size=3"},
	{name: "a stream's own MAXLEN ~ keeps its slack", steps: numbered("XADD stream:k MAXLEN ~ 3 #-1 f v;", 5), then: "stream:k 1h size=5"},
	{name: "a script's declared key is trimmed", steps: "EVAL return(redis.call('ZADD',KEYS[1],1,'a',2,'b',3,'c',4,'d')) 1 zset:k == :4", then: "zset:k 1h b c d"},
	{name: "overflow: report drops nothing", steps: "RPUSH reported:k 1 2 3 4", then: "reported:k 1h size=4"},
	{name: "a key of another type is not trimmed", mode: "repair", steps: "ZADD list:k 1 a 2 b 3 c 4 d", then: "list:k 1h size=4"},
}
