package session_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/session"
	"github.com/keybound/keybound/proxy/wire"
)

// rig is a hub with no sockets. The test plays both the clients and Redis.
type rig struct {
	tb    testing.TB
	hub   *session.Hub
	links []*end
	left  int
}

// end is the far end of a port. It takes all output at once, unless it is stuck.
type end struct {
	*wire.Port
	rig   *rig
	got   []byte
	stuck bool
}

func (e *end) Sync() {
	if n := e.Out.Len(); n > 0 && !e.stuck {
		e.got = append(e.got, e.Out.Bytes()...)
		e.Out.Discard(n)
		e.Handler.Sent()
	}
}

func (e *end) WriteNow([]byte) int { return 0 }

type oneRedis struct{ routes *route.Map }

func (r oneRedis) Map() *route.Map { return r.routes }
func (oneRedis) Refresh()          {}
func (oneRedis) Moved(int, string) {}

const rules = `
version: 1
mode: enforce
deny_commands: [KEYS]
rules:
  - {key: "cache:<id>", ttl: 1m}
  - {key: "queue:<id>", type: list, ttl: 1m, cap: 3, overflow: trim}
`

func newRig(tb testing.TB, sharing session.Sharing) *rig {
	return newRigBefore(tb, sharing, &route.Map{Primaries: []string{"redis"}})
}

func newRigBefore(tb testing.TB, sharing session.Sharing, routes *route.Map) *rig {
	r := &rig{tb: tb}
	p, err := policy.Parse("policy.yaml", []byte(rules))
	if err != nil {
		tb.Fatal(err)
	}
	common := &session.Common{
		Routes: oneRedis{routes}, Sharing: sharing,
		Left: func() { r.left++ }, Unreachable: func(string, error) {},
	}
	common.Policy.Store(p)
	r.hub = session.NewHub(common, func(port *wire.Port) wire.Socket {
		port.Connected = true
		r.links = append(r.links, &end{Port: port, rig: r})
		return r.links[len(r.links)-1]
	})
	return r
}

// connect returns a client that Redis has let in, and its own link.
func (r *rig) connect() (client, own *end) {
	client = &end{rig: r}
	client.Port = r.hub.Accept(client, "keybound", "client")
	client.say("PING\r\n")
	own = r.links[len(r.links)-1]
	own.expect("PING")
	own.say("+PONG\r\n")
	client.expectBytes("+PONG\r\n")
	return client, own
}

// say hands over bytes. The hub's clock stands still, since no turn begins.
func (e *end) say(bytes string) { e.receive([]byte(bytes)) }

func (e *end) receive(p []byte) {
	e.Handler.Receive(p)
	e.rig.hub.Finish()
}

func (e *end) hangUp() {
	e.Handler.Ended(io.EOF)
	e.rig.hub.Finish()
}

func (e *end) expect(commands ...string) {
	e.rig.tb.Helper()
	var want strings.Builder
	for _, command := range commands {
		want.WriteString(redistest.Encode(strings.Fields(command)...))
	}
	e.expectBytes(want.String())
}

func (e *end) expectBytes(want string) {
	e.rig.tb.Helper()
	if string(e.got) != want {
		e.rig.tb.Fatalf("got %q, want %q", e.got, want)
	}
	e.got = e.got[:0]
}

// share opens the shared link, which a client's first stateless command dials.
func (r *rig) share(own *end, client *end) *end {
	client.say("GET a\r\n")
	own.expect("GET a")
	own.say("$-1\r\n")
	client.expectBytes("$-1\r\n")
	shared := r.links[len(r.links)-1]
	shared.expect("HELLO 2")
	shared.say("*0\r\n")
	return shared
}

func TestARefusalKeepsItsPlaceAmongReplies(t *testing.T) {
	client, own := newRig(t, session.Never).connect()
	client.say("GET a\r\nKEYS *\r\nSET cache:1 v\r\n")
	own.expect("GET a", "SET cache:1 v PX 60000")
	client.expectBytes("")
	for _, b := range "$1\r\nx\r\n+OK\r\n" {
		own.say(string(b))
	}
	client.expectBytes("$1\r\nx\r\n-POLICY denied: KEYS is not allowed; stop sending it, or take it off deny_commands (rule deny_commands)\r\n+OK\r\n")
}

func TestAClientChangesLinksOnlyWhenItIsOwedNothing(t *testing.T) {
	r := newRig(t, session.Always)
	client, own := r.connect()
	shared := r.share(own, client)
	client.say("GET a\r\nCLIENT ID\r\nGET b\r\n")
	shared.expect("GET a")
	own.expect()
	shared.say(":1\r\n")
	own.expect("CLIENT ID", "GET b")
	own.say(":2\r\n:3\r\n")
	client.expectBytes(":1\r\n:2\r\n:3\r\n")
}

func TestAMalformedFrameEndsOneClientAfterItsReplies(t *testing.T) {
	r := newRig(t, session.Always)
	rude, own := r.connect()
	shared := r.share(own, rude)
	polite, _ := r.connect()
	rude.say("GET a\r\n*1\r\n$-2\r\nGET never\r\n")
	polite.say("GET b\r\n")
	shared.expect("GET a", "GET b")
	shared.say(":1\r\n:2\r\n")
	rude.expectBytes(":1\r\n-ERR Protocol error: invalid bulk length\r\n")
	polite.expectBytes(":2\r\n")
	if rude.State() != wire.HalfClosed || polite.State() != wire.Open || shared.State() != wire.Open {
		t.Errorf("states: %v, %v, %v", rude.State(), polite.State(), shared.State())
	}
}

func TestALostSharedLinkClosesOnlyThoseWhoWaitOnIt(t *testing.T) {
	r := newRig(t, session.Always)
	waiting, own := r.connect()
	shared := r.share(own, waiting)
	idle, idleOwn := r.connect()
	waiting.say("DEL a\r\nDEL b\r\n")
	shared.say(":1\r\n")
	shared.hangUp()
	waiting.expectBytes(":1\r\n")
	own.expect()
	idle.say("GET c\r\n")
	idleOwn.expect("GET c")
	if waiting.State() != wire.HalfClosed || idle.State() != wire.Open {
		t.Errorf("states: %v, %v", waiting.State(), idle.State())
	}
}

func TestWhatAClientSentBeforeItLeftIsCarriedOut(t *testing.T) {
	r := newRig(t, session.Never)
	client, own := r.connect()
	client.say("SELECT 1\r\nDEL a\r\n")
	client.Break()
	client.hangUp()
	own.expect("SELECT 1")
	own.say("+OK\r\n")
	own.expect("DEL a")
	own.say(":1\r\n")
	if r.left != 1 || own.State() != wire.Closed {
		t.Errorf("%d clients left; the link's state is %v", r.left, own.State())
	}
}

func TestAClientThatWritesAndLeavesAfterALongUptimeIsServed(t *testing.T) {
	r := newRig(t, session.Never)
	client, own := r.connect()
	r.hub.Skip(time.Hour)
	client.say("LPUSH queue:1 a\r\n")
	client.hangUp()
	own.got = nil
	own.say(":63\r\n")
	own.say(":1\r\n")
	client.expectBytes(":1\r\n")
}

func TestAClientThatHasLeftDoesNotWaitForASilentServerForEver(t *testing.T) {
	r := newRig(t, session.Never)
	client, _ := r.connect()
	client.say("GET a\r\n")
	client.hangUp()
	r.hub.Skip(time.Minute)
	if r.left != 1 {
		t.Error("the conversation goes on")
	}
}

func TestASharedLinkThatFallsSilentIsReplaced(t *testing.T) {
	r := newRig(t, session.Always)
	stuck, own := r.connect()
	shared := r.share(own, stuck)
	stuck.say("GET a\r\n")
	shared.expect("GET a")
	r.hub.Skip(time.Second / 4)
	r.hub.Skip(2 * time.Second)
	other, otherOwn := r.connect()
	if r.share(otherOwn, other) == shared || stuck.State() != wire.Open {
		t.Error("the link is still shared, or its client was closed")
	}
}

func TestAPushDoesNotOvertakeAReplyThatWaitsForItsRepair(t *testing.T) {
	const push = ">2\r\n$10\r\ninvalidate\r\n_\r\n"
	client, own := newRig(t, session.Never).connect()
	client.say("BLMOVE jobs cache:1 LEFT LEFT 0\r\n")
	own.say("$1\r\na\r\n" + push)
	own.expect("BLMOVE jobs cache:1 LEFT LEFT 0", "PEXPIRE cache:1 60000 NX")
	client.expectBytes("")
	own.say(":1\r\n")
	client.expectBytes("$1\r\na\r\n" + push)
}

func TestABlockedClientThatLeavesTakesNoElement(t *testing.T) {
	client, own := newRig(t, session.Never).connect()
	client.say("BLPOP a 0\r\n")
	client.hangUp()
	if own.State() != wire.HalfClosed {
		t.Errorf("the link's state is %v", own.State())
	}
}

func TestASlowReadersRepliesWaitInRedis(t *testing.T) {
	client, own := newRig(t, session.Never).connect()
	client.stuck = true
	client.say("GET big\r\n")
	own.say("$1000000\r\n" + strings.Repeat("v", 500_000))
	if !own.Paused() || client.Paused() {
		t.Fatalf("paused: the link %v, the client %v", own.Paused(), client.Paused())
	}
	client.stuck = false
	client.Sync()
	if own.Paused() {
		t.Error("the link stays paused once the client has read")
	}
}
