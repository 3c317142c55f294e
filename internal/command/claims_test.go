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
