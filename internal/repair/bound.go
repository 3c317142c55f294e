package repair

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// Did is the set of things that a script did to a key.
type Did int64

// What a script can have done. The scripts spell these numbers out.
const (
	AddedTTL   Did = 1
	LimitedTTL Did = 2
	Trimmed    Did = 4
	// NoRoom means that the write was not run.
	NoRoom Did = 8
	// Carried means that the TTL which the command carried was added.
	Carried Did = 16
	// Untrimmed means that the trim which the write's length calls for has failed.
	Untrimmed Did = 32
	// Unexpired means that the attempt to add a TTL has failed.
	Unexpired Did = 64
)

// Kinds is the kinds of finding that were repaired.
func (d Did) Kinds() (kinds policy.Kinds) {
	if d&AddedTTL != 0 {
		kinds |= policy.MissingTTL
	}
	if d&LimitedTTL != 0 {
		kinds |= policy.TTLTooLong
	}
	if d&Trimmed != 0 {
		kinds |= policy.OverCap
	}
	return kinds
}

// FieldsExpire defines the Lua function expiring(k): whether k is a hash whose
// fields all have a TTL of their own. Past 1,000 fields it judges by a sample,
// so that a script's time stays bounded. c must be redis.pcall.
const FieldsExpire = "local function expiring(k) " +
	"if(redis.REDIS_VERSION_NUM or 0)<0x70200 or c('PTTL',k)~=-1 or c('TYPE',k).ok~='hash'then return false end " +
	"local f=c('HRANDFIELD',k,1000)local t=c('HPTTL',k,'FIELDS',#f,unpack(f))" +
	"for _,v in ipairs(t)do if v==-1 then return false end end return t[1]~=nil end "

const (
	luaAdd   = "local e=c('PEXPIRE',k,?,'NX')if e~=0 then d=d+(e==1 and 1 or 64)end "
	luaRenew = "c('PEXPIRE',k,?,'GT')"
	luaLimit = "if c('PEXPIRE',k,?,'LT')==1 then d=d+2 end "
)

// expire appends the code that gives k the TTL that the intent asks for. mayExpire
// says that k may be a hash whose fields all have TTLs.
func (l *lua) expire(intent *policy.Intent, mayExpire bool) {
	add, renew := intent.AddTTL.Milliseconds(), intent.RenewTTL.Milliseconds()
	fields := add > 0 && mayExpire
	if fields {
		l.code(FieldsExpire + "if not expiring(k)then ")
	}
	switch {
	case add > 0 && renew > 0:
		// Most writes meet a TTL to renew, and then one call is enough.
		l.code("if "+luaRenew+"~=1 then "+luaAdd+"end ", renew, add)
	case add > 0:
		l.code(luaAdd, add)
	case renew > 0:
		l.code(luaRenew, renew)
	}
	if fields {
		l.code("end ")
	}
	if intent.LimitTTL > 0 {
		l.code(luaLimit, intent.LimitTTL.Milliseconds())
	}
}

func mayBeHash(holds command.Type) bool { return holds == command.Hash || holds == command.AnyType }

// trim appends the code that drops k's oldest elements. told says that r is the list's length.
func (l *lua) trim(intent *policy.Intent, told bool) {
	if intent.TrimTo == 0 {
		return
	}
	_, first, last := trimCommand(intent)
	switch {
	case intent.Type == command.Stream:
		l.code("if(tonumber(c('XTRIM',k,'MAXLEN',?))or 0)>0 then d=d+4 end ", last)
	case intent.Type == command.ZSet:
		l.code("if(tonumber(c('ZREMRANGEBYRANK',k,'0',?))or 0)>0 then d=d+4 end ", last)
	case told:
		// A full list is the usual case, so it gets the cheap reply, with no Did bits.
		l.code("if r>?+0 and c('LTRIM',k,?,?).err then d=d+32 end ", intent.TrimTo, first, last)
	default:
		l.code("if(tonumber(c('LLEN',k))or 0)>?+0 and c('LTRIM',k,?,?).ok then d=d+4 end ", intent.TrimTo, first, last)
	}
}

// trimCommand is the command that trims, and its bounds. XTRIM takes only the last.
func trimCommand(intent *policy.Intent) (name string, first, last int64) {
	switch {
	case intent.Type == command.Stream:
		return "XTRIM", 0, intent.TrimTo
	case intent.Type == command.ZSet:
		return "ZREMRANGEBYRANK", 0, -intent.TrimTo - 1
	case intent.Newest == command.Head:
		return "LTRIM", 0, intent.TrimTo - 1
	}
	return "LTRIM", -intent.TrimTo, -1
}

// guard appends a whole script that repairs KEYS[1], if it has the intent's type.
// bareField says that the write has left a hash field without a TTL.
func (l *lua) guard(intent *policy.Intent, bareField bool) {
	l.code("local c,k,d=redis.pcall,KEYS[1],0 ")
	if intent.Type != command.AnyType {
		l.word([]byte(intent.Type.String()))
		l.code(l.refer("local t=c('TYPE',k)if t.ok~=? then return t.err and 64 or 0 end "))
	}
	l.expire(intent, mayBeHash(intent.Type) && !bareField)
	l.trim(intent, false)
	l.code("return d")
}

// Script is the parts of an EVAL.
type Script struct {
	Source     string
	Keys, Args []string
}

// Guard returns a script that looks at the key and repairs it in one atomic
// step. It answers the Did bits.
func Guard(key []byte, intent policy.Intent) Script {
	words := resp.Decode(new(Compiler).appendGuard(nil, key, &intent, false))[0].Words
	script := Script{Source: string(words[1]), Keys: []string{string(key)}}
	for _, arg := range words[4:] {
		script.Args = append(script.Args, string(arg))
	}
	return script
}

func (c *Compiler) appendGuard(dst, key []byte, intent *policy.Intent, bareField bool) []byte {
	c.lua.reset()
	c.lua.guard(intent, bareField)
	return c.lua.appendEval(dst, [][]byte{key}, []int32{0}, 0)
}
