package audit

import (
	"context"
	"errors"
	"time"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// The reasons in Snapshot.Unchecked.
const (
	script         = "script"
	unknownCommand = "unknown_command"
	queueFull      = "queue_full"
	tableFull      = "table_full"
	noRights       = "no_rights"
	redisDown      = "redis_down"
	flushed        = "flushed"
	shutdown       = "shutdown"
)

var (
	proxyReasons = [observe.Reasons]string{observe.Script: script, observe.UnknownCommand: unknownCommand, observe.QueueFull: queueFull}
	allReasons   = []string{script, unknownCommand, queueFull, tableFull, noRights, redisDown, flushed, shutdown}
)

const tripWithin = 10 * time.Second

// trip is the looks and repairs that go to Redis together. While it is away it
// touches nothing but itself.
type trip struct {
	looks   []look
	repairs []mend
	// asked spans the time in which Redis answered the looks.
	asked span
}

type look struct {
	suspect *suspect
	db      int
	request inspect.Request
	state   inspect.State
}

func (s *suspect) board() {
	s.leaveQueue()
	s.away, s.rewritten = true, false
}

func (t *trip) boardLook(s *suspect) {
	s.board()
	request := inspect.Request{Key: string(s.key)}
	switch {
	case s.kind == policy.OverCap:
		request.Want = inspect.Size
	case s.kind == policy.TTLTooLong && s.limit == 0:
		request.Want, request.Rule = inspect.OnValue, s.rule
	case s.kind == policy.MissingTTL && !s.repaired:
		request.Want = inspect.FieldTTLs
	}
	t.looks = append(t.looks, look{suspect: s, db: s.db, request: request})
}

func (t *trip) travel(ctx context.Context, upstream Upstream, clock func() moment) {
	ctx, cancel := context.WithTimeout(ctx, tripWithin)
	defer cancel()
	for db, repairs := range byDB(t.repairs, func(m *mend) int { return m.db }) {
		sendRepairs(ctx, upstream.Client(db), repairs)
	}
	t.asked.from = clock()
	for db, looks := range byDB(t.looks, func(l *look) int { return l.db }) {
		requests := make([]inspect.Request, len(looks))
		for i, look := range looks {
			requests[i] = look.request
		}
		// Each state carries its own error.
		states, _ := inspect.Keys(ctx, upstream.Client(db), requests)
		for i, look := range looks {
			look.state = states[i]
		}
	}
	t.asked.to = clock()
}

func byDB[T any](items []T, db func(*T) int) map[int][]*T {
	groups := map[int][]*T{}
	for i := range items {
		groups[db(&items[i])] = append(groups[db(&items[i])], &items[i])
	}
	return groups
}

// failed deals with a suspect that Redis could not be asked about.
func (a *Auditor) failed(s *suspect, err error, now moment) {
	a.book.trouble("cannot check keys in Redis: what they may break is counted as unchecked", err)
	reason := redisDown
	if refusal, ok := errors.AsType[*inspect.Refusal](err); ok {
		switch refusal.Code {
		case "NOAUTH", "NOPERM", "WRONGPASS":
			reason = noRights
		}
	}
	if s.owed && reason == redisDown && s.tries < maxTries && a.settling.Load() == 0 {
		s.tries, s.due = s.tries+1, now+retryAfter
		a.grace.wait(s)
		return
	}
	if s.owed {
		s.source.row.meter.failedRepairs++
	}
	a.skip(s.source.row, reason, s.count)
	a.grace.table.remove(s)
}

// skip counts what could not be checked.
func (a *Auditor) skip(r *row, reason string, n uint64) {
	r.unchecked += n
	if reason == tableFull {
		// This one can come with every event, and is spared the map.
		a.matrix.turnedAway += n
	} else {
		a.matrix.unchecked.add(reason, n)
	}
}
