package command_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/redistest"
)

func TestServersDoWhatTheTableClaims(t *testing.T) {
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		w := newWorld(t, server)
		for _, f := range families {
			for _, call := range f.calls {
				for _, start := range starts {
					w.confirm(f, start, split(call))
				}
			}
		}
	})
}

// A call that a server accepts and the table misreads would dodge the policy.
func TestServersDoWhatTheTableClaimsOfMangledCalls(t *testing.T) {
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		w, random := newWorld(t, server), rand.New(rand.NewPCG(1, 2))
		for _, f := range families {
			for _, call := range f.calls {
				for range 15 {
					w.confirm(f, starts[random.IntN(len(starts))], mangle(random, f, call))
				}
			}
		}
	})
}

var oddWords = split(`"" 0 -0 +1 01 -1 1 2 1.0 1e2 0x1 inf nan 9223372036854775807 -9223372036854775808 NOSUCH`)

// mangle repeats, drops, swaps and respells a call's words, and mixes in those of its kin.
func mangle(random *rand.Rand, f family, call string) [][]byte {
	args := split(call)
	for range 1 + random.IntN(2) {
		at, other := 1+random.IntN(len(args)-1), 1+random.IntN(len(args)-1)
		switch random.IntN(8) {
		case 0:
			args = slices.Insert(args, at, slices.Clone(args[at:min(at+1+random.IntN(2), len(args))])...)
		case 1:
			if len(args) > 2 {
				args = slices.Delete(args, at, at+1)
			}
		case 2:
			args[at], args[other] = args[other], args[at]
		case 3:
			args[at] = append(slices.Clone(args[at]), "\x00x"...)
		case 4:
			args[at] = []byte(strings.ToLower(string(args[at])))
		case 5:
			args[at] = oddWords[random.IntN(len(oddWords))]
		default:
			kin := slices.DeleteFunc(slices.Clone(f.calls), func(c string) bool { return !strings.HasPrefix(c, string(args[0])) })
			words := split(kin[random.IntN(len(kin))])
			from := 1 + random.IntN(len(words)-1)
			args = slices.Insert(args, at+1, words[from:min(from+1+random.IntN(2), len(words))]...)
		}
	}
	return args
}

// confirm runs a call, and holds what became of every key against the call's effects.
func (w *world) confirm(f family, start string, args [][]byte) {
	spec, began := command.Lookup(args), time.Now()
	if spec.Name == "SET" && spec.Blocks(args) {
		return
	}
	before, reply, after := w.run(f, start, args)
	if failed(reply) {
		return
	}
	claims := map[string]claim{}
	for _, e := range spec.Effects(nil, args) {
		db := "0"
		if e.DB != 0 {
			db = string(args[e.DB])
		}
		key := db + "/" + string(args[e.Key])
		claims[key] = claim{e, spec, reply, before[key], after[key], before["0/"+string(args[e.Source])], began}
	}
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	for key := range keys {
		problem := ""
		if c, ok := claims[key]; ok {
			problem = c.problem()
		} else if before[key] != after[key] {
			problem = "it changed without an effect"
		}
		if problem != "" {
			w.t.Errorf("%q from %s answered %q, and of %q: %s\nbefore %v, after %v", args, start, reply, key, problem, before[key], after[key])
		}
	}
}

// claim is the last effect on a key, with what the server did.
type claim struct {
	command.Effect
	spec                  *command.Spec
	reply                 string
	before, after, source keyState
	began                 time.Time
}

func (c claim) applied() bool {
	switch c.Applied {
	case command.NotNull:
		return !null(c.reply)
	case command.Null:
		return null(c.reply)
	case command.Positive:
		return c.reply[0] != ':' || c.reply[1] != '0' && c.reply[1] != '-'
	case command.Untold:
		return c.before != c.after
	}
	return true
}

func (c claim) problem() string {
	gone := c.after == keyState{}
	switch {
	case c.Applied == command.Positive && c.reply[0] != ':':
		return "the reply is no integer"
	case !c.applied() && c.before != keyState{} && !c.Doubtful && (c.Op == command.Delete || c.Op == command.Expire && c.Expiry.If == 0 && !c.Fields):
		return "it was spared, yet the effect is not Doubtful"
	case !c.applied():
		return unless(c.before == c.after || gone && c.Adds == command.UnknownCount, "it changed, yet the call did not apply")
	case c.Op == command.Delete:
		return unless(gone, "it is still there")
	case gone:
		mayGo := c.Op == command.Shrink || c.Op == command.Trim || c.Expiry.Word != 0 && c.Expiry.TTL(time.Now()) <= 0
		// RESTORE lets a deadline overflow into the past.
		mayGo = mayGo || c.Expiry.Value == math.MaxInt64
		return unless(mayGo, "it is gone")
	case c.Type != command.AnyType && c.Type.String() != c.after.Type && c.before != c.after:
		return "it is no " + c.Type.String()
	}
	return cmp.Or(c.ttlProblem(), c.sizeProblem())
}

func (c claim) ttlProblem() string {
	want := cmp.Or(c.before.Deadline, -1)
	switch {
	case c.Fields:
	case c.Op == command.Persist, c.TTL == command.Clears:
		want = -1
	case c.TTL == command.Inherits:
		want = c.source.Deadline
	case c.Op == command.Write && c.Expiry.If == command.NX && want != -1:
	case c.Op == command.Expire, c.TTL == command.Sets:
		ttl := c.Expiry.TTL(c.began)
		off := math.Abs(c.after.Deadline - float64(c.began.UnixMilli()+ttl.Milliseconds()))
		saturated := ttl > math.MaxInt64-time.Millisecond && c.after.Deadline > 0
		return unless(saturated || off <= float64(time.Since(c.began).Milliseconds()+2), "its TTL is not "+ttl.String())
	}
	return unless(c.after.Deadline == want, fmt.Sprintf("its deadline is not %.0f", want))
}

func (c claim) sizeProblem() string {
	size := c.after.Size
	switch {
	case c.spec.Reply == command.Length && c.reply != ":"+strconv.FormatInt(size, 10)+"\r\n":
		return "the reply is not its length"
	case c.Keep.Counted && !c.Keep.Approximate && size > c.Keep.Count:
		return "the trim left more"
	case c.after.Type == "string":
		return unless(size >= c.MinLength && (c.MinLength == 0 || size == max(c.MinLength, c.before.Size)), "its length is not MinLength")
	case c.Adds != command.UnknownCount && size > c.before.Size+int64(c.Adds):
		return "it grew by more"
	}
	return ""
}

func unless(holds bool, problem string) string {
	if holds {
		return ""
	}
	return problem
}

// Repairs wrap a write in a script only where the client cannot tell.
func TestExactRepliesPassThroughLua(t *testing.T) {
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		w := newWorld(t, server)
		for _, protocol := range []string{"2", "3"} {
			w.raw.Do("HELLO", protocol)
			for _, f := range families {
				for _, call := range f.calls {
					w.compareWithLua(f, call, protocol)
				}
			}
		}
	})
}

func (w *world) compareWithLua(f family, call, protocol string) {
	args := split(call)
	spec := command.Lookup(args)
	writes := slices.ContainsFunc(spec.Effects(nil, args), func(e command.Effect) bool {
		return e.Op == command.Write || e.Op == command.Expire
	})
	if !writes || spec.Reply == command.Inexact || spec.Flags&command.NoScript != 0 || slices.Contains(strings.Fields(call), "*") {
		return
	}
	for _, start := range starts[:2] {
		_, want, _ := w.run(f, start, args)
		_, got, _ := w.run(f, start, append([][]byte{[]byte("EVAL"), []byte("return redis.call(unpack(ARGV))"), []byte("0")}, args...))
		if spec.Reply == command.Double && protocol == "3" && got[0] == '$' {
			got = "," + bulk(got) + "\r\n"
		}
		if !failed(want) && got != want {
			w.t.Errorf("RESP%s %s answers %q, and through Lua %q", protocol, call, want, got)
		}
	}
}

var refused = lines(`SET a v EX; SET a v EX 0; SET a v PX -1; SET a v EX 1.5; SET a v EX +1; SET a v EX 01; SET a v EX 9223372036854776
	SET a v PX 9223372036854775807; SET a v NX XX; SET a v EX 1 PX 1; SET a v KEEPTTL EX 1; SET a v IFEQ
	SETEX a 0 v; PSETEX a x v; MSET a v b; MSETNX a v b; MSETEX 2 a v b; MSETEX 0 a v b; MSETEX 1 a v EX 0
	INCRBY a x; INCRBY a 9223372036854775808; INCRBY a -0; INCRBYFLOAT a x; INCREX a ENX; INCREX a EX 1 PERSIST
	SETRANGE a -1 v; SETBIT a -1 1; SETBIT a 1 2; BITFIELD a SET u64 0 1; BITFIELD a SET u8 0; BITFIELD a SET u8 0 x
	EXPIRE a x; EXPIRE a 1 NX GT; EXPIRE a 1 GT LT; EXPIRE a 9223372036854775807; MOVE a x; COPY a b DB; COPY a b DB x; RESTORE a -1 DUMPED
	HSET a f v g; HINCRBY a f x; HSETEX a EX 1 KEEPTTL FIELDS 1 f v; HSETEX a EX -1 FIELDS 1 f v; HSETEX a FNX FXX FIELDS 1 f v; HEXPIRE a -1 FIELDS 1 f
	LMOVE a b UP LEFT; LINSERT a NEAR x y; LTRIM a x 1; ZADD a x m; ZADD a nan m; ZADD a 1 m 2; ZADD a NX XX 1 m; ZADD a INCR 1 m 2 n
	ZINCRBY a "" m; GEOADD a 1 x m; ZUNIONSTORE a 2 b; ZUNIONSTORE a 0 b
	XADD a * f v g; XADD a MAXLEN -1 * f v; XADD a MAXLEN 1 MINID 1 * f v; XADD a MAXLEN 1 LIMIT 1 * f v; XTRIM a MAXLEN x
	EVAL return(1) 2 a; EVAL return(1) -1 a; SET a; LPUSH a`)

func TestACallThatEveryServerRefusesHasNoEffect(t *testing.T) {
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		w := newWorld(t, server)
		for _, call := range refused {
			args := split(call)
			if _, reply, _ := w.run(family{}, "", args); !failed(reply) {
				t.Errorf("%s is accepted: %q", call, reply)
			}
			if effects := command.Lookup(args).Effects(nil, args); len(effects) > 0 {
				t.Errorf("%s has the effects %+v", call, effects)
			}
		}
	})
}

func TestASureWriteCannotFail(t *testing.T) {
	cases := []struct {
		head, repeated, tail string
		sure                 bool
	}{
		{"RPUSH a", "x", "", true},
		{"RPUSHX a", "x", "", false},
		{"SADD a", "x", "", true},
		{"HSET a", "f v", "", true},
		{"HSETEX a EX 60 FIELDS 7000", "f v", "", true},
		{"HSETEX a FNX FIELDS 7000", "f v", "", false},
		{"MSET", "a v", "", true},
		{"MSETNX", "a v", "", false},
		{"ZADD a", "1.5e3 m", " -inf n", true},
		{"ZADD a", "1 m", " 1e999 n", false},
		{"ZADD a", "1 m", " 1.2.3 n", false},
		{"ZADD a NX", "1 m", "", false},
		{"GEOADD a", "-180 85 m", "", true},
		{"GEOADD a", "1 1 m", " 1 86 n", false},
		{"XADD a MAXLEN ~ 9 *", "f v", "", true},
		{"XADD a 1-1", "f v", "", false},
		{"XADD a MINID x *", "f v", "", false},
		{"PFADD a", "x", "", false},
		{"SUNIONSTORE a", "b", "", false},
		{"BITFIELD a", "INCRBY i64 0 1", "", true},
		{"BITFIELD a", "INCRBY i64 0 1", " OVERFLOW NOSUCH", false},
		{"BITFIELD a", "INCRBY i64 0 1", " GET u8 99999999999", false},
	}
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		w := newWorld(t, server)
		for _, c := range cases {
			args := split(c.head + strings.Repeat(" "+c.repeated, command.ManyWords) + c.tail)
			if sure := command.Lookup(args).Effects(nil, args)[0].Sure; sure != c.sure {
				t.Errorf("%s %s ...%s: Sure is %t", c.head, c.repeated, c.tail, sure)
			}
			known := !null(strings.TrimPrefix(w.raw.Do("COMMAND", "INFO", string(args[0])), "*1\r\n"))
			if _, reply, _ := w.run(family{}, "", args); c.sure && known && failed(reply) {
				t.Errorf("%s %s ...%s: %s", c.head, c.repeated, c.tail, reply)
			}
		}
	})
}
