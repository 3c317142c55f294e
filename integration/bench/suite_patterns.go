package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/configs"
	"github.com/keybound/keybound/internal/hubserver"
)

func init() {
	register(suite{name: "patterns", about: "a real service, MULTI, scripts, blocking pops, pub/sub, TLS", order: 40, cells: []cell{
		patternCell("hub-server", configs.HubServer+canaryRule, hubServerMix),
		patternCell("multi", "", transactions),
		patternCell("evalsha", "", scripts),
		patternCell("blpop", "", blockingPops),
		patternCell("pubsub", "", publications),
		tlsCell(unpipelined), tlsCell(pipelined),
	}})
}

// patternCell leaves out twemproxy and predixy, which cannot carry all of these.
func patternCell(name, policy string, prepare func(*upstream) load) cell {
	return cell{name, func(l *lab) result {
		u := l.startRedis()
		work := prepare(u)
		return l.levelWithHAProxy(u.direct(work), l.startHAProxy(u, work, ""), l.keybounds(u, work, serving{policy: policy}))
	}}
}

func (l *lab) levelWithHAProxy(direct, peer *contender, keybounds []*contender) result {
	s := l.compare(append([]*contender{direct, peer}, keybounds...)...)
	return s.result(s.against(throughput, subject, haproxy, 1))
}

// hubServerMix counts each command as a request, and times each round trip.
func hubServerMix(*upstream) load {
	const commandsPerUser = 100
	var seed uint64
	send := func(ctx context.Context, addr string, requests int) (sample, error) {
		defer oneThread()()
		client, watch := redis.NewClient(hubserver.Options(addr)), new(stopwatch)
		defer client.Close()
		client.AddHook(watch)
		seed++
		began := time.Now()
		transcript, err := hubserver.Traffic{Seed: seed, Users: requests / commandsPerUser, Workers: 50, Backlog: 20}.Play(ctx, client)
		if err != nil {
			return sample{}, err
		}
		return sampleOf(len(transcript.Exchanges), time.Since(began), watch.times), nil
	}
	return load{send: send, least: 50 * commandsPerUser}
}

// stopwatch is a go-redis hook.
type stopwatch struct {
	mu    sync.Mutex
	times []time.Duration
}

func (s *stopwatch) stop(start time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, time.Since(start))
}

func (s *stopwatch) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s *stopwatch) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		defer s.stop(time.Now())
		return next(ctx, command)
	}
}

func (s *stopwatch) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		defer s.stop(time.Now())
		return next(ctx, commands)
	}
}

func transactions(*upstream) load {
	return unpipelined.pipelined(counterKey, unpipelined.keys(), func(key string) [][]string {
		return [][]string{{"MULTI"}, {"INCR", key}, {"EXPIRE", key, "3600"}, {"EXEC"}}
	})
}

func scripts(u *upstream) load {
	sha, err := u.client.ScriptLoad(u.lab.ctx, `local n = redis.call('INCR', KEYS[1])
if n == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
return n`).Result()
	u.lab.check(err)
	return unpipelined.repeated([]string{"EVALSHA", sha, "1", counterKey + anyNumber, "3600"})
}

// blockingPops counts a job as a request: its consumer waits, and its producer
// pushes it and sets the queue's expiry.
func blockingPops(*upstream) load {
	return unpipelined.scripted(nil, func(client int, connect func() (*link, error)) (func() error, error) {
		queue := numbered(jobsKey, client)
		pop := encode(nil, "BLPOP", queue, "0")
		push := encode(encode(nil, "RPUSH", queue, unpipelined.value()), "EXPIRE", queue, "3600")
		consumer, err := connect()
		producer, err2 := connect()
		return func() error {
			if err := errors.Join(consumer.send(pop), producer.send(push), producer.receive(2)); err != nil {
				return err
			}
			return consumer.receive(1)
		}, errors.Join(err, err2)
	})
}

// publications counts a message as a request, once its subscriber has it.
func publications(*upstream) load {
	var channels int
	return unpipelined.scripted(nil, func(_ int, connect func() (*link, error)) (func() error, error) {
		channels++
		channel := numbered("news:", channels)
		publish := encode(nil, "PUBLISH", channel, unpipelined.value())
		subscriber, err := connect()
		publisher, err2 := connect()
		if err := errors.Join(err, err2); err != nil {
			return nil, err
		}
		return func() error {
			if err := errors.Join(publisher.send(publish), publisher.receive(1)); err != nil {
				return err
			}
			return subscriber.receive(1)
		}, errors.Join(subscriber.send(encode(nil, "SUBSCRIBE", channel)), subscriber.receive(1))
	})
}

// tlsCell has TLS from the client to the first hop: the proxy, or Redis itself.
func tlsCell(sh shape) cell {
	return cell{"tls/" + get.at(sh), func(l *lab) result {
		// HAProxy looks for the key under this name.
		certificate := filepath.Join(l.dir, "certificate")
		key := certificate + ".key"
		l.execute(0, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
			"-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)
		pem, err := os.ReadFile(certificate)
		l.check(err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(pem)

		secure := l.freeAddr()
		u := l.startRedis("--tls-port", portOf(secure), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
		// redis-benchmark would time its handshakes, which outweigh a short run.
		get.prepare(u, sh)
		work := sh.scripted(&tls.Config{RootCAs: roots}, sh.onRandomKeys(get.prefix, sh.keys(), func(key string) [][]string {
			return [][]string{get.command(key, "")}
		}))
		straight := u.direct(work)
		straight.addr = secure
		return l.levelWithHAProxy(straight, l.startHAProxy(u, work, certificate),
			l.keybounds(u, work, serving{flags: []string{"--tls-cert", certificate, "--tls-key", key}}))
	}}
}
