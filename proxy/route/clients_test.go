package route_test

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/redistest"
)

func TestOnlyOwnConnectionsUseTheURLsCredentials(t *testing.T) {
	t.Parallel()
	server := redistest.Setup{Password: "pw"}.Start(t)
	upstream := open(t, server.URL()+"/5", nil)
	must(t, upstream.Client(2).Set(t.Context(), "k", "v", 0).Err())
	server.Await("db2:keys=1", "info", "keyspace")

	conn, err := upstream.Dial(t.Context(), upstream.Map().Primaries[0])
	must(t, err)
	if reply := redistest.NewRaw(t, conn).Do("GET", "k"); !strings.HasPrefix(reply, "-NOAUTH") {
		t.Errorf("a dialled connection gets %q", reply)
	}
}

func TestOwnConnectionsOutliveARestartUnderTLS(t *testing.T) {
	t.Parallel()
	authority := redistest.NewAuthority(t)
	server := redistest.Setup{TLS: authority}.Start(t)
	client := open(t, server.URL(), authority).Client(0)
	must(t, client.Incr(t.Context(), "k").Err())
	server.Restart()
	must(t, client.Incr(t.Context(), "k").Err())
}

func TestAWriteWithNoReplyIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"redis", "redis+cluster"} {
		for name, write := range map[string]func(redis.UniversalClient) error{
			"alone": func(client redis.UniversalClient) error { return client.Incr(t.Context(), "k").Err() },
			"in a pipeline": func(client redis.UniversalClient) error {
				_, err := client.Pipelined(t.Context(), func(pipe redis.Pipeliner) error { return pipe.Incr(t.Context(), "k").Err() })
				return err
			},
		} {
			t.Run(scheme+" "+name, func(t *testing.T) {
				var writes atomic.Int32
				addr := fake(t, func(conn redcon.Conn, name string) {
					switch name {
					case "cluster slots":
						port := conn.NetConn().LocalAddr().(*net.TCPAddr).Port
						conn.WriteRaw(fmt.Appendf(nil, "*1\r\n*3\r\n:0\r\n:16383\r\n*2\r\n+127.0.0.1\r\n:%d\r\n", port))
					case "incr":
						writes.Add(1)
						_ = conn.Close()
					default:
						conn.WriteError("ERR unknown command")
					}
				})
				if err := write(open(t, scheme+"://"+addr, nil).Client(0)); err == nil || writes.Load() != 1 {
					t.Errorf("sent %d times, with error %v", writes.Load(), err)
				}
			})
		}
	}
}
