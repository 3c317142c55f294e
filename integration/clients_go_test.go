package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/keybound/keybound/internal/redistest"
)

const addScript = "return redis.call('INCRBY', KEYS[1], ARGV[1])"

// untilBlocked returns once Redis has a client waiting in a blocking command.
func untilBlocked(t *testing.T, info func() (string, error)) {
	t.Helper()
	redistest.Eventually(t, func() error {
		if text, err := info(); !strings.Contains(text, "blocked_clients:1") {
			return errors.Join(errors.New("no client is blocked"), err)
		}
		return nil
	})
}

func goRedisApplication(protocol int) application {
	return func(t *testing.T, addr string) (lines []string) {
		ctx := t.Context()
		connect := func(db int) *redis.Client {
			client := redis.NewClient(&redis.Options{
				Addr: addr, ClientName: clientName, Protocol: protocol, DB: db, MaxRetries: -1, ReadTimeout: redistest.Patience,
			})
			t.Cleanup(func() { _ = client.Close() })
			return client
		}
		say := func(commands ...redis.Cmder) {
			for _, command := range commands {
				lines = append(lines, command.String())
			}
		}
		run := func(pipe redis.Pipeliner) {
			commands, _ := pipe.Exec(ctx)
			say(commands...)
		}
		client, other := connect(0), connect(3)

		self, err := client.ClientInfo(ctx).Result()
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprint(self.Name, self.LibName, self.Resp))
		say(client.Set(ctx, "app:empty", "", 0), client.Get(ctx, "app:empty"), client.Get(ctx, "app:absent"))
		say(client.HSet(ctx, "app:hash", "", "", "a", "\x00\r\n\xff"), client.HVals(ctx, "app:hash"), client.Incr(ctx, "app:hash"))
		say(client.ZIncrBy(ctx, "app:scores", 0.1, "a"), client.ZRangeWithScores(ctx, "app:scores", 0, -1))
		say(other.Incr(ctx, "app:elsewhere"), client.Exists(ctx, "app:elsewhere"), other.Exists(ctx, "app:elsewhere"))

		for _, pipe := range []redis.Pipeliner{client.Pipeline(), client.TxPipeline()} {
			pipe.Incr(ctx, "app:count")
			pipe.LPush(ctx, "app:count", "wrong type")
			pipe.RPush(ctx, "app:queue:1", "a", "b")
			pipe.Get(ctx, "app:count")
			run(pipe)
		}
		for _, disturbed := range []bool{false, true} {
			lines = append(lines, fmt.Sprint(client.Watch(ctx, func(tx *redis.Tx) error {
				say(tx.Incr(ctx, "app:unwatched"))
				if disturbed {
					say(client.Incr(ctx, "app:count"))
				}
				pipe := tx.TxPipeline()
				pipe.Incr(ctx, "app:count")
				run(pipe)
				return nil
			}, "app:count")))
		}

		script := redis.NewScript(addScript)
		say(script.EvalSha(ctx, client, []string{"app:scripted"}, 1), script.Load(ctx, client), script.EvalSha(ctx, client, []string{"app:scripted"}, 2))

		popped := make(chan redis.Cmder, 1)
		go func() { popped <- client.BLMove(ctx, "app:queue:2", "app:queue:3", "LEFT", "RIGHT", 0) }()
		untilBlocked(t, func() (string, error) { return client.Info(ctx, "clients").Result() })
		say(client.RPush(ctx, "app:queue:2", "job"), <-popped)

		subscription := client.Subscribe(ctx, "news")
		defer subscription.Close()
		hear := func() {
			message, err := subscription.ReceiveTimeout(ctx, redistest.Patience)
			lines = append(lines, fmt.Sprint(message, err))
		}
		hear()
		say(client.Publish(ctx, "news", "hello"))
		hear()
		_ = subscription.Ping(ctx, "still there")
		hear()

		// Enough clients at once for the proxy to share its links.
		var crowd sync.WaitGroup
		for range 20 {
			crowd.Go(func() {
				for range 50 {
					client.Incr(ctx, "app:crowd")
					other.Incr(ctx, "app:crowd")
				}
			})
		}
		crowd.Wait()
		say(client.Get(ctx, "app:crowd"), other.Get(ctx, "app:crowd"))

		last := client.Conn()
		defer last.Close()
		say(last.Set(ctx, "forbidden:1", "v", 0), last.Ping(ctx))
		return lines
	}
}

func rueidisApplication(t *testing.T, addr string) (lines []string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	connect := func(db int) rueidis.Client {
		client, err := rueidis.NewClient(rueidis.ClientOption{
			InitAddress: []string{addr}, ClientName: clientName, SelectDB: db, DisableRetry: true,
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return client
	}
	say := func(results ...rueidis.RedisResult) {
		for _, result := range results {
			value, err := result.ToAny()
			lines = append(lines, fmt.Sprint(value, err, result.IsCacheHit()))
		}
	}
	client, writer, other := connect(0), connect(0), connect(3)
	b := client.B

	say(writer.Do(ctx, b().Set().Key("app:cached").Value("old").Build()))
	cached := func() rueidis.RedisResult {
		return client.DoCache(ctx, b().Get().Key("app:cached").Cache(), time.Hour)
	}
	say(cached())
	hit := cached()
	if say(hit); !hit.IsCacheHit() {
		t.Error("the second read was not served from the client's cache")
	}
	say(writer.Do(ctx, b().Append().Key("app:cached").Value(" and new").Build()))
	redistest.Eventually(t, func() error {
		if value, err := cached().ToString(); value != "old and new" {
			return errors.Join(errors.New("the cache was not invalidated"), err)
		}
		return nil
	})

	say(client.DoMulti(ctx,
		b().Set().Key("app:empty").Value("").Build(), b().Get().Key("app:empty").Build(),
		b().Hset().Key("app:hash").FieldValue().FieldValue("a", "").Build(), b().Hgetall().Key("app:hash").Build(),
		b().Zincrby().Key("app:scores").Increment(0.1).Member("a").Build(), b().Incr().Key("app:hash").Build())...)
	say(other.Do(ctx, b().Incr().Key("app:elsewhere").Build()), client.Do(ctx, b().Exists().Key("app:elsewhere").Build()))
	say(rueidis.NewLuaScript(addScript).Exec(ctx, client, []string{"app:scripted"}, []string{"2"}))

	for _, disturbed := range []bool{false, true} {
		own, release := client.Dedicate()
		say(own.Do(ctx, b().Watch().Key("app:count").Build()))
		if disturbed {
			say(writer.Do(ctx, b().Incr().Key("app:count").Build()))
		}
		say(own.DoMulti(ctx, b().Multi().Build(), b().Incr().Key("app:count").Build(), b().Exec().Build())...)
		release()
	}

	popped := make(chan rueidis.RedisResult, 1)
	go func() { popped <- client.Do(ctx, b().Blpop().Key("app:queue:1").Timeout(0).Build()) }()
	untilBlocked(t, func() (string, error) { return client.Do(ctx, b().Info().Section("clients").Build()).ToString() })
	say(client.Do(ctx, b().Rpush().Key("app:queue:1").Element("job").Build()), <-popped)

	// rueidis subscribes on the connection that carries its other commands.
	listening, stop := context.WithCancel(ctx)
	heard := make(chan string, 1)
	go func() {
		defer close(heard)
		_ = client.Receive(listening, b().Subscribe().Channel("news").Build(), func(m rueidis.PubSubMessage) { heard <- m.Message })
	}()
	redistest.Eventually(t, func() error {
		if count, err := client.Do(ctx, b().Publish().Channel("news").Message("hello").Build()).AsInt64(); count == 0 {
			return errors.Join(errors.New("nobody has subscribed"), err)
		}
		return nil
	})
	lines = append(lines, <-heard)
	say(client.Do(ctx, b().Incr().Key("app:count").Build()))
	stop()

	say(client.DoMulti(ctx, b().Set().Key("forbidden:1").Value("v").Build(), b().Ping().Build())...)
	return lines
}
