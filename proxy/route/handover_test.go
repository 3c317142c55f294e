package route_test

import (
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/route"
)

// stickFailover has the last sentinel begin a failover whose replica it cannot promote.
func stickFailover(group *redistest.Sentinel, timeout time.Duration) *redistest.Server {
	leader := group.Sentinels[len(group.Sentinels)-1]
	group.Replica.Do("acl", "setuser", "default", "-slaveof", "-replicaof")
	leader.Do("sentinel", "set", redistest.MasterName, "failover-timeout", timeout.Milliseconds())
	leader.Await("OK", "sentinel", "failover", redistest.MasterName)
	return leader
}

func TestAHandoverThatFailsGivesThePrimaryBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		timeout  time.Duration
		meantime func(leader *redistest.Server)
	}{
		"when its sentinel aborts it": {time.Second, func(*redistest.Server) {}},
		"when its sentinel is stuck":  {time.Hour, func(*redistest.Server) {}},
		"when its sentinel dies":      {time.Hour, (*redistest.Server).Kill},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := redistest.StartSentinel(t, 1)
			upstream := open(t, group.URL(), nil)
			leader := stickFailover(group, c.timeout)
			eventually(t, "", primary(upstream))
			c.meantime(leader)
			eventually(t, group.Primary.Addr, primary(upstream))
			must(t, upstream.Client(0).Set(t.Context(), "after", 1, 0).Err())
		})
	}
}

func TestAHandoverIsSeenThoughItsSentinelIsNotInTheURL(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 2)
	upstream := open(t, "redis+sentinel://"+group.Sentinels[0].Addr+"/main", nil)
	stickFailover(group, time.Hour)
	eventually(t, "", primary(upstream))
}

func TestAHandoverThatBeganBeforeKeyboundIsSeen(t *testing.T) {
	onEachServer(t, func(t *testing.T, binary string) {
		group := redistest.Setup{Binary: binary}.StartSentinel(t, 1, "")
		stickFailover(group, time.Hour).Await("wait_promotion", "sentinel", "master", redistest.MasterName)
		wantError(t, open(t, group.URL(), nil).Ready(t.Context()), "promoting a replica")
	})
}

func TestASentinelUserWithFewerChannelsKeepsThemAndIsWarnedOf(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	sentinel := group.Sentinels[0]
	sentinel.Do("acl", "setuser", "narrow", "on", ">pw", "+sentinel|master", "+sentinel|get-master-addr-by-name",
		"+ping", "+subscribe", "&+switch-master", "&+promoted-slave")
	core, logs := observer.New(zap.WarnLevel)
	upstream, err := route.Open(group.URL()+"?sentinel_username=narrow&sentinel_password=pw", route.Options{Log: zap.New(core)})
	must(t, err)
	defer upstream.Close()
	sentinel.Await("sub=2", "client", "list")
	eventually(t, 1, func() int { return logs.FilterMessageSnippet("&+elected-leader").Len() })
	group.Failover()
	eventually(t, group.Replica.Addr, primary(upstream))
}
