package policy_test

import (
	"testing"

	"github.com/keybound/keybound/policy"
)

func loadConfig(t *testing.T, name string) *policy.Policy {
	t.Helper()
	p, err := policy.Load("../configs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEachHubServerKeyHasItsOwnRule(t *testing.T) {
	p := loadConfig(t, "hub-server.yaml")
	keys := []string{
		"session:members:s1", "session:meta:s1", "user:profile:7", "user:friends:7", "session:seq:s1",
		"rt_blacklist:7:phone:refresh", "at_blacklist:j1", "ratelimit:login:2001:db8::1", "device_route:7",
		"kicked:c1", "rate_limit:send:7", "pending_tasks:7", "pending_tasks:7:device:d:targets",
		"pending_tasks:7:device:d:target:t", "pending_tasks:7:device:d:target_order",
		"pending_controls:7:device:d", "oidc:state:x", "relay:cmd:9", "migration:legacy-seq-sync:v1",
	}
	if len(p.Rules) != len(keys) || p.Unmatched != policy.RejectUnmatched {
		t.Fatalf("%d rules, unmatched: %v", len(p.Rules), p.Unmatched)
	}
	for i, key := range keys {
		if got := p.Match(0, []byte(key)); got != p.Rules[i] {
			t.Errorf("%s matches %+v, want %s", key, got, p.Rules[i].Name)
		}
	}
}

func TestAReadCursorIsSparedByItsOwnersPresence(t *testing.T) {
	key := []byte("read_cursor:general")
	got := loadConfig(t, "retention.yaml").Match(0, key).KeepWhileKey(key, []byte("ann:1"))
	if string(got) != "presence:general:ann:1" {
		t.Errorf("got %q", got)
	}
}
