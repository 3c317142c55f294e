package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

var evalCalls = regexp.MustCompile(`cmdstat_eval:calls=\d+`)

func TestASentinelFailoverLosesNoAcknowledgedWrite(t *testing.T) {
	onEachServer(t, func(t *testing.T, setup redistest.Setup) {
		group := setup.StartSentinel(t, 1, "sentinel-password")
		proxy := harness.Serve(t, harness.Options{Upstream: group.URL(), Policy: faultPolicy})
		old, promoted, ctx := group.Primary.Client(), group.Replica.Client(), t.Context()
		load := startJournal(t, proxy.Addr)
		load.advance(t, 300)

		client := redistest.Dial(t, proxy.Addr)
		client.Do("RPUSH", "capped:1", "1", "2", "3", "4")
		client.Do("WAIT", "1", "0")
		if got := fmt.Sprint(promoted.LLen(ctx, "capped:1").Val(), promoted.TTL(ctx, "capped:1").Val() > 0); got != "3 true" {
			t.Errorf("the replica has the write without its repair: %s", got)
		}

		group.Failover()
		if rest := client.Rest(); rest != "" {
			t.Errorf("a client of the old primary was sent %q", rest)
		}
		load.advance(t, 100)
		before := evalCalls.FindString(old.Info(ctx, "commandstats").Val())
		load.advance(t, 300)
		if after := evalCalls.FindString(old.Info(ctx, "commandstats").Val()); after != before || before == "" {
			t.Errorf("the old primary went from %q to %q", before, after)
		}
		if lost := load.verify(t, promoted); lost > 0 {
			t.Errorf("%d acknowledged writes are lost", lost)
		}
		t.Logf("writes stood still for %v; %v", time.Duration(load.longestGap.Load()), load.failure())
	})
}

func TestAClientThatConnectsDuringAFailoverIsServedByTheNewPrimary(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	proxy := harness.Serve(t, harness.Options{Upstream: group.URL()})
	first := redistest.Dial(t, proxy.Addr)
	first.Do("PING")
	group.Sentinels[0].Await("OK", "sentinel", "failover", redistest.MasterName)
	first.Rest()
	if reply := redistest.Dial(t, proxy.Addr).Do("INFO", "server"); !strings.Contains(reply, "tcp_port:"+group.Replica.Port()) {
		t.Errorf("the client got %q", reply)
	}
}
