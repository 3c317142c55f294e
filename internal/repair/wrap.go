package repair

import (
	"slices"
	"strconv"
	"strings"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// Compiler writes scripts. It reuses its memory, and is not for concurrent use.
type Compiler struct {
	lua  lua
	keys []int32
}

// AppendWrapped appends the EVAL that runs the write and its repair.
//
// The script answers as the write did if there is nothing to add and that reply
// is no array. Else it answers an array: the Did bits of the call's last verdict
// (of each, for a write to several keys), then the write's reply, which is left
// out after NoRoom.
func (c *Compiler) AppendWrapped(dst []byte, call *policy.Call, plan Plan, at *Situation) []byte {
	from := c.wrap(call, plan, at)
	return plan.appendWords(c.lua.appendEval(dst, call.Words, c.keys, plan.words(call)-from), call, from)
}

// wrap writes the script, and returns the first of the write's words that it takes as arguments.
func (c *Compiler) wrap(call *policy.Call, plan Plan, at *Situation) (from int) {
	c.keys = call.Spec.Keys(c.keys[:0], call.Words)
	alone := len(call.Verdicts) == 1 && len(c.keys) == 1
	if alone && c.lua.wraps.is(call, plan, at) {
		return c.lua.wraps.from
	}
	c.lua.reset()
	c.lua.shebang(call.Spec, at)
	if len(call.Verdicts) > 1 && call.Verdicts[0].Op == command.Write {
		c.lua.wrapMany(call)
		return 0
	}
	if from = c.wrapOne(call, plan, at); alone {
		c.lua.wraps = wrapped{call.Spec, len(call.Words), call.Verdicts[0], plan, at.InTransaction, at.Added, from}
	}
	return from
}

// wrapped is all that the script for a write to one key depends on. A pipeline's next write is often the same.
type wrapped struct {
	spec    *command.Spec
	words   int
	verdict policy.Verdict
	plan    Plan
	queued  bool
	added   Window
	from    int
}

func (w *wrapped) is(call *policy.Call, plan Plan, at *Situation) bool {
	return w.spec == call.Spec && w.words == len(call.Words) && w.plan == plan && w.queued == at.InTransaction &&
		w.added == at.Added && w.verdict == call.Verdicts[0]
}

// shebang makes Redis admit the script as it would admit the write. Without one
// it judges the script's first write when that runs, which comes to the same
// unless the script is queued.
func (l *lua) shebang(spec *command.Spec, at *Situation) {
	switch {
	case !at.InTransaction:
	case spec.Flags&command.DenyOOM != 0:
		l.code("#!lua\n")
	default:
		l.code("#!lua flags=allow-oom\n")
	}
}

const luaFailed = "if type(r)=='table'and r.err then return r end "

// luaTests open the block that runs only if the write applied.
var luaTests = [...]string{
	command.NotNull:  "if r then ",
	command.Null:     "if not r then ",
	command.Positive: "if r>0 then ",
	command.Untold:   "",
}

func (c *Compiler) wrapOne(call *policy.Call, plan Plan, at *Situation) (from int) {
	l, v := &c.lua, &call.Verdicts[len(call.Verdicts)-1]
	l.code("local c,d,k=redis.pcall,0,")
	c.key(v.Key)
	if v.Room.Kind != 0 {
		l.room(v, len(call.Words), len(c.keys) > 1)
	}
	if v.DeleteIfEmptied {
		l.deleteIfEmptied(v.Members, len(call.Words))
	}
	added := at.Added != Window{}
	if added || v.Carry != 0 {
		l.code("local s,t,ours=")
		c.key(v.ReadsTTL())
		l.hide(v, at.Added)
	}
	l.code("local r=c(")
	if v.Key == 1 {
		from = 2
		l.text = append(append(append(l.text, '\''), call.Spec.Name...), "',k,"...)
	}
	// The write's words follow the other arguments, whose number is known only at the end.
	l.code("unpack(ARGV,")
	blank := len(l.text)
	l.code("))")
	if (added || v.Carry != 0) && v.Op != command.Persist {
		l.restore(v)
	}
	if v.Carry != 0 {
		// The earlier write has got its TTL, whatever became of this command.
		l.code(strings.Replace(luaFailed, "return r", "return{d,r}", 1))
	} else {
		l.code(luaFailed)
	}
	intent := plan.Remaining(v)
	l.repair(call, v, &intent, added && v.TTL == command.Inherits)
	l.readBack(call)
	l.code("if d==0 and type(r)~='table'then return r end return{d,r}")
	l.insert(blank, l.count+1)
	return from
}

// key appends the entry of KEYS that is the given word of the call.
func (c *Compiler) key(word int32) {
	c.lua.text = strconv.AppendInt(append(c.lua.text, "KEYS["...), int64(slices.Index(c.keys, word)+1), 10)
	c.lua.code("]")
}

// hide keeps a TTL that keybound added to the key s from the command. It changes
// the key only if the command will, so that nobody's WATCH fails for nothing.
func (l *lua) hide(v *policy.Verdict, added Window) {
	if added == (Window{}) {
		return
	}
	l.code("t=tonumber(c('PTTL',s))or ?+0 ours=t>=?+0 and t<=?+0 ",
		min(added.Left, added.High).Milliseconds(), max(added.Low.Milliseconds(), 0), added.High.Milliseconds())
	switch {
	case v.TTL == command.Inherits:
		// The destination sheds it afterwards.
	case v.Op == command.Expire && !v.Fields && !v.Doubtful && v.Expiry.If&(command.XX|command.GT) != 0:
		l.code("if ours then return{0,0}end ")
	default:
		l.code("if ours then c('PERSIST',s)end ")
	}
}

// restore gives the TTL back, unless the command has bounded or moved the key.
func (l *lua) restore(v *policy.Verdict) {
	if v.Fields {
		l.code(FieldsExpire + "if not expiring(s)then ")
	}
	l.code("if ours then c('PEXPIRE',s,t,'NX')")
	if v.Carry != 0 {
		l.code("elseif c('PEXPIRE',s,?,'NX')==1 then d=16 ", v.Carry.Milliseconds())
	}
	l.code("end ")
	if v.Fields {
		l.code("end ")
	}
}

func (l *lua) repair(call *policy.Call, v *policy.Verdict, intent *policy.Intent, sheds bool) {
	if intent.Empty() && !v.LimitByValue && !sheds {
		return
	}
	l.code(luaTests[v.Applied])
	if v.DB != 0 {
		// A SELECT holds for the script alone.
		l.code("if c('SELECT',?).ok then ", int64(v.Database))
	}
	if sheds {
		l.code("if ours then c('PERSIST',k)end ")
	}
	l.fixed = v.Rule == nil || v.Rule.Jitter == 0
	l.expire(intent, mayBeHash(v.Type) && call.Spec.Flags&command.ClearsFieldTTLs == 0)
	l.fixed = true
	l.trim(intent, TellsLength(call.Spec, v))
	l.fixed = false
	if v.LimitByValue {
		l.code("local v=c('TYPE',k).ok=='string'and c('GET',k)if type(v)=='string'then ")
		for _, on := range v.Rule.OnValue {
			l.word(on.Contains)
			l.code(l.refer("if v:find(?,1,true)and c('PEXPIRE',k,?,'LT')==1 then d=bit.bor(d,2)end "), on.TTL.Milliseconds())
		}
		l.code("end ")
	}
	if v.DB != 0 {
		l.code("end ")
	}
	if luaTests[v.Applied] != "" {
		l.code("end ")
	}
}

// TellsLength reports whether the write answers its list's length, which shows whether there was anything to trim.
func TellsLength(spec *command.Spec, v *policy.Verdict) bool {
	return spec.Reply == command.Length && v.Type == command.List
}

// readBack answers a counter that Lua would round as the string that Redis holds.
func (l *lua) readBack(call *policy.Call) {
	switch call.Spec.Reply {
	case command.Counter:
		l.code("if r*r>=2^106 then r=c('GET',k)end ")
	case command.FieldCounter:
		l.code("if r*r>=2^106 then r=c('HGET',k,ARGV[#ARGV-1])end ")
	}
}

var luaEachKey = "if ARGV[j-2]~='0'then " + strings.Replace(luaAdd, "?", "ARGV[j-2]", 1) + "end " +
	"if ARGV[j-1]~='0'then " + strings.Replace(luaRenew, "?", "ARGV[j-1]", 1) + "end " +
	"if ARGV[j]~='0'then " + strings.Replace(luaLimit, "?", "ARGV[j]", 1) + "end "

// wrapMany wraps MSET and its kin, with three arguments for each key.
func (l *lua) wrapMany(call *policy.Call) {
	for i := range call.Verdicts {
		intent := &call.Verdicts[i].Intent
		l.number(intent.AddTTL.Milliseconds())
		l.number(intent.RenewTTL.Milliseconds())
		l.number(intent.LimitTTL.Milliseconds())
	}
	test := luaTests[call.Verdicts[0].Applied]
	if test == "" {
		test = "do "
	}
	l.code("local c,o=redis.pcall,{}local r=c(unpack(ARGV,3*#KEYS+1))" + luaFailed + "for i,k in ipairs(KEYS)do local d,j=0,3*i ")
	l.code(test)
	l.code(luaEachKey)
	l.code("end o[i]=d end o[#o+1]=r return o")
}

// NumberType is the type that a write's reply has lost, if it came through Lua
// as a string that stands for a number; else 0.
func NumberType(spec *command.Spec, head resp.Reply, resp3 bool) byte {
	if head[0] != resp.Bulk || head.IsNull() {
		return 0
	}
	switch {
	case spec.Reply == command.Counter, spec.Reply == command.FieldCounter:
		return resp.Integer
	case spec.Reply == command.Double && resp3:
		return resp.Double
	}
	return 0
}
