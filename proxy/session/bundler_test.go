package session_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/resp"
	"github.com/keybound/keybound/proxy/session"
)

func TestWritesShareScriptsInEachClientsOrder(t *testing.T) {
	for _, c := range []struct{ name, first, second, scripts string }{
		{"pushes of two clients", "LPUSH queue:1;LPUSH queue:2", "LPUSH queue:3;LPUSH queue:4", "queue:1 queue:3;queue:2 queue:4"},
		{"never two pushes to one key", "LPUSH queue:1;LPUSH queue:2", "LPUSH queue:1;LPUSH queue:3", "queue:1;queue:2 queue:1;queue:3"},
		{"never before the client's last", "LPUSH queue:1;APPEND cache:1", "APPEND cache:2;LPUSH queue:2", "queue:1;cache:1 cache:2;queue:2"},
		{"one client's, if nobody can block on them", "APPEND cache:1;APPEND cache:1", "APPEND cache:1", "cache:1 cache:1 cache:1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			clients, shared := clientsOnASharedLink(t)
			for i, writes := range []string{c.first, c.second} {
				clients[i].Handler.Receive([]byte(strings.ReplaceAll(writes+";", ";", " v\r\n")))
			}
			shared.rig.hub.Finish()
			var scripts []string
			for _, eval := range resp.Decode(shared.got) {
				keys, _ := strconv.Atoi(string(eval.Words[2]))
				scripts = append(scripts, strings.Trim(fmt.Sprintf("%s", eval.Words[3:][:keys]), "[]"))
			}
			if got := strings.Join(scripts, ";"); got != c.scripts {
				t.Errorf("the scripts have the keys %s, want %s", got, c.scripts)
			}
		})
	}
}

// clientsOnASharedLink have earned a share, and are known to have every right.
func clientsOnASharedLink(t *testing.T) (clients [2]*end, shared *end) {
	r := newRig(t, session.Always)
	first, own := r.connect()
	shared = r.share(own, first)
	for _, write := range []string{"LPUSH queue:0 v\r\n", "APPEND cache:0 v\r\n"} {
		first.say(write)
		own.say(":63\r\n")
		shared.say(":1\r\n")
	}
	second, _ := r.connect()
	second.say("GET a\r\n")
	shared.say("$-1\r\n")
	shared.got = nil
	return [2]*end{first, second}, shared
}
