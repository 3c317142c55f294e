// Package command is the one table of what keybound knows about each Redis
// command: its keys, its type, and its effect on a key's TTL and size.
package command

// Spec is one row of the table.
type Spec struct {
	// Name is upper case. A subcommand is "XGROUP CREATE".
	Name string
	// ID indexes All.
	ID int
	// Arity is as COMMAND gives it: n is exactly n words, -n at least n.
	Arity int
	Flags Flags
	// Role is set where the conversation must follow what the command does.
	Role  Role
	Reply Reply
	// Spread is how a cluster serves the command when one node cannot.
	Spread Spread

	keys        keyFinder
	effects     parser
	blocks      func(args [][]byte) bool
	subcommands index
}

// Accepts reports whether a call of this many words, the name included, has the
// command's arity. Where servers differ, the table has the loosest.
func (s *Spec) Accepts(words int) bool {
	return words == s.Arity || s.Arity < 0 && words >= -s.Arity
}

// Effects appends what the call does to its keys. It appends nothing for a read,
// for a consumer's bookkeeping (XACK, XREADGROUP), and for a call that every
// server refuses. A write with an option that the table lacks keeps its effect.
func (s *Spec) Effects(dst []Effect, args [][]byte) []Effect {
	if s.effects == nil || !s.Accepts(len(args)) {
		return dst
	}
	return s.effects(dst, args)
}

// Keys appends the positions of the words that decide the call's cluster slot:
// its keys, read or written, and its shard channels.
func (s *Spec) Keys(dst []int32, args [][]byte) []int32 {
	if s.keys == nil || !s.Accepts(len(args)) {
		return dst
	}
	first, second := s.keys(args)
	return second.appendTo(first.appendTo(dst))
}

// OnlyKey is the position of the call's key if it has exactly one, else 0.
func (s *Spec) OnlyKey(args [][]byte) int32 {
	if s.keys == nil || !s.Accepts(len(args)) {
		return 0
	}
	first, second := s.keys(args)
	if first.Limit != first.First+1 || second != (Span{}) {
		return 0
	}
	return first.First
}

// Blocks reports whether the call may wait for another client, outside MULTI, or
// would otherwise upset a shared link: one form of SET is answered twice.
func (s *Spec) Blocks(args [][]byte) bool {
	return s.blocks != nil && s.Accepts(len(args)) && s.blocks(args)
}

// Flags are facts that hold for every call of a command.
type Flags uint16

// The flags of a command.
const (
	// Writes marks a command that may change data, scripts included.
	Writes Flags = 1 << iota
	// DenyOOM marks a command that Redis refuses at maxmemory.
	DenyOOM
	// Stateless marks a command that neither reads nor changes the state of its
	// connection, gets exactly one reply and is no administration: it may ride a
	// shared link unless the call Blocks.
	Stateless
	// NoAuth marks a command that Redis answers before authentication.
	NoAuth
	// NoScript marks a command that some supported server refuses inside a script.
	NoScript
	// EmptiesHash marks HDEL, which a DEL can stand in for when it takes the last fields.
	EmptiesHash
	// ClearsFieldTTLs marks a write whose hash fields are left without a TTL of their own.
	ClearsFieldTTLs
	// RunsScript marks a command that runs a script which may write.
	RunsScript
)

// Role names the commands that change how a conversation goes on.
type Role uint8

// The roles. Most commands are Plain.
const (
	Plain        Role = iota
	Auth              // AUTH
	Hello             // HELLO
	Select            // SELECT
	SwapDB            // SWAPDB
	Reset             // RESET
	Quit              // QUIT
	Multi             // MULTI
	Exec              // EXEC
	Discard           // DISCARD
	Watch             // WATCH
	Unwatch           // UNWATCH
	Subscribe         // SUBSCRIBE, PSUBSCRIBE, SSUBSCRIBE
	Unsubscribe       // UNSUBSCRIBE, PUNSUBSCRIBE, SUNSUBSCRIBE
	Monitor           // MONITOR
	Sync              // SYNC, PSYNC
	ReplConf          // REPLCONF
	Wait              // WAIT, WAITAOF
	ClientReply       // CLIENT REPLY
	SetName           // CLIENT SETNAME
	SetInfo           // CLIENT SETINFO
	Pause             // CLIENT PAUSE
	Unpause           // CLIENT UNPAUSE
	Pin               // changes how later commands on the connection act: CLIENT TRACKING, READONLY
	ChangeRights      // ACL SETUSER, ACL DELUSER, ACL LOAD
	Redirect          // would lead a client round the proxy: CLIENT MAINT_NOTIFICATIONS
	Topology          // tells the addresses or the layout of a cluster: CLUSTER SLOTS
)

// Reply says what a write's reply tells, and whether Lua hands it on unchanged.
type Reply uint8

// The kinds of reply.
const (
	// Exact passes through Lua unchanged.
	Exact Reply = iota
	// Length is exact, and is the list's elements or the string's bytes after the write.
	Length
	// Counter is the 64-bit integer that GET then reads; Lua rounds it past 2^53.
	Counter
	// FieldCounter is the 64-bit integer that HGET of the third word then reads.
	FieldCounter
	// Double is a double in RESP3 when it is a bulk string in RESP2.
	Double
	// Inexact cannot pass through Lua.
	Inexact
)

// Spread says how a command is served when its work lies on several nodes.
type Spread uint8

// The ways to spread a command.
const (
	// OneNode goes to its keys' slot, or to any node when it has no keys.
	OneNode    Spread = iota
	SplitArray        // MGET: by slot, elements put back in order
	SplitSum          // DEL, UNLINK, EXISTS, TOUCH: by slot, integers added
	SplitPairs        // MSET: by slot, only if the operator gave up its atomicity
	AllSame           // FLUSHDB, SCRIPT LOAD: every primary; an error, else the first reply
	AllSum            // DBSIZE
	AllConcat         // KEYS
	AllAnd            // SCRIPT EXISTS
	AllAny            // SCRIPT KILL, RANDOMKEY: a reply that is neither error nor null, else the first
	AllScan           // SCAN
)
