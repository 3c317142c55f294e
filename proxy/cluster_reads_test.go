package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
	"github.com/keybound/keybound/proxy/session"
)

func TestAPipelineOfReadsKeepsItsOrderAcrossNodesAndRedirects(t *testing.T) {
	for _, sharing := range []session.Sharing{session.Never, session.Always} {
		setup := proxytest.Setup{Sharing: sharing}
		t.Run(setup.String(), func(t *testing.T) { readAcrossNodes(t, setup) })
	}
}

func readAcrossNodes(t *testing.T, setup proxytest.Setup) {
	t.Parallel()
	cluster, plain := redistest.StartCluster(t, 0), redistest.Start(t).Raw()
	proxied := proxytest.Start(t, cluster.URL(), proxytest.Options{Setup: setup}).Raw()
	// {b}, {c} and {a} lie on the first, second and third node.
	reads := strings.Repeat("GET {a}:1;GET {b}:1;GET {b}:none;STRLEN {c}:1;GET {c}:list;LRANGE {c}:list 0 -1;GET {b}:2;HGETALL {a}:none;", 4)
	round := 0
	compare := func(what, script string) {
		t.Helper()
		// Shared links take a few rounds to dial, and a client has to earn its share of them.
		for range 20 {
			round++
			commands := strings.Split(fmt.Sprintf("%sSET {b}:2 %d;GET {b}:2;GET {a}:1", script, round), ";")
			var pipeline strings.Builder
			for _, command := range commands {
				pipeline.WriteString(redistest.Encode(strings.Fields(command)...))
			}
			plain.Write(pipeline.String())
			proxied.Write(pipeline.String())
			for _, command := range commands {
				if got, want := proxied.Read(), plain.Read(); got != want {
					t.Fatalf("%s, %.40s: got %.80q, want %.80q", what, command, got, want)
				}
			}
		}
	}
	compare("writing", "SET {a}:1 a;SET {b}:1 b;SET {c}:1 c;RPUSH {c}:list x;SET {a}:big "+strings.Repeat("v", 100_000)+";")
	compare("at rest", reads)

	slot, from, to := route.Slot([]byte("b")), cluster.Primaries[0], cluster.Primaries[1]
	cluster.BeginMove(slot, from, to)
	from.Do("migrate", "127.0.0.1", to.Port(), "{b}:2", 0, 5000)
	compare("during a move", reads)
	cluster.FinishMove(slot, from, to)
	compare("after a move", reads)
	compare("with replies that come in pieces", reads+strings.Repeat("GET {a}:big;GET {b}:1;", 4))
}
