package session

import (
	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// follow sends a hidden command behind a write. The write's reply is held until
// it has answered, so a client that has the reply finds the repair made.
func (sl *slot) follow(commands []byte, then func(resp.Reply)) {
	root := sl.root()
	next := sl.s.hide(following, sl)
	next.at, next.then = root.at, sl.afterwards(then)
	next.send(root.link, commands)
}

// afterwards makes the write's events wait for the reply to a command that follows it.
func (sl *slot) afterwards(then func(resp.Reply)) func(resp.Reply) resp.Reply {
	w := &sl.write
	w.behind++
	return func(reply resp.Reply) resp.Reply {
		then(reply)
		if w.behind--; w.behind == 0 && w.stage == atEnd {
			sl.tell()
		}
		return nil
	}
}

// lookBehind asks for the TTLs of a script's keys along with the script. Most
// scripts set their own, and then need no second round trip.
func (sl *slot) lookBehind() {
	w := &sl.write
	// In a cluster, the script and the question may be redirected apart. For a
	// client that caches, the question would make Redis track the key.
	if sl.at.routed || sl.s.pinned {
		return
	}
	asked := 0
	for i := range w.notes {
		n := &w.notes[i]
		if n.Intent.AddTTL == 0 || n.Intent.TrimTo > 0 {
			continue
		}
		asked++
		sl.follow(resp.AppendCommand(nil, [][]byte{[]byte("PTTL"), w.key(n.key)}), func(reply resp.Reply) {
			if !reply.Failed() && reply.Number() != -1 {
				n.Intent.AddTTL, n.Suspect = 0, n.Suspect&^policy.MissingTTL
			}
			if asked--; asked == 0 {
				sl.repairBehind()
			}
		})
	}
}

// repairBehind sends the repairs of a write that has answered.
func (sl *slot) repairBehind() {
	w := &sl.write
	// The observer repairs what cannot be reached from here.
	if root := sl.root(); root.link.Dead() || (root.exec != nil && root.exec.db != w.db) {
		return
	}
	for i := range w.notes {
		n := &w.notes[i]
		if n.ReadsTTL() != 0 && n.Op != command.Persist {
			sl.restorePlainly(n)
		}
		if !w.applied(n) || n.Database != w.db {
			continue
		}
		for _, step := range sl.s.hub.compiler.Steps(w.spec, w.key(n.key), &n.Verdict, w.plan) {
			sl.follow(step.Command, func(reply resp.Reply) { n.did |= step.Did(reply) })
		}
	}
}

// liftPlainly takes off a TTL that keybound added, for a user who cannot run the script that would.
func (s *Session) liftPlainly(link *upstream.Link, at place, call *policy.Call) {
	sl := s.hide(passing, nil)
	sl.at = at
	sl.send(link, resp.Encode("PERSIST", string(call.Words[call.ReadsTTL()])))
}

// restorePlainly gives back what liftPlainly took, or adds what the command carried.
func (sl *slot) restorePlainly(n *note) {
	w := &sl.write
	for _, step := range repair.PlainSteps(w.key(w.source), &policy.Intent{AddTTL: max(w.lifted, n.Carry)}) {
		sl.follow(step.Command, func(reply resp.Reply) {
			if step.Did(reply) != 0 && w.lifted == 0 {
				n.did |= repair.Carried
			}
		})
	}
}
