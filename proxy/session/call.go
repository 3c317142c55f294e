package session

import (
	"bytes"
	"slices"
	"strings"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

// role is the call's role. A call that Redis will refuse for its arity has none.
func role(call *policy.Call) command.Role {
	if call.Spec == nil || call.Spec.Role == command.Plain || !call.Spec.Accepts(len(call.Words)) || hidesNUL(call) {
		return command.Plain
	}
	return call.Spec.Role
}

// objection is keybound's own error for a call whose replies nobody could count on.
func objection(call *policy.Call) string {
	switch {
	case hidesNUL(call):
		return "ERR unknown command: its name holds a NUL"
	case call.Spec == setSpec && blocks(call):
		// Redis 8 answers a SET with GET and a malformed digest twice.
		return "ERR must be exactly 16 hexadecimal characters"
	}
	return ""
}

var setSpec = command.Named("SET")

// hidesNUL reports whether a command's name goes on after a NUL. Redis may or
// may not take that for the command.
func hidesNUL(call *policy.Call) bool {
	names := call.Words[:1]
	if call.Spec != nil && strings.Contains(call.Spec.Name, " ") {
		names = call.Words[:2]
	}
	return slices.ContainsFunc(names, func(name []byte) bool { return bytes.IndexByte(name, 0) >= 0 })
}

func blocks(call *policy.Call) bool {
	return call.Spec == nil || call.Spec.Blocks(call.Words)
}

func stateless(call *policy.Call) bool {
	return !blocks(call) && call.Spec.Flags&command.Stateless != 0
}

// mayRideShared reports whether the call itself is fit for a shared link, whatever its client's state.
func mayRideShared(call *policy.Call, raw []byte) bool {
	return stateless(call) && len(raw) <= bulkBytes
}

// needsLogin reports whether Redis answers the call only for a client that it has let in.
func needsLogin(call *policy.Call) bool {
	return call.Spec == nil || call.Spec.Flags&command.NoAuth == 0
}
