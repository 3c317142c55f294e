package repair

import (
	"slices"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// Rights is what a user may do towards the repair of one command.
type Rights uint8

// The rights. luaRights spells these numbers out.
const (
	// mayScript: run a script that holds the write and a PEXPIRE.
	mayScript   Rights = 1
	mayTransact Rights = 2
	mayGet      Rights = 4
	mayGetField Rights = 8
	// OnAnyKey says that the rights do not depend on the key.
	OnAnyKey Rights = 16
	mayType  Rights = 32

	AllRights = mayScript | mayTransact | mayGet | mayGetField | mayType
)

// The embedded Redis of the demo has no ACL, and so no acl_check_cmd.
const luaRights = "local a,k,any=redis.acl_check_cmd,KEYS[1],'\\1keybound\\2' if not a then return 63 end " +
	"local function may(n,...)local ok,yes=pcall(a,...)return ok and yes and n or 0 end " +
	"return may(1,unpack(ARGV))*may(1,'PEXPIRE',k,'1')+may(1,'MULTI')*may(2,'EXEC')+may(4,'GET',k)+may(8,'HGET',k,'f')" +
	"+may(32,'TYPE',k)+may(16,'EVAL','','1',any)*may(1,'PEXPIRE',any,'1')"

// The probe shows Redis only as much of a command as its ACL looks at.
const (
	probeWords    = 33
	probeWordSize = 4 << 10
)

// AppendProbe appends an EVAL that finds the user's rights for the call.
func (c *Compiler) AppendProbe(dst []byte, call *policy.Call) []byte {
	c.keys = call.Spec.Keys(c.keys[:0], call.Words)
	c.lua.reset()
	c.lua.code(luaRights)
	for _, word := range call.Words[:min(len(call.Words), probeWords)] {
		c.lua.word(word[:min(len(word), probeWordSize)])
	}
	return c.lua.appendEval(dst, call.Words, slices.DeleteFunc(c.keys, func(key int32) bool { return key >= probeWords && key != c.keys[0] }), 0)
}

// ReadProbe reads the reply to a probe. lasting is false if the server could not
// say for now; the write will then meet the same error, however it is sent.
func ReadProbe(reply resp.Reply) (rights Rights, lasting bool) {
	if !reply.Failed() {
		return Rights(reply.Number()), true
	}
	if Forbidden(reply) || reply.Is("-ERR") {
		return 0, true
	}
	return AllRights, false
}

// Forbidden reports whether a wrapped write failed, before anything ran, for
// want of a right that the plain write may not need or would be told of in other words.
func Forbidden(reply resp.Reply) bool {
	return reply.Is("-NOPERM") || reply.Is("-ERR The user executing the script") || reply.Is("-ERR ACL failure in script")
}

// Suffice reports whether a script can wrap the command.
func (r Rights) Suffice(spec *command.Spec) bool {
	needs := mayScript
	switch spec.Reply {
	case command.Counter:
		needs |= mayGet
	case command.FieldCounter:
		needs |= mayGetField
	}
	return r&needs == needs
}
