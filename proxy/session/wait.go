package session

import (
	"bytes"
	"slices"
	"time"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/upstream"
)

// helloCommand changes nothing, and needs no right.
var helloCommand = resp.Encode("HELLO")

// poll is a WAIT on a link that other clients wrote on too, and may wait on. It
// must not block there, so it asks inside MULTI, which answers at once, each tick.
type poll struct {
	part *slot
	link *upstream.Link
	// brief is the command with a timeout of 1 ms; wanted, the counts that it waits for.
	brief  []byte
	wanted []int64
	// deadline is zero for none.
	deadline, next time.Duration
}

// wait sends WAIT or WAITAOF. Redis counts from the connection that wrote, so it
// goes on every link that carried the client's writes, and the least answer counts.
func (s *Session) wait(call *policy.Call, raw []byte) bool {
	if !s.idle() {
		return false
	}
	s.pinned = true
	for _, link := range slices.Clone(s.wrote) {
		if link.AnyCommandCounts {
			own := s.ownLink(link.Port.Addr).Link
			own.Post(helloCommand)
			s.noteWrite(own)
		}
	}
	s.forgetWrites(func(link *upstream.Link) bool { return link.Dead() || link.AnyCommandCounts })
	if len(s.wrote) == 0 || s.confined() || (s.cluster == nil && len(s.wrote) == 1 && s.wrote[0].Owner != nil) {
		return s.forward(call, raw, passing) != nil
	}
	s.busyAt = s.hub.now
	sl := s.oweGathered(least)
	s.setAwaiting(false)
	for _, link := range s.wrote {
		if link.Owner != nil {
			s.blocking = link
			sl.part().send(link, raw)
			continue
		}
		last := len(call.Words) - 1
		p := &poll{part: sl.part(), link: link}
		for _, word := range call.Words[1:last] {
			count, _ := resp.ParseInt(word)
			p.wanted = append(p.wanted, count)
		}
		millis, ok := resp.ParseInt(call.Words[last])
		if millis > 0 {
			p.deadline = s.hub.now + time.Duration(min(millis, 1<<40))*time.Millisecond
		}
		if p.brief = slices.Clone(raw); ok && millis >= 0 {
			p.brief = resp.AppendCommand(nil, append(slices.Clone(call.Words[:last]), []byte("1")))
		}
		if link.Retire() {
			// Only a WAIT that blocks makes Redis ask its replicas how far they are.
			s.hide(passing, p.part).send(link, p.brief)
		}
		s.poll(p)
	}
	return true
}

func (s *Session) poll(p *poll) {
	if p.link.Used = s.hub.now; p.link.Dead() {
		p.part.Lost(true)
		return
	}
	var answer resp.Reply
	wait, exec := s.hide(following, p.part), s.hide(following, p.part)
	wait.then = func(reply resp.Reply) resp.Reply {
		answer = bytes.Clone(reply)
		return nil
	}
	exec.then = func(reply resp.Reply) resp.Reply {
		if reply[0] == resp.Array {
			answer = reply.Elements()[0]
		} else if answer.Is(string(replyQueued)) {
			answer = reply
		}
		if answer.Failed() || p.met(answer) || s.eof || s.deaf || (p.deadline > 0 && s.hub.now >= p.deadline) {
			p.part.emit(answer)
			p.part.complete()
		} else {
			p.next, s.polls = s.hub.now+TickEvery/2, append(s.polls, p)
			s.wakeAtTick()
		}
		return nil
	}
	s.hide(passing, p.part).send(p.link, multiCommand)
	wait.send(p.link, p.brief)
	exec.send(p.link, execCommand)
}

func (p *poll) met(answer resp.Reply) bool {
	counts := []resp.Reply{answer}
	if answer[0] == resp.Array {
		counts = answer.Elements()
	}
	return slices.EqualFunc(counts, p.wanted, func(count resp.Reply, wanted int64) bool { return count.Number() >= wanted })
}

func (s *Session) pollAgain() {
	polls := s.polls
	s.polls = nil
	for _, p := range polls {
		switch {
		case s.finished:
		case s.hub.now >= p.next:
			s.poll(p)
		default:
			s.polls = append(s.polls, p)
			s.wakeAtTick()
		}
	}
}
