package route_test

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

func primary(upstream *route.Upstream) func() string {
	return func() string { return strings.Join(upstream.Map().Primaries, ",") }
}

func TestSentinelFailoverLeavesTheOldPrimary(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		authority := redistest.NewAuthority(t)
		group := redistest.Setup{Binary: binary, Password: "pw", TLS: authority}.StartSentinel(t, 3, "other")
		group.Sentinels[2].Kill()
		upstream := open(t, group.URL(), authority)
		client := upstream.Client(0)
		must(t, client.Set(t.Context(), "before", 1, 0).Err())
		held, err := upstream.Primaries(t.Context(), 0)
		must(t, err)

		must(t, group.Sentinels[1].Process().Signal(syscall.SIGSTOP))
		group.Failover()
		eventually(t, group.Replica.Addr, primary(upstream))
		must(t, client.Set(t.Context(), "after", 1, 0).Err())
		if group.Replica.Do("exists", "after") != int64(1) {
			t.Error("the write missed the new primary")
		}
		if held[0].Set(t.Context(), "late", 1, 0).Err() == nil {
			t.Error("a client of the old primary still writes")
		}
	})
}

func TestAStaleSentinelCannotBringBackTheOldPrimary(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	group.Failover()
	// This pair is cut off from the rest, and has heard of no failover.
	old := redistest.Start(t)
	var questions atomic.Int32
	stale := fake(t, func(conn redcon.Conn, name string) {
		switch name {
		case "sentinel get-master-addr-by-name":
			questions.Add(1)
			conn.WriteAny([]string{"127.0.0.1", old.Port()})
		case "sentinel master":
			conn.WriteAny([]string{"config-epoch", "0"})
		default:
			conn.WriteError("ERR unknown command")
		}
	})
	if alone := open(t, "redis+sentinel://"+stale+"/main", nil); primary(alone)() != old.Addr || alone.Close() != nil {
		t.Fatal("the stale sentinel is not believed even on its own")
	}

	upstream := open(t, "redis+sentinel://"+stale+","+group.Sentinels[0].Addr+"/main", nil)
	group.Sentinels[0].Kill()
	group.Replica.Kill()
	enough := questions.Load() + 5
	eventually(t, true, func() bool {
		upstream.Refresh()
		if got := primary(upstream)(); got != group.Replica.Addr {
			t.Fatalf("the primary is %q", got)
		}
		return questions.Load() > enough
	})
}

func TestAPrimaryThatIsAReplicaIsNotPublished(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	// A quorum out of reach keeps the sentinel from mending this.
	group.Sentinels[0].Do("sentinel", "set", "main", "quorum", 2)
	upstream := open(t, group.URL(), nil)
	group.Primary.Do("replicaof", "127.0.0.1", redistest.FreePort(t))
	eventually(t, "", primary(upstream))
	eventually(t, true, func() bool { return strings.Contains(upstream.Ready(t.Context()).Error(), "it is a replica") })

	group.Primary.Do("replicaof", "no", "one")
	eventually(t, group.Primary.Addr, primary(upstream))
}

func TestThePrimaryServesWithoutSentinelsOrItsPassword(t *testing.T) {
	t.Parallel()
	group := redistest.Setup{Password: "pw"}.StartSentinel(t, 1, "")
	sentinel := group.Sentinels[0]
	sentinel.Kill()
	upstream := open(t, "redis+sentinel://"+sentinel.Addr+"/main", nil)
	wantError(t, upstream.Ready(t.Context()), "cannot reach the sentinel")
	sentinel.Restart()
	eventually(t, group.Primary.Addr, primary(upstream))
	sentinel.Kill()
	must(t, upstream.Ready(t.Context()))
}

func TestClosingDoesNotWaitForASentinelThatHangs(t *testing.T) {
	t.Parallel()
	var greetings atomic.Int32
	silent := fake(t, func(redcon.Conn, string) { greetings.Add(1) })
	upstream, err := route.Open("redis+sentinel://"+silent+"/main", route.Options{DialTimeout: 200 * time.Millisecond})
	must(t, err)
	eventually(t, true, func() bool { return greetings.Load() > 1 })
	began := time.Now()
	if must(t, upstream.Close()); time.Since(began) > 5*time.Second {
		t.Error("Close waited for the reply's timeout")
	}
}
