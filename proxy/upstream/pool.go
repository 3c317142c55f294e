package upstream

import (
	"slices"
	"time"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/wire"
)

const (
	// Redis may close a connection that has been idle for a second. Commands that
	// met the close would be lost, so no shared link is left idle that long.
	idleLimit = 500 * time.Millisecond
	// retryAfter spaces the dials of a link that fails.
	retryAfter = time.Second
	// silenceLimit is how long a shared link may owe a reply before it is taken to be stuck.
	silenceLimit = time.Second
)

var ping = resp.Encode("PING")

// A link is shared only by those who gave the same password: a user that was
// deleted and made anew is another user.
type poolKey struct {
	Login
	addr string
}

type pooled struct {
	link   *Link
	opened time.Duration
}

// Pool keeps one shared link for each login and server.
type Pool struct {
	board *wire.Board
	links map[poolKey]pooled
	// all also holds the retired links.
	all []*Link
}

// NewPool returns an empty pool.
func NewPool(board *wire.Board) *Pool {
	return &Pool{board: board, links: map[poolKey]pooled{}}
}

// Link returns the login's link to a server, or nil while none is ready. The
// caller must have proved the login on a connection of its own.
func (p *Pool) Link(addr string, login *Login, now time.Duration) *Link {
	key := poolKey{*login, addr}
	entry, found := p.links[key]
	if found && entry.link.Shareable() {
		return entry.link
	}
	if !found || entry.link.retired || (entry.link.Dead() && now-entry.opened >= retryAfter) {
		link := Open(p.board, addr, login.Greeting())
		link.Used, link.heardAt = now, now
		p.links[key], p.all = pooled{link, now}, append(p.all, link)
	}
	return nil
}

// Shareable reports whether a link from the pool takes more commands.
func (l *Link) Shareable() bool { return l.Ready() && !l.retired }

// Retire gives a shared link over to the WAITs of those who wrote on it. It reports whether that is news.
func (l *Link) Retire() bool {
	news := !l.retired
	l.retired = true
	return news
}

// Tend closes the idle links, but keeps alive those that a WAIT may need.
func (p *Pool) Tend(now time.Duration) {
	for _, link := range p.all {
		idle := link.queue.front() == nil
		if idle || link.heard {
			link.heard, link.heardAt = false, now
		}
		switch {
		case now-link.heardAt >= silenceLimit:
			// Its clients wait on, under their own timeouts. Nobody else is put behind them.
			if link.Retire(); !link.Ready() {
				link.Ended(nil)
			}
		case link.Dead() || now-link.Used < idleLimit:
		case link.Writers == 0 && idle:
			link.Retire()
			link.Ended(nil)
		case idle:
			link.Post(ping)
			link.Used = now
		}
	}
	p.all = slices.DeleteFunc(p.all, (*Link).Dead)
	for key, entry := range p.links {
		if entry.link.Dead() && now-entry.opened >= retryAfter {
			delete(p.links, key)
		}
	}
}

// Close closes the links to the servers that are gone.
func (p *Pool) Close(gone func(addr string) bool) {
	for _, link := range p.all {
		if gone(link.Port.Addr) {
			link.Retire()
			link.Ended(nil)
		}
	}
}
