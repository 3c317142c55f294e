package integration

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
)

var evalCalls = regexp.MustCompile(`cmdstat_eval:calls=\d+`)

func TestASentinelFailoverIsFollowedAndTheOldPrimaryLeftAlone(t *testing.T) {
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
		announced := time.Now()
		if rest := client.Rest(); rest != "" {
			t.Errorf("a client of the old primary was sent %q", rest)
		}
		t.Logf("followed after %v", time.Since(announced))
		load.advance(t, 100)
		before := evalCalls.FindString(old.Info(ctx, "commandstats").Val())
		load.advance(t, 300)
		if after := evalCalls.FindString(old.Info(ctx, "commandstats").Val()); after != before || before == "" {
			t.Errorf("the old primary went from %q to %q", before, after)
		}
		// Writes that the old primary took between the promotion and its announcement are Redis's loss.
		t.Logf("%d acknowledged writes had not reached the replica", load.verify(t, promoted))
	})
}
