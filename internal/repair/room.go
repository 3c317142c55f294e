package repair

import (
	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

var memberCommands = map[command.Type]string{command.Hash: "HEXISTS", command.Set: "SISMEMBER", command.ZSet: "ZSCORE"}

// members appends code that counts the distinct members among the last words of
// ARGV as all, and those that k has as has.
func (l *lua) members(holds command.Type, span command.Span, words int) {
	l.code("local seen,all,has={},0,0 for i=#ARGV-?,#ARGV-?,?+0 do local m=ARGV[i]if not seen[m]then seen[m]=1 all=all+1 local x=c('",
		int64(words-1)-int64(span.First), int64(words)-int64(span.Limit), int64(span.Step))
	l.code(memberCommands[holds])
	l.code("',k,m)if x==1 or type(x)=='string'then has=has+1 end end end ")
}

// room appends code that ends the script if the write would take k past its
// limit. A key of another type is left for the write to fail on. moves says that
// the element comes from KEYS[1], which may have none.
func (l *lua) room(v *policy.Verdict, words int, moves bool) {
	size := v.Type.SizeCommand()
	if v.Room.Kind == policy.ValueTooBig {
		size = "STRLEN"
	}
	l.code("local n=tonumber(c('")
	l.code(size)
	l.code("',k))if n and n+?>?+0 ", v.Room.Adds, v.Room.Limit)
	if moves {
		l.code("and c('EXISTS',KEYS[1])==1 ")
	} else if v.Type == command.List && v.Applied == command.Positive {
		// LPUSHX and its kin make no list.
		l.code("and n>0 ")
	}
	if v.Members == (command.Span{}) {
		l.code("then return{8}end ")
		return
	}
	l.code("then ")
	l.members(v.Type, v.Members, words)
	l.code("if all>has and n+all-has>?+0 then return{8}end end ", v.Room.Limit)
}

// deleteIfEmptied appends code that deletes k, and ends the script with HDEL's
// count, if the fields are its last.
func (l *lua) deleteIfEmptied(fields command.Span, words int) {
	l.code("local n=tonumber(c('HLEN',k))or 0 if n>0 and n<=?+0 then ", int64(fields.Limit-fields.First))
	l.members(command.Hash, fields, words)
	l.code("if has==n and c('DEL',k)==1 then return{0,n}end end ")
}

// RoomCheck asks ahead whether a key has room for writes that cannot ask for
// themselves, because they must apply together or not at all.
type RoomCheck struct {
	Key     []byte
	Verdict policy.Verdict

	// source is the key that the only write moves its element from, if it does.
	source  []byte
	members [][]byte
}

// RoomChecks returns one check for each key that the calls may overfill. atOnce
// says that none of them blocks, so that a move from an empty key adds nothing.
func RoomChecks(calls []policy.Call, atOnce bool) (checks []*RoomCheck) {
	var byKey map[uint64]*RoomCheck
	for _, call := range calls {
		for _, v := range call.Verdicts {
			if v.Room.Kind == 0 {
				continue
			}
			if byKey == nil {
				byKey = map[uint64]*RoomCheck{}
			}
			key := call.Words[v.Key]
			hash := policy.KeyHash(v.Database, key)
			check := byKey[hash]
			if check == nil {
				check = &RoomCheck{Key: key, Verdict: v}
				byKey[hash], checks = check, append(checks, check)
				if first := &call.Verdicts[0]; atOnce && first.Op == command.Shrink {
					check.source = call.Words[first.Key]
				}
			} else {
				check.source, check.Verdict.Applied = nil, command.Always
				check.Verdict.Room.Adds += v.Room.Adds
			}
			for i := v.Members.First; i < v.Members.Limit; i += v.Members.Step {
				check.members = append(check.members, call.Words[i])
			}
		}
	}
	return checks
}

// AppendRoomCheck appends an EVAL, to run in db, that answers an array holding NoRoom or 0.
func (c *Compiler) AppendRoomCheck(dst []byte, check *RoomCheck, db int) []byte {
	v := check.Verdict
	if len(check.members) > 0 {
		v.Members = command.Span{Limit: int32(len(check.members)), Step: 1}
	}
	c.lua.reset()
	c.lua.code("local c,k=redis.pcall,KEYS[#KEYS]")
	if v.Database != db {
		c.lua.code("if c('SELECT',?).err then return{0}end ", int64(v.Database))
	}
	c.lua.room(&v, len(check.members), check.source != nil)
	c.lua.code("return{0}")
	keys := []int32{0, 1}
	if check.source == nil {
		keys = keys[1:]
	}
	dst = c.lua.appendEval(dst, [][]byte{check.source, check.Key}, keys, len(check.members))
	for _, member := range check.members {
		dst = redcon.AppendBulk(dst, member)
	}
	return dst
}
