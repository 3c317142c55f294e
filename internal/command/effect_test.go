package command_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/command"
)

// describe spells out the parts of a call's effects that a look at the keys cannot confirm.
func describe(call string) string {
	args := split(call)
	words := func(s command.Span) (all []string) {
		for i := s.First; i < s.Limit; i += s.Step {
			all = append(all, string(args[i]))
		}
		return all
	}
	ends := []string{"middle", "head", "tail"}
	var effects []string
	for _, e := range command.Lookup(args).Effects(nil, args) {
		text := []string{"", "write", "shrink", "trim", "delete", "expire", "persist", "script"}[e.Op] + " " + string(args[e.Key])
		add := func(holds bool, format string, values ...any) {
			if holds {
				text += " " + fmt.Sprintf(format, values...)
			}
		}
		add(e.Type > command.VectorSet, "%s", e.Type)
		add(e.End != command.NoEnd, "at %s", ends[e.End])
		add(e.Adds != 0, "%+d", e.Adds)
		add(e.Values.Len() > 0, "values%v", words(e.Values))
		add(e.Members.Len() > 0, "members%v", words(e.Members))
		add(e.Expiry.Word != 0, "expiry=%s", args[e.Expiry.Word])
		add(e.Expiry.If != 0, "if=%04b", e.Expiry.If)
		add(e.Fields, "of fields")
		add(e.Doubtful, "perhaps")
		add(e.TakesPX, "takes PX")
		add(e.Keep.Counted, "keeps %d %s", e.Keep.Count, ends[e.Keep.End])
		add(e.Keep.Trims && !e.Keep.Counted, "keeps some")
		add(e.Keep.Approximate, "or so")
		effects = append(effects, text)
	}
	return strings.Join(effects, "; ")
}

func TestEffects(t *testing.T) {
	for _, c := range []struct{ name, call, want string }{
		{"a plain SET takes an expiry", "SET k v", "write k values[v] takes PX"},
		{"so does a conditional one", "SET k v NX GET", "write k values[v] takes PX"},
		{"a compared value is no option", "SET k v IFEQ KEEPTTL", "write k values[v] takes PX"},
		{"KEEPTTL takes none", "SET k v KEEPTTL", "write k values[v]"},
		{"the last expiry counts", "SET k v EX 1 EX 2", "write k values[v] expiry=2"},
		{"an unknown option keeps the write, and is not added to", "SET k v NOSUCH", "write k values[v]"},
		{"even if its value reads like a bad option", "SET k v NOSUCH EX", "write k values[v]"},
		{"an unknown XADD option keeps the write", "XADD k NOSUCH * f v", "write k +1 values[* f v]"},
		{"an unknown ZADD option keeps the write", "ZADD k NOSUCH 1 m", "write k +1 values[m] members[m]"},
		{"an unknown BITFIELD operation may write", "BITFIELD k NOSUCH", "write k"},
		{"BITFIELD with only GETs is a read", "BITFIELD k OVERFLOW SAT GET u8 0", ""},
		{"GETEX without an option is a read", "GETEX k", ""},
		{"MSET writes each key", "MSET k v l w", "write k values[v]; write l values[w]"},
		{"ENX is a conditional expiry", "INCREX k EX 5 ENX", "write k expiry=5 if=0001"},
		{"conditions add up", "EXPIRE k 5 XX LT", "expire k expiry=5 if=1010"},
		{"an unknown option puts an EXPIRE in doubt", "EXPIRE k 5 NOSUCH", "expire k expiry=5 perhaps"},
		{"HSET writes fields and their values", "HSET k f v g w", "write k +2 values[f v g w] members[f g]"},
		{"HSETEX expires fields", "HSETEX k FIELDS 1 f v EX 5", "write k +1 values[f v] members[f] expiry=5 of fields"},
		{"a field is no option", "HEXPIRE k 5 GT FIELDS 1 NX", "expire k expiry=5 if=0100 of fields"},
		{"HPERSIST is of fields", "HPERSIST k FIELDS 1 f", "persist k of fields"},
		{"HDEL names its fields", "HDEL k f g", "shrink k members[f g]"},
		{"LPUSH uses the head", "LPUSH k x y", "write k at head +2 values[x y]"},
		{"RPUSH uses the tail", "RPUSH k x", "write k at tail +1 values[x]"},
		{"LSET adds nothing", "LSET k 0 x", "write k values[x]"},
		{"a move shrinks, then writes", "LMOVE k l LEFT RIGHT", "shrink k; write l at tail +1"},
		{"a rotation adds nothing", "RPOPLPUSH k k", "shrink k; write k at head"},
		{"SMOVE names its member", "SMOVE k l m", "shrink k; write l +1 values[m] members[m]"},
		{"RENAME deletes, then writes", "RENAME k l", "delete k; write l -1"},
		{"LTRIM from 0 keeps the head", "LTRIM k 0 9", "trim k keeps 10 head"},
		{"LTRIM to -1 keeps the tail", "LTRIM k -10 -1", "trim k keeps 10 tail"},
		{"LTRIM in the middle keeps no end", "LTRIM k 5 9", "trim k keeps 5 middle"},
		{"LTRIM that drops the first is no bound", "LTRIM k 10 -1", "trim k keeps some"},
		{"LTRIM of everything is no trim", "LTRIM k 0 -1", "trim k"},
		{"the widest LTRIM does not overflow", "LTRIM k 0 9223372036854775807", "trim k keeps 2305843009213693953 head"},
		{"removing the low ranks keeps the tail", "ZREMRANGEBYRANK k 0 -11", "trim k keeps 10 tail"},
		{"removing the high ranks keeps the head", "ZREMRANGEBYRANK k 10 -1", "trim k keeps 10 head"},
		{"ZADD XX adds nothing", "ZADD k XX 1 m", "write k values[m]"},
		{"GEOADD has two numbers to a member", "GEOADD k CH 1 2 m 3 4 n", "write k +2 values[m n] members[m n]"},
		{"the last STORE wins", "GEORADIUS k 1 1 1 km STORE l STOREDIST m", "write m -1"},
		{"XADD may trim", "XADD k MAXLEN ~ 9 * f v", "write k +1 values[f v] keeps 9 tail or so"},
		{"a trim with a LIMIT may leave any number", "XTRIM k MAXLEN ~ 9 LIMIT 5", "trim k keeps some or so"},
		{"a consumer writes nothing", "XREADGROUP GROUP g c STREAMS k >", ""},
		{"nor does its acknowledgement", "XACK k g 1-1", ""},
		{"a group makes a stream only if asked", "XGROUP CREATE k g $", ""},
		{"a script may write each declared key", "EVALSHA x 2 k l m", "script k; script l"},
		{"a read-only script writes none", "FCALL_RO f 1 k", ""},
		{"MIGRATE deletes", `MIGRATE h 1 "" 0 9 AUTH COPY KEYS k l`, "delete k perhaps; delete l perhaps"},
		{"unless it copies", "MIGRATE h 1 k 0 9 COPY", ""},
		{"JSON.MSET writes each document", "JSON.MSET k $ 1 l $ 2", "write k ReJSON-RL values[1]; write l ReJSON-RL values[2]"},
		{"JSON.DEL of the root deletes", "JSON.DEL k $", "delete k perhaps"},
		{"JSON.DEL of a path shrinks", "JSON.DEL k $.a", "shrink k ReJSON-RL"},
	} {
		if got := describe(c.call); got != c.want {
			t.Errorf("%s: %s\n got %s\nwant %s", c.name, c.call, got, c.want)
		}
	}
}

func TestBlocks(t *testing.T) {
	for call, want := range map[string]bool{
		"BLPOP k 0": true, "WAIT 1 0": true, "XREAD COUNT 1 block 0 STREAMS k $": true,
		"SET k v IFDEQ short GET": true, "SET k v GET IFDNE 0123456789abcdef": false, "SET k v IFDEQ short": false,
		"LPOP k": false, "BLPOP k": false, "XREAD STREAMS BLOCK $": false, "XREADGROUP GROUP BLOCK BLOCK STREAMS k >": false,
	} {
		if args := split(call); command.Lookup(args).Blocks(args) != want {
			t.Errorf("%s: Blocks is %t", call, !want)
		}
	}
}

func TestExpiryTTL(t *testing.T) {
	now, longest := time.Unix(1_800_000_000, 0), time.Duration(math.MaxInt64).Truncate(time.Millisecond)
	for _, c := range []struct {
		expiry command.Expiry
		want   time.Duration
	}{
		{command.Expiry{Value: 90}, 90 * time.Second},
		{command.Expiry{Value: 90, Millis: true}, 90 * time.Millisecond},
		{command.Expiry{Value: 1_800_000_060, Absolute: true}, time.Minute},
		{command.Expiry{Value: 1_799_999_999_999, Absolute: true, Millis: true}, -time.Millisecond},
		{command.Expiry{Value: math.MaxInt64}, longest},
		{command.Expiry{Value: math.MinInt64, Absolute: true}, -longest},
	} {
		if got := c.expiry.TTL(now); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.expiry, got, c.want)
		}
	}
}

func TestTypesAreParsedByTheirNames(t *testing.T) {
	for _, kind := range command.Types() {
		if got := command.ParseType(kind.String()); got != kind {
			t.Errorf("%s is parsed as %s", kind, got)
		}
	}
	if got := command.ParseType("none"); got != command.AnyType {
		t.Errorf("an unknown name is parsed as %s", got)
	}
}

func TestReadingACallAllocatesNothing(t *testing.T) {
	effects, keys := make([]command.Effect, 0, 8), make([]int32, 0, 8)
	calls := append(slices.Clone(refused), "ZADD k"+strings.Repeat(" 1.5 m", command.ManyWords))
	for _, samples := range sampled() {
		calls = append(calls, samples...)
	}
	for _, call := range calls {
		args := split(call)
		if n := testing.AllocsPerRun(5, func() {
			spec := command.Lookup(args)
			spec.Effects(effects, args)
			spec.Keys(keys, args)
			spec.Blocks(args)
		}); n > 0 {
			t.Errorf("%.60s allocates %v times", call, n)
		}
	}
}

// checkPositions holds for any words: every position lies within the call, and
// whatever has an effect is among the keys.
func checkPositions(t *testing.T, args [][]byte) {
	spec := command.Lookup(args)
	if spec == nil {
		return
	}
	spec.Blocks(args)
	keys, size := spec.Keys(nil, args), int32(len(args))
	if slices.ContainsFunc(keys, func(key int32) bool { return key < 1 || key >= size }) {
		t.Errorf("%q has keys at %v", args, keys)
	}
	for _, e := range spec.Effects(nil, args) {
		if !slices.Contains(keys, e.Key) || max(e.Source, e.DB, e.Expiry.Word) >= size || max(e.Values.Limit, e.Members.Limit) > size ||
			e.MinLength < 0 || e.Keep.Count < 0 || (e.TTL == command.Sets && e.Expiry.Word == 0) || spec.Flags&command.Writes == 0 {
			t.Errorf("%q has the effect %+v", args, e)
		}
	}
}

func TestPositionsLieWithinAnyCall(t *testing.T) {
	random, words := rand.New(rand.NewPCG(3, 4)), slices.Clone(oddWords)
	for _, f := range families {
		for _, call := range f.calls {
			words = append(words, split(call)[1:]...)
			for range 200 {
				checkPositions(t, mangle(random, f, call))
			}
		}
	}
	for _, spec := range command.All() {
		for range 200 {
			args := split(spec.Name)
			for range random.IntN(10) {
				args = append(args, words[random.IntN(len(words))])
			}
			checkPositions(t, args)
		}
	}
}

func FuzzPositionsLieWithinAnyCall(f *testing.F) {
	for _, samples := range sampled() {
		f.Add([]byte(samples[len(samples)-1]))
	}
	f.Fuzz(func(t *testing.T, call []byte) { checkPositions(t, bytes.Split(call, []byte(" "))) })
}
