package session_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/session"
)

func TestLargeCommandsReachRedisWholeWhereverTheyAreCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var commands []string
		for range 12 {
			value := strings.Repeat("v", []int{1, 250, 40_000, 70_000}[random.IntN(4)]+random.IntN(20))
			commands = append(commands, []string{
				redistest.Encode("SET", "cache:1", value, "EX", "10"),
				redistest.Encode("ECHO", value),
				redistest.Encode("RPUSH", "other", value, value, value),
				redistest.Encode("SELECT", "0"),
			}[random.IntN(4)])
		}
		client, own := newRig(t, session.Never).connect()
		pipeline := strings.Join(commands, "")
		for rest := pipeline; rest != ""; {
			piece := min(len(rest), []int{1, 32 << 10, 100_000}[random.IntN(3)]+random.IntN(300))
			client.say(rest[:piece])
			rest = rest[piece:]
		}
		// Each SELECT holds back what follows it until it is answered.
		for range commands {
			own.say("+OK\r\n")
		}
		if string(own.got) != pipeline {
			t.Fatalf("Redis got %d bytes, which are not the %d that were sent", len(own.got), len(pipeline))
		}
	}
}

func TestALongTrainOfCommandsTakesTheClientsOwnLink(t *testing.T) {
	r := newRig(t, session.Always)
	client, own := r.connect()
	shared := r.share(own, client)
	large := redistest.Encode("ECHO", strings.Repeat("v", 40_000))
	client.say(large)
	shared.expectBytes(large)
	shared.say(":1\r\n")
	client.say(large + large)
	own.expectBytes(large + large)
	shared.expect()
}

func TestAPipelinePastTheClientsShareGoesAtOnceOnItsOwnLink(t *testing.T) {
	r := newRig(t, session.WhenBusy)
	for range 40 {
		busy, _ := r.connect()
		busy.say("CLIENT ID\r\n")
	}
	client, own := r.connect()
	shared := r.share(own, client)
	get := redistest.Encode("GET", "a")
	client.say(get + get)
	shared.expectBytes(get + get)
	shared.say(":1\r\n:1\r\n")
	client.say(strings.Repeat(get, 10))
	own.expectBytes(strings.Repeat(get, 10))
	shared.expect()
}

func TestAClientIsLetInByAReadThatSucceedsAndByNoOther(t *testing.T) {
	r := newRig(t, session.Never)
	client := &end{rig: r}
	client.Port = r.hub.Accept(client, "keybound", "client")
	get, noAuth := redistest.Encode("GET", "a"), "-NOAUTH Authentication required.\r\n"
	client.say(get + get + redistest.Encode(strings.Fields("MGET 1 2 3 4 5 6 7 8 9 10")...))
	own := r.links[0]
	own.expectBytes(get + get)
	own.say(noAuth + noAuth)
	own.expect("PING")
	own.say(noAuth)
	client.expectBytes(noAuth + noAuth + "-ERR Protocol error: unauthenticated multibulk length\r\n")

	client = &end{rig: r}
	client.Port = r.hub.Accept(client, "keybound", "client")
	client.say(get + get)
	r.links[1].say("-WRONGTYPE no\r\n$-1\r\n")
	client.say("SET cache:1 v\r\n")
	r.links[1].expect("GET a", "GET a", "SET cache:1 v PX 60000")
}

func TestALargeCommandDoesNotQueueForACongestedSharedLink(t *testing.T) {
	r := newRig(t, session.Always)
	first, own := r.connect()
	shared := r.share(own, first)
	var clients, links []*end
	for i := range 5 {
		client, own := r.connect()
		// The last is new to the shared link.
		if i < 4 {
			client.say("GET a\r\n")
			shared.say("$-1\r\n")
		}
		clients, links = append(clients, client), append(links, own)
	}
	shared.stuck = true
	large := redistest.Encode("ECHO", strings.Repeat("v", 100_000))
	for i, client := range clients {
		if client.say(large); (string(links[i].got) == large) != (i >= 3) {
			t.Errorf("client %d sent %d bytes on its own link, with %d waiting for the shared one", i+1, len(links[i].got), shared.Pending())
		}
	}
}

func TestAGuardedWriteIsAnsweredOnceItsAddedTTLIsKnown(t *testing.T) {
	client, own := newRig(t, session.Never).connect()
	client.say(redistest.Encode("HSET", "cache:1", "f", strings.Repeat("v", 10_000)))
	own.say(":63\r\n")
	own.say("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:7\r\n")
	client.expectBytes("")
	own.say(":1\r\n")
	client.expectBytes(":7\r\n")
}
