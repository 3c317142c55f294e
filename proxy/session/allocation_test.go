// The race detector makes pools drop their buffers at random.
//go:build !race

package session_test

import (
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/session"
)

// exchanges are one client's round trips in steady state.
var exchanges = []struct{ name, command, reply string }{
	{"GET", "GET cache:1", "$3\r\nabc\r\n"},
	{"SET with its own expiry", "SET cache:1 abc EX 10", "+OK\r\n"},
	{"SET that gets a TTL", "SET cache:1 abc", "+OK\r\n"},
	{"LPUSH that is wrapped", "LPUSH queue:1 abc", ":4\r\n"},
}

func roundTrip(tb testing.TB, command, reply string) func() {
	const depth = 16
	client, own := newRig(tb, session.Never).connect()
	commands := []byte(strings.Repeat(redistest.Encode(strings.Fields(command)...), depth))
	replies := []byte(strings.Repeat(reply, depth))
	client.receive(commands)
	if strings.Contains(string(own.got), "acl_check_cmd") {
		own.say(":63\r\n")
	}
	own.receive(replies)
	return func() {
		client.got, own.got = client.got[:0], own.got[:0]
		client.receive(commands)
		own.receive(replies)
		if len(client.got) == 0 {
			tb.Fatal("no reply")
		}
	}
}

func TestACommandInSteadyStateAllocatesNothing(t *testing.T) {
	for _, exchange := range exchanges {
		if allocations := testing.AllocsPerRun(1000, roundTrip(t, exchange.command, exchange.reply)); allocations > 0 {
			t.Errorf("%s: %v allocations for a pipeline", exchange.name, allocations)
		}
	}
}

func BenchmarkPipelineOf16(b *testing.B) {
	for _, exchange := range exchanges {
		b.Run(exchange.name, func(b *testing.B) {
			for trip := roundTrip(b, exchange.command, exchange.reply); b.Loop(); {
				trip()
			}
		})
	}
}
