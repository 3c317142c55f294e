package session

import (
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
)

// roomOutcome is the answer to the room checks of the command that waited for them.
type roomOutcome struct{ full *repair.RoomCheck }

// checkRoom asks Redis whether the calls' keys have room. known is false until it has answered.
func (s *Session) checkRoom(calls []policy.Call, atOnce bool) (refusal policy.Refusal, known bool) {
	if s.room != nil {
		if full := s.room.full; full != nil {
			s.room = nil
			return policy.Refusal{Kind: full.Verdict.Room.Kind, Rule: full.Verdict.Rule}, true
		}
		return refusal, true
	}
	checks := repair.RoomChecks(calls, atOnce)
	if len(checks) == 0 || !s.idle() {
		return refusal, len(checks) == 0
	}
	outcome := &roomOutcome{}
	s.room = outcome
	for _, check := range checks {
		link, place := s.ownLinkFor(check.Key)
		sl := s.ask(func(reply resp.Reply) {
			if !reply.Failed() && repair.Did(reply.Elements()[0].Number()) == repair.NoRoom {
				outcome.full = check
			}
		})
		sl.at = place
		sl.send(link, s.hub.compiler.AppendRoomCheck(nil, check, s.login.DB))
	}
	return refusal, false
}
