package audit

import (
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/proxy/observe"
)

const (
	maxClients     = 1000
	maxClientBytes = 128
	sourceCache    = 2048
	// Past maxSources, a row still has room for sourcesPerRow.
	maxSources    = 50_000
	sourcesPerRow = 16
)

// source is one command of one client under one row. Findings, and shares of
// the checks, belong to sources.
type source struct {
	sourceID
	events uint64
	// findings lists at most one for each kind.
	findings *entry

	// waiting holds the source's suspects in the order of their grace.
	waiting queue
	pending int
	listed  bool
}

type sourceID struct {
	row     *row
	client  *client
	command string
	op      command.Op
}

// client stands for all connections that go by one name.
type client struct {
	id   uint32
	name string
}

// sources finds an event's source, mostly without hashing a string.
type sources struct {
	byID   map[sourceID]*source
	cache  [sourceCache]*source
	byName map[string]*client
	others *client

	connections    map[*observe.Client]*client
	forgotten      moment
	lastConnection *observe.Client
	lastClient     *client
}

func newSources() sources {
	return sources{
		byID:        map[sourceID]*source{},
		byName:      map[string]*client{},
		others:      &client{name: Others},
		connections: map[*observe.Client]*client{},
	}
}

func (m *matrix) sourceOf(r *row, e *observe.Event) *source {
	if e.Client != m.lastConnection {
		m.lastConnection, m.lastClient = e.Client, m.clientOf(e.Client)
	}
	id := sourceID{r, m.lastClient, e.Command, e.Op}
	if r.latest != nil && r.latest.sourceID == id {
		return r.latest
	}
	c, name := id.client, id.command
	mix := r.id<<20 ^ c.id<<12 ^ uint32(len(name))<<8 ^ uint32(name[0])<<3 ^ uint32(name[len(name)-1]) ^ uint32(e.Op)<<28
	slot := &m.cache[mix*0x9e3779b1>>16%sourceCache]
	if *slot == nil || (*slot).sourceID != id {
		*slot = m.source(id)
	}
	r.latest = *slot
	return *slot
}

func (m *matrix) source(id sourceID) *source {
	s := m.byID[id]
	switch {
	case s != nil:
		return s
	case len(m.byID) >= maxSources && len(id.row.sources) >= sourcesPerRow && id.client != m.others:
		m.folded++
		id.client = m.others
		return m.source(id)
	}
	s = &source{sourceID: id}
	m.byID[id] = s
	id.row.sources = append(id.row.sources, s)
	return s
}

func (m *matrix) clientOf(connection *observe.Client) *client {
	if c := m.connections[connection]; c != nil {
		return c
	}
	name := clientName(connection)
	c := m.byName[name]
	switch {
	case c != nil:
	case len(m.byName) >= maxClients:
		m.folded++
		c = m.others
	default:
		c = &client{id: uint32(len(m.byName) + 1), name: name}
		m.byName[name] = c
	}
	m.connections[connection] = c
	return c
}

// clientName prefers the library to the default user, which tells no two clients apart.
func clientName(c *observe.Client) string {
	name := Unnamed
	switch {
	case c.Name != "":
		name = c.Name
	case c.User != "" && (c.User != "default" || c.Library == ""):
		name = c.User
	case c.Library != "":
		name = c.Library
	}
	if len(name) > maxClientBytes {
		name = name[:maxClientBytes] + "..."
	}
	return render.Text(name)
}

// forgetConnections keeps closed connections from piling up: nobody says when one closes.
func (s *sources) forgetConnections(now moment) {
	if now-s.forgotten > 10*time.Second || len(s.connections) > 32<<10 {
		s.forgotten, s.connections = now, map[*observe.Client]*client{}
	}
}
