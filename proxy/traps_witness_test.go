package proxy_test

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
)

// The tests here look on from the side: as another client, a subscriber or the observer.

func TestNobodySeesAWriteWithoutItsRepair(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		const unbounded = `for _, k in ipairs(redis.call('KEYS', '*')) do
			if redis.call('PTTL', k) == -1 or (tonumber(redis.pcall('LLEN', k)) or 0) > 3 then return k end end return 0`
		raw := s.client()
		// Values this large reach Redis in pieces, between which it serves others.
		large := strings.Repeat("v", 420<<10)
		for _, write := range []string{"SET day:s " + large, "APPEND day:a " + large, "RPUSH list:l 1 2 3 " + large, "RPUSH list:m" + numbered("#", 9000)} {
			s.send(raw, write)
			for answered, began := false, time.Now(); !answered && time.Since(began) < redistest.Patience; {
				answered = !raw.Quiet(200 * time.Microsecond)
				if got := s.direct.Do("EVAL", unbounded, "0"); got != ":0\r\n" {
					t.Fatalf("%q was left unbounded for a moment", got)
				}
			}
			raw.Read()
		}
		s.expect(t, "day:s 24h; day:a 24h; list:l 1h size=3; list:m 1h size=3")
	})
}

func TestKeyspaceNotificationsShowTheRepair(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.say(s.direct, "HSET emptied:k f 1 g 2 h 3; RPUSH list:k 1 2 3")
		subscriber := redistest.Dial(t, s.stage.Addr)
		subscriber.Do("PSUBSCRIBE", "__keyspace@0__:*")
		s.say(s.client(), "INCR day:k; INCR day:k; RPUSH list:k 4; HDEL emptied:k f; HDEL emptied:k g h == :2; SET ever:end v")
		var events []string
		for !slices.Contains(events, "set") {
			words := strings.Fields(subscriber.Read())
			events = append(events, words[len(words)-1])
		}
		// The second HDEL became a DEL, so it raises no "hdel".
		if got, want := strings.Join(events, " "), "incrby expire incrby rpush expire ltrim hdel del set"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}, "--notify-keyspace-events", "KA")
}

func TestJitterSpreadsAddedTTLs(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		const keys = 60
		s.say(s.client(), numbered("SET jitter:s# v; INCR jitter:i#;", keys)+"MSET"+numbered("jitter:m# v", keys)+"; SET jitter:own v EX 36000")
		for _, prefix := range []string{"jitter:s", "jitter:i", "jitter:m"} {
			var ttls []time.Duration
			for i := range keys {
				ttls = append(ttls, s.ttl(prefix+strconv.Itoa(i+1)))
			}
			low, high := slices.Min(ttls), slices.Max(ttls)
			if low < 9*time.Hour-time.Minute || low > 9*time.Hour+45*time.Minute || high < 10*time.Hour+15*time.Minute || high > 11*time.Hour {
				t.Errorf("the TTLs of %s run from %s to %s, want about 9h to 11h", prefix, low, high)
			}
		}
		s.expect(t, "jitter:own 10h")
	})
}

func TestTheObserverIsToldWhatWasDone(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		s.say(s.direct, "SET day:old 1 EX 60; SET day:lost 1")
		s.say(s.client(), `INCR day:new; INCR day:old; SETNX day:lost 2; RPUSH list:k 1 2 3 4; SET clamp:k v EX 9000
			SET denied:k v => -POLICY ...; RPUSH full:list:k 1 2 3 4 => -POLICY ...; RPUSH audited:k x`)
		for _, want := range []struct {
			command, key      string
			applied           bool
			repaired, refused policy.Kinds
		}{
			{"INCR", "day:new", true, policy.MissingTTL, 0},
			{"INCR", "day:old", true, 0, 0},
			{"SETNX", "day:lost", false, 0, 0},
			{"RPUSH", "list:k", true, policy.MissingTTL | policy.OverCap, 0},
			{"SET", "clamp:k", true, policy.TTLTooLong, 0},
			{"SET", "denied:k", false, 0, policy.Denied},
			{"RPUSH", "full:list:k", false, 0, policy.OverCap},
			{"RPUSH", "audited:k", true, 0, 0},
		} {
			if e := s.Recorder.Await(want.command, want.key); e.Applied != want.applied || e.Repaired != want.repaired || e.Refused != want.refused {
				t.Errorf("want %+v, got %+v", want, e)
			}
		}
	})
}

// Servers read a name or an option only up to a NUL.
func TestANULDodgesNoRule(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		raw := s.client()
		s.say(raw, "RPUSH ever:l 1; SORT ever:l STORE\x00x denied:k => -POLICY ...; SET bounded:k v EX\x00x 9000 => -POLICY ...")
		// Whether the server finds such a name depends on its hash, so some of these would run.
		s.say(raw, numbered("SET\x00# denied:k v => -...;", 1000))
		s.expect(t, "denied:k gone; bounded:k gone")
	})
}

// Redis 8 sends two replies to this SET.
func TestAStrayReplyReachesNoOtherClient(t *testing.T) {
	t.Parallel()
	for i, binary := range redistest.Binaries() {
		t.Run("server "+strconv.Itoa(i), func(t *testing.T) {
			eachScene(t, binary, func(_ *testing.T, s scene) {
				const twice = "SET ever:k w IFDEQ short GET"
				s.say(s.direct, "SET ever:k v; SET ever:mine mine")
				for _, steps := range []string{twice, "MULTI; " + twice + "; EXEC"} {
					culprit, bystander := s.client(), s.client()
					s.send(culprit, steps)
					s.say(bystander, numbered("GET ever:mine == $4 mine;", 20))
					culprit.Read()
					s.say(bystander, numbered("GET ever:mine == $4 mine;", 20))
				}
			})
		})
	}
}

// farListener makes its clients look as if they came from another machine.
type farListener struct {
	net.Listener
	far bool
}

type farConn struct{ *net.TCPConn }

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func (l *farListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok && l.far {
		conn = farConn{tcp}
	}
	return conn, err
}

func TestProtectedModeHoldsThroughTheProxy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, password, want string
		args                 []string
		follows, far         bool
	}{
		{name: "a remote client is refused", follows: true, far: true, want: "-DENIED ...protected mode..."},
		{name: "a local client is served", follows: true, want: "+OK"},
		{name: "the operator can turn it off", far: true, want: "+OK"},
		{name: "so can Redis's own setting", args: []string{"--protected-mode", "no"}, follows: true, far: true, want: "+OK"},
		{name: "a password ends it, and is not lent", password: ":secret@", args: []string{"--requirepass", "secret"}, follows: true, far: true, want: "-NOAUTH ..."},
	} {
		server := redistest.Start(t, c.args...)
		for _, setup := range proxytest.Setups() {
			t.Run(c.name+"/"+setup.String(), func(t *testing.T) {
				inner, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				listener := &farListener{inner, c.far}
				p := proxytest.Start(t, "redis://"+c.password+server.Addr, proxytest.Options{Setup: setup, Policy: storyPolicy, Protected: c.follows, Listener: listener})
				if got := p.Raw().Do("SET", "day:k", "v"); !replyReads(got, c.want) {
					t.Errorf("got %q, want %s", got, c.want)
				}
			})
		}
	}
}
