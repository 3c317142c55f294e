package policy

import (
	"hash/maphash"
	"slices"

	"github.com/keybound/keybound/internal/command"
)

// followUp is what the later commands of a unit do to one key.
type followUp struct {
	// settled: the key gets a TTL. overridden: whatever TTL it had.
	settled, overridden bool
	deleted, shrunk     bool
	persisted           bool
	// trimmed is the type of key that a later trim keeps within the cap.
	trimmed command.Type
	// pruner is the last trim of a transaction that may leave more than the cap.
	pruner *Verdict
	// reader is the last command that depends on the key's TTL.
	reader *Verdict
}

var keySeed = maphash.MakeSeed()

// KeyHash identifies a key within this process, where keeping the key would cost too much.
func KeyHash(db int, key []byte) uint64 {
	return maphash.Bytes(keySeed, key) + uint64(db)*0x9e3779b97f4a7c15
}

func (v *Verdict) followsUp() bool {
	return v.Op != command.Script && (v.Op != command.Write || v.TTL == command.Inherits || v.Keep.Trims)
}

// creditFollowUps drops the repairs and refusals that the application's own
// later commands make needless. It walks the unit backwards, once.
func (p *Policy) creditFollowUps(u *Unit) {
	if u.later == nil || len(u.later) > 1024 {
		u.later = map[uint64]followUp{}
	}
	clear(u.later)
	for i := range slices.Backward(u.Calls) {
		call := &u.Calls[i]
		if call.Spec != nil && call.Spec.Role == command.SwapDB {
			// What follows may meet other keys of the same names.
			clear(u.later)
		}
		for j := range call.Verdicts {
			if v := &call.Verdicts[j]; v.Rule != nil && v.Suspect != 0 {
				u.later[KeyHash(v.Database, call.Words[v.Key])].credit(v, u.Transaction)
			}
		}
		p.refuse(call)
		if call.Refusal.Kind == 0 {
			for j := range call.Verdicts {
				u.note(call, &call.Verdicts[j])
			}
		}
	}
	if u.Transaction {
		for i := range u.Calls {
			u.creditEarlier(&u.Calls[i])
		}
	}
}

func (u *Unit) note(call *Call, v *Verdict) {
	if word := v.ReadsTTL(); word != 0 && u.Transaction {
		hash := KeyHash(call.DB, call.Words[word])
		if f := u.later[hash]; f.reader == nil {
			f.reader, f.persisted = v, v.Op == command.Persist
			u.later[hash] = f
		}
	}
	if v.Rule == nil || v.Op == command.Script {
		return
	}
	hash := KeyHash(v.Database, call.Words[v.Key])
	f := u.later[hash]
	f.deleted = f.deleted || (v.Op == command.Delete && !v.Doubtful)
	f.shrunk = f.shrunk || v.Op == command.Shrink || v.Op == command.Trim
	if v.SettlesTTL() {
		f.settled, f.overridden = true, f.overridden || v.Expiry.If == 0
	}
	if v.Rule.bounds(v.Keep) {
		f.trimmed = v.Type
	} else if v.Op == command.Trim && u.Transaction && f.pruner == nil {
		f.pruner = v
	}
	u.later[hash] = f
}

func (f followUp) credit(v *Verdict, transaction bool) {
	switch {
	case f.settled || f.persisted:
		v.Intent.AddTTL = 0
	case f.reader != nil && v.Op == command.Write:
		f.reader.Carry = max(f.reader.Carry, v.Intent.AddTTL)
		v.Intent.AddTTL = 0
	}
	if f.overridden {
		v.Intent.RenewTTL = 0
	}
	switch {
	case f.trimmed == v.Intent.Type:
		v.Intent.TrimTo = 0
	case f.pruner != nil && f.pruner.Type == v.Intent.Type && v.Intent.TrimTo > 0:
		// The application's trim comes first, and keybound's takes only what that leaves.
		f.pruner.Intent = Intent{TrimTo: v.Intent.TrimTo, Newest: v.Intent.Newest, Type: v.Intent.Type}
		v.Intent.TrimTo = 0
	}
	// A refusal looks no further than its transaction.
	if !transaction {
		return
	}
	if f.settled || f.deleted {
		v.Refusable &^= MissingTTL
	}
	if f.deleted || f.shrunk {
		v.waiveRoom()
	}
}

// creditEarlier spares a write from the check for room if its transaction makes
// some first. How much shows only when it runs, so an overflow is then reported.
func (u *Unit) creditEarlier(call *Call) {
	for j := range call.Verdicts {
		v := &call.Verdicts[j]
		if v.Room.Kind != OverCap || (v.Members.Len() == 0 && v.Room.Adds > v.Room.Limit) {
			continue
		}
		if f := u.later[KeyHash(v.Database, call.Words[v.Key])]; f.deleted || f.shrunk {
			v.waiveRoom()
		}
	}
}

func (v *Verdict) waiveRoom() {
	if v.Room.Kind == OverCap {
		v.Room = Room{}
		v.Refusable &^= OverCap
	}
}
