package session_test

import (
	"testing"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/session"
	"github.com/keybound/keybound/proxy/wire"
)

func newClusterRig(t *testing.T, sharing session.Sharing) *rig {
	return newRigBefore(t, sharing, &route.Map{Cluster: true, Primaries: []string{"redis"}, Owner: make([]uint16, route.Slots)})
}

func TestAShardSubscriptionIsNotFollowedPastAReset(t *testing.T) {
	const subscribed = "*3\r\n$10\r\nssubscribe\r\n$1\r\na\r\n:1\r\n"
	client, own := newClusterRig(t, session.Never).connect()
	client.say("SSUBSCRIBE a\r\n")
	own.say(subscribed)
	client.say("RESET\r\n")
	own.say("*3\r\n$12\r\nsunsubscribe\r\n$1\r\na\r\n:0\r\n+RESET\r\n")
	own.expect("SSUBSCRIBE a", "RESET")
	client.expectBytes(subscribed + "+RESET\r\n")
}

func TestASlowOrLostNodeHoldsUpNoEarlierReply(t *testing.T) {
	r := newClusterRig(t, session.Always)
	client, own := r.connect()
	shared := r.share(own, client)
	client.say("GET earn\r\n")
	shared.expect("GET earn")
	shared.say(":0\r\n")
	client.expectBytes(":0\r\n")
	client.say(redistest.Encode("GET", "a") + redistest.Encode("GET", "b") + redistest.Encode("GET", "c"))
	shared.expect("GET a", "GET b", "GET c")
	shared.say(":1\r\n$1\r\n")
	client.expectBytes("")
	r.hub.Skip(session.TickEvery)
	client.expectBytes(":1\r\n")
	shared.say("b\r\n")
	shared.hangUp()
	if client.expectBytes("$1\r\nb\r\n"); client.State() != wire.HalfClosed {
		t.Errorf("the client's state is %v", client.State())
	}
}
