package repair

import (
	"bytes"
	"slices"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// Redis checks its memory limit, and serves others, only between scripts.
const (
	bundleWrites = 32
	bundleBytes  = 16 << 10
)

// These make a write's script the body of a loop. Each reply takes the place of its key.
const (
	luaLoopHead = "local redis,type,unpack=redis,type,unpack local function f(KEYS,ARGV)"
	luaLoopTail = " end local K,A,k,a=KEYS,ARGV,{},{}local n=#A/#K " +
		"for i=1,#K do k[1]=K[i]for j=1,n do a[j]=A[i*n-n+j]end K[i]=f(k,a)end return K"
)

// Bundle is neighbouring writes that have the same script. One EVAL runs it for each
// in turn, which halves what they cost Redis. The zero Bundle is empty.
type Bundle struct {
	text       []byte
	keys, args []byte
	// writes counts the keys, each of which has arity arguments.
	writes, arity int
}

// MayBundle reports whether the write may share its script. If it is Awaited, it may not with all.
func MayBundle(call *policy.Call, plan Plan, at *Situation) bool {
	if plan.Way != Wrapped || len(call.Verdicts) != 1 {
		return false
	}
	v := &call.Verdicts[0]
	known := v.Type == command.String || v.Type == command.Hash || v.Type == command.Set || Awaited(v)
	// Once a script has written, Redis lets it go past maxmemory; and one key that
	// the user has no right to would fail them all.
	small := call.Spec.Flags&command.DenyOOM != 0 && v.MinLength == 0 && !heavy(call)
	return known && small && at.Rights&OnAnyKey != 0 && call.Spec.OnlyKey(call.Words) != 0
}

// Awaited reports whether a client may be blocked on the key. Redis serves it only
// after a script, so two writes to one key would be trimmed before it had the first.
// Writes to other keys can show it no order that their writers could have counted
// on, as long as no two are one client's.
func Awaited(v *policy.Verdict) bool {
	return v.Type == command.List || v.Type == command.ZSet || v.Type == command.Stream
}

// Join adds a write that MayBundle to the bundle, unless that is full or has another script.
func (c *Compiler) Join(b *Bundle, call *policy.Call, plan Plan, at *Situation) (joined bool) {
	if b.writes >= bundleWrites || len(b.keys)+len(b.args) > bundleBytes {
		return false
	}
	from := c.wrap(call, plan, at)
	arity := c.lua.count + plan.words(call) - from
	if b.writes == 0 {
		b.text, b.arity = append(b.text[:0], c.lua.text...), arity
	} else if arity != b.arity || !bytes.Equal(c.lua.text, b.text) {
		return false
	}
	b.writes++
	b.keys = redcon.AppendBulk(b.keys, call.Words[c.keys[0]])
	b.args = plan.appendWords(append(b.args, c.lua.args...), call, from)
	return true
}

// AppendEval appends the bundle's EVAL, and empties it. For one write the reply is
// AppendWrapped's; for more, an array of those.
func (b *Bundle) AppendEval(dst []byte) []byte {
	if b.writes > 1 {
		b.text = append(slices.Insert(b.text, 0, []byte(luaLoopHead)...), luaLoopTail...)
	}
	dst = append(append(appendEvalHead(dst, b.text, b.writes, b.writes*b.arity), b.keys...), b.args...)
	b.keys, b.args, b.writes = b.keys[:0], b.args[:0], 0
	return dst
}

// BrokeOff reports whether a script's error is Lua's own, so that some of its writes may have applied.
func BrokeOff(reply resp.Reply) bool { return bytes.Contains(reply, []byte("user_script")) }
