package proxy_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keybound/keybound/internal/proxytest"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/proxy/observe"
)

// scene is an empty server behind a proxy, for the traps that a story cannot tell.
type scene struct {
	*stage
	*proxytest.Proxy
	t   *testing.T
	how telling
}

func eachScene(t *testing.T, binary string, test func(t *testing.T, s scene), args ...string) {
	server := newStage(t, binary, args...)
	for _, how := range tellings() {
		t.Run(how.String(), func(t *testing.T) {
			s := server.on(t)
			s.reset(t, "")
			test(t, scene{s, s.start(t, how.Setup, "enforce", ""), t, how})
		})
	}
}

func (s scene) client() *redistest.Raw { return s.connect(s.t, s.Proxy, s.how.Setup, s.how.protocol) }

// say sends steps on one connection, and checks the replies that they name.
func (s scene) say(raw *redistest.Raw, text string) {
	s.t.Helper()
	steps := s.parse(text)
	for i, got := range converse(steps, s.how.pipelined, func(string) *redistest.Raw { return raw }) {
		if want := steps[i].want; want != "" && !replyReads(got, want) || want == "" && got[0] == '-' {
			s.t.Errorf("%s: got %.200q, want %s", steps[i].brief(), got, want)
		}
	}
}

// send writes steps without reading their replies.
func (s scene) send(raw *redistest.Raw, text string) {
	request := ""
	for _, step := range s.parse(text) {
		if request += redistest.Encode(step.words...); !s.how.pipelined {
			raw.Write(request)
			request = ""
		}
	}
	raw.Write(request)
}

func (s scene) hear(raw *redistest.Raw, replies string) {
	s.t.Helper()
	for _, want := range storyList(replies) {
		if got := raw.Read(); !replyReads(got, want) {
			s.t.Fatalf("got %.200q, want %s", got, want)
		}
	}
}

func (s scene) awaitInfo(section, line string) {
	s.t.Helper()
	proxytest.Eventually(s.t, line, func() bool { return strings.Contains(s.direct.Do("INFO", section), line) })
}

func (s scene) awaitBlocked(n int) {
	s.t.Helper()
	s.awaitInfo("clients", fmt.Sprintf("\nblocked_clients:%d\r", n))
}

func TestABlockingMoveBlocksAndBoundsItsDestination(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		mover, producer := s.client(), s.client()
		s.say(s.direct, "RPUSH list:b 1 2 3; RPUSH list:idle 1 2 3 4")
		for i, move := range []string{"BLMOVE ever:a list:b LEFT LEFT 0", "BRPOPLPUSH ever:a day:b 0"} {
			s.send(mover, move+"; PING")
			s.awaitBlocked(1)
			s.expect(t, []string{"list:b forever", "day:b gone"}[i])
			s.say(producer, "RPUSH ever:a x == :1")
			s.hear(mover, "$1 x; +PONG")
		}
		s.say(mover, "BLMOVE ever:a list:idle LEFT LEFT 0.01 == nil")
		s.expect(t, "list:b 1h x 1 2; day:b 24h x; list:idle forever size=4")
		if event := s.Recorder.Await("BLMOVE", "list:b"); event.Late != observe.BlockingMove {
			t.Errorf("the late repair is not counted: %+v", event)
		}
	})
}

func TestWaitingConsumersGetEveryPush(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		var consumers, producers []*redistest.Raw
		for range 8 {
			consumers, producers = append(consumers, s.client()), append(producers, s.client())
		}
		for _, produce := range []func(){
			func() { s.say(producers[0], numbered("RPUSH list:jobs # == :1;", 8)) },
			func() {
				for i, producer := range producers {
					producer.Send("RPUSH", "list:jobs", strconv.Itoa(i+1))
				}
			},
		} {
			for _, consumer := range consumers {
				consumer.Send("BLPOP", "list:jobs", "0")
			}
			s.awaitBlocked(8)
			produce()
			var jobs []string
			for _, consumer := range consumers {
				jobs = append(jobs, strings.Fields(consumer.Read())[4])
			}
			if slices.Sort(jobs); !slices.Equal(jobs, strings.Fields(numbered("#", 8))) {
				t.Errorf("the consumers got %v", jobs)
			}
		}
	})
}

func TestRepliesStayAlignedUnderClientReply(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		raw := s.client()
		for i, silent := range []string{
			"SET day:KEY v", "INCR day:KEY", "BITFIELD day:KEY SET u8 0 1", "PFADD day:KEY" + numbered("#", 9000),
			"EVAL return(redis.call('INCR',KEYS[1])) 1 day:KEY", "SET denied:k v", "RPUSH full:list:k 1 2 3 4",
		} {
			skipped, off := "s"+strconv.Itoa(i), "o"+strconv.Itoa(i)
			with := func(key string) string { return strings.Replace(silent, ":KEY", ":"+key, 1) }
			s.send(raw, "CLIENT REPLY SKIP;"+with(skipped)+"; ECHO a; CLIENT REPLY OFF;"+with(off)+"; PING; CLIENT REPLY ON; ECHO b")
			s.hear(raw, "$1 a; +OK; $1 b")
			if strings.Contains(silent, "day:") {
				s.expect(t, "day:"+skipped+" 24h; day:"+off+" 24h")
			}
		}
		s.send(raw, "CLIENT REPLY OFF; MULTI; INCR day:t; EXEC; MULTI; INCR day:u; SET denied:k v; EXEC; CLIENT REPLY ON; ECHO c")
		s.hear(raw, "+OK; $1 c")
		s.send(raw, "CLIENT REPLY SKIP; MULTI; INCR day:v; EXEC; ECHO d")
		s.hear(raw, "+QUEUED; *1 :1; $1 d")
		s.expect(t, "day:t 24h; day:u gone; day:v 24h; denied:k gone; full:list:k gone")
	})
}

// While the replica's writes are paused, it acknowledges nothing new. A WAIT that
// counted from a connection which has not written would answer 1 at once.
func TestWaitWaitsForTheClientsWrite(t *testing.T) {
	t.Parallel()
	for i, binary := range redistest.Binaries() {
		t.Run("server "+strconv.Itoa(i), func(t *testing.T) {
			replica := redistest.StartBinary(t, binary, "--appendonly", "yes", "--appendfsync", "always").Raw()
			eachScene(t, binary, func(t *testing.T, s scene) {
				if !strings.Contains(s.direct.Do("INFO", "replication"), "state=online") {
					s.say(replica, "REPLICAOF "+strings.Replace(s.stage.Addr, ":", " ", 1))
					s.awaitInfo("replication", "state=online")
				}
				waits := map[string]string{"WAIT 1": ":%d"}
				if s.direct.Do("WAITAOF", "0", "0", "1")[0] != '-' {
					waits["WAITAOF 0 1"] = "*2 :0 :%d"
				}
				for wait, answer := range waits {
					for _, write := range []string{"SET ever:k v", "INCR day:k"} {
						// Each WAIT asks the replica to acknowledge now, not in a second.
						const catchUp = "SET ever:sync v; WAIT 1 0; SET ever:sync v; WAIT 1 0"
						raw := s.client()
						s.say(s.direct, catchUp)
						s.say(replica, "CLIENT PAUSE 60000 WRITE")
						s.say(raw, write+"; "+wait+" 20 == "+fmt.Sprintf(answer, 0))
						s.say(replica, "CLIENT UNPAUSE")
						s.say(s.direct, catchUp)
						s.say(raw, wait+" 0 == "+fmt.Sprintf(answer, 1))
					}
				}
			}, "--repl-diskless-sync-delay", "0")
		})
	}
}

func TestABusyServerSaysSoItself(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		raw, looping := s.client(), redistest.Dial(t, s.stage.Addr)
		looping.Send("EVAL", "local stop = redis.call('TIME')[1] + 30 while redis.call('TIME')[1] + 0 < stop do end", "0")
		proxytest.Eventually(t, "BUSY", func() bool { return strings.HasPrefix(s.direct.Do("PING"), "-BUSY") })
		s.say(raw, "INCR day:k == -BUSY ...; SET day:l v == -BUSY ...; BITFIELD day:m SET u8 0 1 == -BUSY ...")
		s.say(s.direct, "SCRIPT KILL")
		looping.Read()
		s.say(raw, "INCR day:k == :1")
		s.expect(t, "day:k 24h; day:l gone; day:m gone")
	}, "--busy-reply-threshold", "1")
}

func TestAnAddedTTLIsTheKeysOwnAfterGrace(t *testing.T) {
	t.Parallel()
	eachScene(t, "redis-server", func(t *testing.T, s scene) {
		const grace = 50 * time.Millisecond
		s.SetPolicy(proxytest.Policy(t, strings.Replace(storyPolicy, "10m", grace.String(), 1), ""))
		raw := s.client()
		s.say(raw, "INCR hour:k; SET hour:l v")
		time.Sleep(2 * grace)
		s.say(raw, "EXPIRE hour:k 60 NX == :0; RENAME hour:l ever:l")
		s.expect(t, "hour:k 1h; ever:l 1h")
	})
}
