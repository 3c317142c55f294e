package proxy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/observe"
	"github.com/keybound/keybound/proxy/session"
)

const countUp = "EVAL return(redis.call('INCR',KEYS[1])) 1 "

func TestTheApplicationsTTLStandsThoughItEqualsTheAddedOne(t *testing.T) {
	// The first use of a command waits for a probe of the user's rights, which would break up the pipeline.
	const probed = "SET hour:a 1; RENAME hour:a hour:b; INCR hour:c; EXPIRE hour:c 600 NX;"
	tellStories(t, []story{
		{name: "through a RENAME", steps: probed + "SET hour:k 1; other: EXPIRE hour:k 3600; other: RENAME hour:k ever:k", then: "ever:k 1h"},
		{name: "through a RENAME in its transaction", steps: "SET hour:k 1; other: MULTI; other: EXPIRE hour:k 3600; other: RENAME hour:k ever:k; other: EXEC", then: "ever:k 1h"},
		{name: "against an EXPIRE NX", steps: probed + "INCR hour:k; other: EXPIRE hour:k 3600; other: EXPIRE hour:k 600 NX == :0", then: "hour:k 1h"},
		{name: "when a SET brings it", steps: probed + "INCR hour:k; other: SET hour:k 1 EX 3600; other: RENAME hour:k ever:k", then: "ever:k 1h"},
	})
}

func TestALateRepairStaysInItsDatabase(t *testing.T) {
	tellStories(t, []story{
		{name: "when its transaction selects another", given: "SET one:k kept", steps: "SELECT 1; MULTI;" + countUp + "one:k; SELECT 0; EXEC", then: "one:k forever kept"},
	})
}

func TestAKeyOutsideAUsersRightsOpensNoWayPastACap(t *testing.T) {
	tellStories(t, []story{{
		name:  "on the next write",
		given: "ACL SETUSER app on nopass +@all ~full:list:mine; RPUSH full:list:mine 1 2 3",
		steps: "AUTH app any; RPUSH full:list:theirs 1 == -NOPERM ...; RPUSH full:list:mine 4 => -POLICY over-cap...",
		then:  "full:list:mine forever 1 2 3",
	}})
}

func TestATransactionEndsInRedisWhenItsExpiryHasAged(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		raw := s.client()
		tooShortFrom := time.Now().Add(100 * time.Millisecond)
		raw.Do("MULTI")
		raw.Do("SET", "bounded:k", "v", "PXAT", fmt.Sprint(tooShortFrom.Add(10*time.Minute).UnixMilli()))
		time.Sleep(time.Until(tooShortFrom.Add(10 * time.Millisecond)))
		raw.Do("EXEC")
		s.say(raw, "PING == +PONG")
	})
}

func TestAWaitHoldsUpNoOtherClientsWait(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		patient, hasty := s.client(), s.client()
		s.say(patient, "SET ever:a 1")
		s.say(hasty, "SET ever:b 1")
		patient.Send("WAIT", "1", "0")
		if !patient.Quiet(20 * time.Millisecond) {
			t.Fatal("WAIT answered without a replica")
		}
		s.say(hasty, "WAIT 1 10 == :0")
	})
}

func TestAClientMayLeaveDuringItsWait(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		leaving, staying := s.client(), s.client()
		s.say(staying, "SET ever:a 1")
		s.say(leaving, "SET ever:b 1")
		leaving.Send("WAIT", "1", "30")
		_ = leaving.Conn.Close()
		s.say(staying, "WAIT 1 60 == :0; GET ever:b == $1 1")
	})
}

func TestAClientsStateHoldsOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	// Each of these keys lies on another node.
	keys := []string{"a", "b", "c"}
	connect := func(t *testing.T) (scene, *redistest.Raw) {
		p := proxytest.Start(t, cluster.URL(), proxytest.Options{Setup: proxytest.Setup{Sharing: session.Always}, Loops: 1})
		return scene{&stage{}, p, t, telling{pipelined: true}}, p.Raw()
	}

	for name, steps := range map[string]string{
		"a new name":            "CLIENT TRACKING on; GET a; GET b; GET c; CLIENT SETNAME app",
		"a new login":           "CLIENT TRACKING on; GET a; GET b; GET c; AUTH default any",
		"a SELECT right behind": "GET a; GET b; GET c; CLIENT TRACKING on; SELECT 0; GET a; GET b; GET c",
		"a split MGET":          "CLIENT TRACKING on OPTIN; CLIENT CACHING yes; MGET a b c",
	} {
		t.Run("tracking outlasts "+name, func(t *testing.T) {
			s, raw := connect(t)
			s.say(raw, "HELLO 3;"+steps)
			for _, key := range keys {
				s.say(s.Raw(), "SET "+key+" v")
				s.hear(raw, ">2 $10 invalidate *1 $1 "+key)
			}
		})
	}

	t.Run("tracking covers a transaction that comes in pieces", func(t *testing.T) {
		s, raw := connect(t)
		s.how.pipelined = false
		s.say(raw, "HELLO 3; CLIENT TRACKING on OPTIN; CLIENT CACHING yes; MULTI; GET a; EXEC")
		s.say(s.Raw(), "SET a v")
		s.hear(raw, ">2 $10 invalidate *1 $1 a")
	})

	t.Run("a subscriber's WATCH shows no redirect", func(t *testing.T) {
		s, raw := connect(t)
		s.say(raw, "SUBSCRIBE news; WATCH a == -ERR ...; WATCH b == -ERR ...; WATCH c == -ERR ...")
	})

	t.Run("a deleted user does not ride its successor's link", func(t *testing.T) {
		s, revoked := connect(t)
		admin, successor := s.Raw(), s.Raw()
		s.say(admin, "SET a kept; ACL SETUSER app on >old ~* +@all")
		s.say(revoked, "AUTH app old; GET a")
		s.say(admin, "ACL DELUSER app; ACL SETUSER app on >new ~* +@all")
		s.say(successor, "AUTH app new")
		// The first of these opens the shared link.
		s.how.pipelined = false
		s.say(successor, strings.Repeat("GET a;", 50))
		// It may get an error, or be closed.
		_, _ = revoked.Conn.Write([]byte(redistest.Encode("SET", "a", "stolen") + redistest.Encode("QUIT")))
		revoked.Rest()
		s.say(admin, "GET a == $4 kept")
	})
}

func TestWaitSucceedsWhileOthersWrite(t *testing.T) {
	t.Parallel()
	for _, binary := range redistest.Binaries() {
		replica := redistest.StartBinary(t, binary).Raw()
		primary := redistest.StartBinary(t, binary, "--repl-diskless-sync-delay", "0")
		replica.Do("REPLICAOF", "127.0.0.1", primary.Port())
		primary.Await("state=online", "INFO", "replication")
		running := proxytest.Start(t, primary.URL(), proxytest.Options{Setup: proxytest.Setup{Sharing: session.Always}})
		waiter, other := running.Raw(), primary.Raw()
		redistest.Eventually(t, func() error {
			if waiter.Do("SET", "k", "v"); strings.Count(other.Do("CLIENT", "LIST"), "cmd=set") < 2 {
				return errors.New("no write has taken the shared link yet")
			}
			return nil
		})
		waiter.Send("WAIT", "1", "10000")
		for waiter.Quiet(time.Millisecond) {
			other.Do("INCR", "other")
		}
		if got := waiter.Read(); got != ":1\r\n" {
			t.Errorf("%s: WAIT answered %q", binary, got)
		}
	}
}

func TestAWriteThatAddsNothingNeedsNoRoom(t *testing.T) {
	tellStories(t, []story{{
		name: "a push to no list, or a move from one", given: "RPUSH full:list:k 1 2 3",
		steps: "LPUSHX full:list:none 1 2 3 4 == :0; MULTI; LMOVE ever:none full:list:k LEFT RIGHT; EXEC", then: "full:list:k forever 1 2 3",
	}})
}

func TestAWriteOfTooManyKeysIsRefusedOrCountedAsUnchecked(t *testing.T) {
	t.Parallel()
	const keys = 260_000
	s, mset := newStage(t, "redis-server"), strings.Fields("MSET"+numbered("day:# v", keys))
	raw := s.start(t, proxytest.Setup{}, "enforce", "").Raw()
	if got := raw.Do(mset...); !strings.HasPrefix(got, "-ERR keybound checks at most 250000 keys") {
		t.Errorf("enforce mode answers %q", got)
	}
	raw.Do("MULTI")
	raw.Do(mset[:keys+1]...)
	raw.Do(mset[:keys+1]...)
	if got := raw.Do("EXEC") + raw.Do("DBSIZE"); !strings.HasPrefix(got, "-EXECABORT") || !strings.HasSuffix(got, ":1\r\n") {
		t.Errorf("a transaction is answered %q", got)
	}

	repairing := s.start(t, proxytest.Setup{}, "repair", "")
	if got := repairing.Raw().Do(mset...); got != "+OK\r\n" {
		t.Errorf("repair mode answers %q", got)
	}
	proxytest.Eventually(t, "the keys are counted", func() bool { return repairing.Recorder.Unchecked(observe.QueueFull) == keys })
}
