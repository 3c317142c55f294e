package command_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/redistest"
)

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
