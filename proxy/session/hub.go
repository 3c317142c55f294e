// Package session is each client's conversation with Redis, as a state machine
// without I/O. A command goes frame, decide, compile, forward; its reply goes
// match, restore, send; and what happened leaves sideways to the observer.
package session

import (
	"sync/atomic"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/repair"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/upstream"
	"github.com/keybound/keybound/proxy/wire"
)

// Routes says which server holds what.
type Routes interface {
	Map() *route.Map
	Refresh()
	Moved(slot int, addr string)
}

// Common is what all the hubs of a proxy have in common.
type Common struct {
	Policy   atomic.Pointer[policy.Policy]
	Routes   Routes
	Observer observe.Observer
	Sharing  Sharing
	// SplitMSET lets an MSET span the slots of a cluster, at the cost of its atomicity.
	SplitMSET bool
	// Left is called when a client's connection has closed.
	Left func()
	// Unreachable is called when a server could not be dialled.
	Unreachable func(addr string, err error)

	added addedTTLs
	// pausedUntil is the end of the last CLIENT PAUSE, by the hubs' clock.
	pausedUntil atomic.Int64
	// aclChanges counts the ACL changes that have passed through.
	aclChanges atomic.Uint64
}

// started is the zero of the hubs' clock, which never jumps.
var started = time.Now()

// TickEvery is the longest that a driver may leave between two turns.
const TickEvery = observe.FlushEvery / 2

// Hub is the sessions of one loop, and the links that they share. A driver
// calls Begin, hands events to the ports' handlers, and calls Finish or Coalesce.
type Hub struct {
	*Common
	board    wire.Board
	pool     *upstream.Pool
	sessions map[*Session]struct{}
	// woken holds the sessions that have something to go on with.
	woken []*Session
	// timed holds those that wait for time to pass.
	timed []*Session

	// now, policy and routes hold for one turn.
	now    time.Duration
	policy *policy.Policy
	routes *route.Map

	// coalesced counts the commands taken since coalescedAt, which the servers have yet to get.
	coalesced   int
	coalescedAt time.Duration

	tickedAt time.Duration
	crowd    crowd
	rights   rightsCache
	batch    *observe.Batch
	// counted says that the batch holds something.
	counted bool
	// toldSince is when the earliest of the batch's writes was sent, or zero.
	toldSince time.Duration
	samples   uint

	// The rest is memory that is reused from command to command.
	run      run
	compiler repair.Compiler
	// compiled is one command, and transaction those from a MULTI to its EXEC.
	compiled, transaction []byte
	bundler               bundler
	keys                  []int32
	// hands holds, for each node, the number of its hand in the deal being made.
	hands []uint8
	free  *slot
	spare int
}

// NewHub returns a hub whose links are dialled by the given function.
func NewHub(common *Common, dial func(*wire.Port) wire.Socket) *Hub {
	h := &Hub{Common: common, sessions: map[*Session]struct{}{}}
	h.board.Dial = dial
	h.pool = upstream.NewPool(&h.board)
	h.newBatch()
	h.routes = h.Routes.Map()
	h.Begin()
	return h
}

// Begin starts a turn.
func (h *Hub) Begin() {
	h.now, h.policy = time.Since(started), h.Policy.Load()
	if h.coalesced == 0 {
		h.coalescedAt = h.now
	}
	if routes := h.Routes.Map(); routes != h.routes {
		old := h.routes
		switch h.routes = routes; {
		case routes.Cluster:
			h.leaveFailed(old)
		case primary(old) != primary(routes):
			// No write may reach a demoted primary, and a client's state cannot move.
			h.CloseAll()
		}
	}
}

// Finish ends a turn, and writes what it produced.
func (h *Hub) Finish() {
	h.flush(true)
	h.coalesced = 0
}

func (h *Hub) flush(servers bool) {
	if h.now-h.tickedAt >= TickEvery {
		h.tick()
	}
	for again := true; again || len(h.woken) > 0; {
		for i := 0; i < len(h.woken); i++ {
			s := h.woken[i]
			s.woken = false
			s.resume()
		}
		clear(h.woken)
		h.woken = h.woken[:0]
		if servers {
			h.bundler.Seal()
		}
		again = h.board.Flush(servers)
	}
}

// tick does what depends on time.
func (h *Hub) tick() {
	h.tickedAt = h.now
	h.crowd.tick()
	h.pool.Tend(h.now)
	h.added.expire(h.now)
	for _, s := range h.timed {
		s.timed = false
		s.port.Write(nil)
		s.wake()
	}
	clear(h.timed)
	h.timed = h.timed[:0]
	h.handOver()
	h.run.shrink()
	// A large command's memory stays while more follow it.
	if cap(h.compiled)+cap(h.transaction) > bulkBytes && len(h.compiled)+len(h.transaction) < trainBytes {
		h.compiled, h.transaction, h.compiler = nil, nil, repair.Compiler{}
	}
	h.compiled, h.transaction = h.compiled[:0], h.transaction[:0]
}

// Drain lets each client's commands in flight finish, and then closes it.
func (h *Hub) Drain() {
	for s := range h.sessions {
		s.draining = true
		s.wake()
	}
}

// CloseAll closes every client and link at once.
func (h *Hub) CloseAll() {
	for s := range h.sessions {
		s.abort()
	}
	h.pool.Close(func(string) bool { return true })
	h.handOver()
}

func (h *Hub) time() time.Time { return started.Add(h.now) }

// wallTime is the time to judge absolute expiries by; unlike time, it follows the system's clock.
func (h *Hub) wallTime() time.Time {
	if h.run.wallAt != h.now {
		h.run.wall, h.run.wallAt = time.Now(), h.now
	}
	return h.run.wall
}

func (h *Hub) newBatch() {
	h.batch = observe.NewBatch()
	if commands := len(command.All()); len(h.batch.Commands) < commands {
		h.batch.Commands = make([]uint64, commands)
	}
}

func (h *Hub) count(spec *command.Spec) {
	if h.counted = true; spec != nil {
		h.batch.Commands[spec.ID]++
	} else {
		h.batch.Unchecked[observe.UnknownCommand]++
	}
}

// tell starts an event, which must be filled in before the next is started.
func (h *Hub) tell(key []byte) *observe.Event {
	if h.batch.Full() {
		h.handOver()
	}
	h.counted = true
	return h.batch.Next(key)
}

// handOver gives the batch to the observer. The proxy never waits for it.
func (h *Hub) handOver() {
	if !h.counted {
		return
	}
	if h.batch.At = h.time(); h.toldSince != 0 {
		h.batch.Since, h.toldSince = started.Add(h.toldSince), 0
	}
	if h.Observer != nil && h.Observer.Observe(h.batch) {
		h.counted = false
		h.newBatch()
	} else {
		h.batch.Drop()
	}
}

// primary is the one server of a map that is no cluster's, or "" while there is none.
func primary(routes *route.Map) string {
	if len(routes.Primaries) == 0 {
		return ""
	}
	return routes.Primaries[0]
}
