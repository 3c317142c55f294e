package integration

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

// connectionID is the one part of HELLO's reply that differs between connections.
var connectionID = regexp.MustCompile(`id\r\n:\d+`)

// Each conversation is written at once, and has to get Redis's bytes up to the close.
func TestUnusualConversationsGetRedisBytes(t *testing.T) {
	for _, test := range []struct {
		name, sent string
		halfClose  bool
	}{
		{name: "HELLO switches the protocol in mid-pipeline",
			sent: "HSET app:h a 1\r\nHGETALL app:h\r\nHELLO 3\r\nHGETALL app:h\r\nSET app:h v NX\r\nHELLO 2\r\nSET app:h v NX\r\nHELLO 4\r\nQUIT\r\n"},
		{name: "a client keeps its name and library",
			sent: "CLIENT SETINFO LIB-NAME x\r\nCLIENT SETNAME till\r\nINCR app:n\r\nCLIENT GETNAME\r\nQUIT\r\n"},
		{name: "empty keys, values and lines pass",
			sent: redistest.Encode("SET", "app:e", "") + redistest.Encode("GET", "") + "\r\n*0\r\n" + redistest.Encode("RPUSH", "app:queue:e", "", "") + "LRANGE app:queue:e 0 -1\r\nQUIT\r\n"},
		{name: "inline commands are unquoted as Redis does",
			sent: "set  app:i \"a\\x41\\n b\"\nGET 'app:i'\r\nappend \"app:\\x69\" 'it\\'s'\r\nget app:i\r\nQUIT\r\n"},
		{name: "RESET ends the transaction, database, name and protocol",
			sent: "HELLO 3 SETNAME till\r\nSELECT 2\r\nINCR app:n\r\nMULTI\r\nINCR app:n\r\nRESET\r\nGET app:n\r\nCLIENT GETNAME\r\nEXEC\r\nINCR app:n\r\nQUIT\r\n"},
		{name: "RESET ends a subscription",
			sent: "SUBSCRIBE a b\r\nINCR app:n\r\nPING\r\nRESET\r\nINCR app:n\r\nQUIT\r\n"},
		{name: "RESP3 pushes fall between the replies",
			sent: "HELLO 3\r\nSUBSCRIBE a\r\nINCR app:n\r\nPSUBSCRIBE b*\r\nINCR app:n\r\nUNSUBSCRIBE\r\nGET app:n\r\nQUIT\r\n"},
		{name: "QUIT waits for the pipeline before it, and ends what follows",
			sent: strings.Repeat("INCR app:n\r\n", 500) + "QUIT\r\nINCR app:n\r\n"},
		{name: "a half-closed socket still gets its replies", halfClose: true,
			sent: strings.Repeat("INCR app:n\r\n", 500) + "GET app:n\r\n"},
		{name: "a command that Redis refuses leaves the connection open",
			sent: "NOSUCH a\r\nINCR\r\nSET app:k v EX\r\nPING\r\nQUIT\r\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			converse := func(addr string) string {
				raw := redistest.Dial(t, addr)
				raw.Write(test.sent)
				if test.halfClose {
					if err := raw.Conn.(*net.TCPConn).CloseWrite(); err != nil {
						t.Fatal(err)
					}
				}
				return connectionID.ReplaceAllString(raw.Rest(), "id")
			}
			want := converse(redistest.Start(t).Addr)
			if want == "" {
				t.Fatal("Redis itself answered nothing")
			}
			for _, mode := range []string{"audit", "enforce"} {
				proxy := harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), Policy: clientPolicy, Mode: mode})
				if got := converse(proxy.Addr); got != want {
					t.Errorf("%s mode answered\n%.2000q\nwant\n%.2000q", mode, got, want)
				}
			}
		})
	}
}
