package audit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
)

const (
	// checksPerSecond and checkBurst bound the load on Redis. Owed repairs are not held to them.
	checksPerSecond = 2000
	checkBurst      = maxSuspects
	tripSize        = 256
	// hotLooks is how often in a row Redis must confirm a key that never stops being
	// written, since each look may fall between a write and its follow-up.
	hotLooks = 12
	// An owed repair outlasts a restart or a failover of Redis.
	maxTries   = 60
	retryAfter = time.Second

	never = moment(math.MaxInt64)
	// restarted marks a sighting that a follow-up has overtaken.
	restarted = moment(-1)
)

// grace moves each suspect along: it waits in its source's queue, goes on a trip
// to Redis, is held until the events of that instant are in, and is concluded,
// by way of a second trip if it is to be repaired.
type grace struct {
	table table
	// listed has the sources that suspects wait in. They take turns.
	listed  []*source
	turn    int
	held    queue
	mending queue
	early   early

	budget   *rate.Limiter
	away     bool
	returned chan *trip
	// flushSent is when the last flush was told, and flushedAt the last write that it may have followed.
	flushSent, flushedAt moment
	// endsAt cuts every grace short, for Close.
	endsAt moment
}

func newGrace() grace {
	return grace{budget: rate.NewLimiter(checksPerSecond, checkBurst), returned: make(chan *trip, 1), flushSent: -never, flushedAt: -never, endsAt: never}
}

func (g *grace) wait(s *suspect) {
	s.source.waiting.pushBack(s)
	g.list(s.source)
}

func (g *grace) list(src *source) {
	if !src.listed {
		src.listed, g.listed = true, append(g.listed, src)
	}
}

// restart begins the suspect's grace again, for its last write alone.
func (a *Auditor) restart(s *suspect) {
	s.leaveQueue()
	s.first, s.due, s.count, s.looks, s.renewing = s.last, s.last+s.grace, 1, 0, false
	a.grace.wait(s)
}

// advance concludes the suspects that have been held long enough, and sends the next trip.
func (a *Auditor) advance(ctx context.Context) {
	now := a.clock()
	a.book.at = time.Now()
	for s := a.grace.held.head; s != nil && s.due <= now; s = a.grace.held.head {
		s.leaveQueue()
		a.weigh(s, now)
	}
	a.grace.table.shed()
	a.grace.early.age(now)
	a.dispatch(ctx)
}

// dispatch sends a trip, unless one is away. Sources take turns, a suspect each,
// so that a flood from one does not delay another's finding.
func (a *Auditor) dispatch(ctx context.Context) {
	g := &a.grace
	if g.away {
		return
	}
	now, t := a.clock(), new(trip)
	for g.mending.head != nil && len(t.repairs) < tripSize {
		a.boardRepair(t, g.mending.head)
	}
	tokens, spent := int(g.budget.Tokens()), 0
	if a.settling.Load() > 0 {
		tokens = tripSize
	} else if tokens < tripSize {
		// In a flood, a few full trips cost less than one for each tick.
		tokens = 0
	}
	g.listed = slices.DeleteFunc(g.listed, func(src *source) bool {
		src.listed = src.waiting.head != nil
		return !src.listed
	})
	for idle := 0; idle < len(g.listed) && len(t.looks) < tripSize; idle++ {
		g.turn = (g.turn + 1) % len(g.listed)
		s := g.listed[g.turn].waiting.head
		switch {
		case s == nil || min(s.due, g.endsAt) > now:
			continue
		case s.repaired && s.kind != policy.MissingTTL:
			// The repair's own reply has confirmed it.
			s.leaveQueue()
			a.hold(s, now, now)
		case s.owed:
			t.boardLook(s)
		case spent < tokens:
			spent++
			t.boardLook(s)
		default:
			continue
		}
		idle = -1
	}
	if a.settling.Load() == 0 {
		g.budget.AllowN(time.Now(), spent)
	}
	if len(t.looks)+len(t.repairs) > 0 {
		g.away = true
		go func() {
			t.travel(ctx, a.options.Upstream, a.clock)
			g.returned <- t
		}()
	}
}

// land takes in what a trip brought back.
func (a *Auditor) land(t *trip) {
	a.grace.away, a.book.at = false, time.Now()
	now := a.clock()
	for i := range t.looks {
		if look := &t.looks[i]; look.suspect.disembark() {
			a.landLook(look, t.asked, now)
		}
	}
	for i := range t.repairs {
		a.landRepair(&t.repairs[i])
	}
}

func (s *suspect) disembark() (stands bool) {
	s.away = false
	return !s.gone
}

func (a *Auditor) landLook(look *look, asked span, now moment) {
	s, state := look.suspect, &look.state
	r := s.source.row
	if state.Type != "string" {
		r.largestSize = max(r.largestSize, state.Size)
	}
	switch {
	case s.seen.first == restarted:
		s.seen.first = 0
		a.restart(s)
	case state.Err != nil:
		a.failed(s, state.Err, now)
	case state.Type == "" && !s.rewritten && a.vanished(s):
	case s.repaired && (state.Type == "" || state.TTL > 0):
		// Whether this is the TTL that keybound added is known once the events are in.
		s.seen.deadline = span{-never, asked.to}
		if ttl := min(state.TTL, never/2); ttl > 0 {
			s.seen.deadline = span{asked.from + ttl, asked.to + ttl}
		}
		a.hold(s, asked.from, now)
	case !s.repaired && s.confirmedBy(state.Stored):
		if state.Type != "string" {
			s.seen.size = max(s.seen.size, state.Size)
		}
		s.seen.ttl, s.seen.limit = state.TTL, cmp.Or(s.limit, state.Limit)
		s.holds = command.ParseType(state.Type)
		a.hold(s, asked.from, now)
	case s.slides && state.TTL > 0:
		s.renewing = true
		a.grace.mending.pushBack(s)
	case s.rewritten:
		a.restart(s)
	default:
		a.grace.table.remove(s)
	}
}

func (s *suspect) confirmedBy(key policy.Stored) bool {
	if s.rule == nil {
		return key.Immortal()
	}
	key.Slack = s.source.row.slack
	switch {
	case s.kind != policy.TTLTooLong:
		return s.rule.Judge(&key).Has(s.kind)
	case s.limit == 0:
		return key.Limit > 0 && key.TTL > key.Limit
	default:
		// A TTL past max_ttl alone was judged when it was set.
		return key.Type == "string" && (key.TTL == 0 || key.TTL > s.limit)
	}
}

func (a *Auditor) hold(s *suspect, asked, now moment) {
	if s.looks == 0 {
		s.seen.first = asked
	}
	s.looks, s.seen.last, s.due = min(s.looks, hotLooks)+1, asked, now+lag
	a.grace.held.pushBack(s)
}

// weigh decides on a suspect that Redis has confirmed, now that the events up to then are in.
func (a *Auditor) weigh(s *suspect, now moment) {
	if s.repaired && s.kind == policy.MissingTTL && !s.added.overlaps(s.seen.deadline) {
		// The application set its own TTL, or deleted the key, behind keybound's back.
		if s.last > s.seen.last {
			a.restart(s)
		} else {
			a.grace.table.remove(s)
		}
		return
	}
	// What Redis showed stands if the last write had had its grace by then. Else it
	// must show it all through another grace; a source known to be at fault gets two looks.
	known := s.source.has(s.finding()) != nil && s.rule != nil
	quiet := s.seen.last >= s.last+s.grace
	steady := s.seen.last >= s.seen.first+s.grace && (known || s.looks >= hotLooks)
	switch {
	case quiet || steady || s.kind == policy.WrongType || now >= a.grace.endsAt:
		a.conclude(s)
	case known:
		s.due = min(s.last, s.seen.first) + s.grace
		a.grace.wait(s)
	default:
		s.source.waiting.pushFront(s)
		a.grace.list(s.source)
	}
}

// finding is the kind under which the suspect is reported.
func (s *suspect) finding() policy.Kinds {
	if s.rule == nil {
		return policy.Unmatched
	}
	return s.kind
}

func (a *Auditor) conclude(s *suspect) {
	switch {
	case s.repaired && moment(a.lost.Load()) >= s.first-lag:
		// The follow-up may have been among the events that were lost.
		a.skip(s.source.row, queueFull, s.count)
	case s.repaired:
		a.confirm(s, Repaired)
	case s.mends:
		a.grace.mending.pushBack(s)
		return
	default:
		a.confirm(s, Reported)
	}
	a.grace.table.remove(s)
}

// abandon gives up the chosen suspects, as unchecked.
func (a *Auditor) abandon(chosen func(*suspect) bool) {
	for s := range a.grace.table.all() {
		if chosen(s) {
			a.skip(s.source.row, shutdown, s.count)
			if s.owed {
				s.source.row.meter.failedRepairs++
			}
			a.grace.table.remove(s)
		}
	}
}
