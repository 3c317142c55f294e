package session

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/route"
)

const (
	// quickTries are made at once; the rest a tick apart, for about a minute.
	quickTries = 3
	maxTries   = 2400
	tryAgain   = "-TRYAGAIN Multiple keys request during rehashing"
)

// detour is a command's way round a redirect. A node that redirects has run
// nothing, so sending the command again cannot double a write.
type detour struct {
	// pending says that the reply being read is a redirect.
	pending bool
	// addr is where to go, or empty for the slot's owner.
	addr      string
	tries     int
	notBefore time.Duration
}

func isRedirect(reply resp.Reply) bool {
	return reply.Is("-MOVED ") || reply.Is("-ASK ") || reply.Is(tryAgain)
}

// redirected reports whether the reply is a redirect that the slot will follow.
func (sl *slot) redirected(reply resp.Reply) bool {
	if !isRedirect(reply) || sl.detour.tries >= maxTries {
		return false
	}
	h := sl.s.hub
	addr, asking := "", false
	if !reply.Is(tryAgain) {
		fields := strings.Fields(string(reply.Text()))
		if len(fields) != 3 {
			return false
		}
		slot, err := strconv.Atoi(fields[1])
		if err != nil || slot < 0 || slot >= len(h.routes.Owner) || (sl.at.slot != noSlot && slot != sl.at.slot) {
			return false
		}
		// A script can forge a redirect, so keybound dials only the cluster's own nodes.
		switch addr, asking = route.Redirect(sl.link.Port.Addr, fields[2]), fields[0] == "ASK"; {
		case addr == sl.link.Port.Addr:
			return false
		case !h.routes.Knows(addr):
			h.Routes.Refresh()
			addr, asking = "", false
		case !asking:
			h.Routes.Moved(slot, addr)
		}
	}
	sl.detour.pending, sl.detour.addr, sl.at.asking = true, addr, asking
	return true
}

// tryElsewhere moves a command that never left, and that any node can serve, to the next node.
func (sl *slot) tryElsewhere() bool {
	s := sl.s
	primaries := s.hub.routes.Primaries
	if sl.at.slot != noSlot || sl.link.Refusal() != nil || sl.detour.tries >= len(primaries) {
		return false
	}
	if s.cluster.home == sl.link.Port.Addr {
		s.cluster.home = primaries[(slices.Index(primaries, s.cluster.home)+1)%len(primaries)]
	}
	sl.detour.addr = ""
	s.takeDetour(sl)
	return true
}

// takeDetour lines a slot up to be sent again, behind those that were turned away before it.
func (s *Session) takeDetour(sl *slot) {
	c := s.cluster
	if sl.detour.tries == 0 {
		c.detours = append(c.detours, sl)
	} else {
		c.detouring = false
	}
	sl.detour.pending = false
	if sl.detour.tries++; sl.detour.tries > quickTries {
		sl.detour.notBefore = s.hub.now + TickEvery/2
	}
	s.wake()
}

// retry sends the first slot in the line.
func (s *Session) retry() {
	c := s.cluster
	if len(c.detours) == 0 || c.detouring {
		return
	}
	sl := c.detours[0]
	if s.hub.now < sl.detour.notBefore {
		s.wakeAtTick()
		return
	}
	addr := sl.detour.addr
	if addr == "" {
		// No new command is sent while any detours, so the map may change.
		s.adoptRoutes()
		addr = s.ownerOf(sl.at.slot)
	}
	link := s.ownLink(addr).Link
	if s.blocking == sl.link {
		s.blocking = link
	}
	if sl.at.writes {
		s.noteWrite(link)
	}
	// Nothing new may overtake what was in flight before the detour.
	c.detouring, s.barrier = true, !s.idle()
	sl.send(link, sl.request.Bytes())
}

func (s *Session) endDetour() {
	c := s.cluster
	c.detours, c.detouring = c.detours[1:], false
	s.wake()
}
