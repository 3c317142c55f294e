package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidwall/redcon"
	"golang.org/x/sync/errgroup"
)

// link is a bare RESP2 connection. A client library's handshake would not pass
// every peer, and its cost would hide theirs.
type link struct {
	net.Conn
	buffer []byte
}

// dial speaks TLS if it is given a config, and returns after the handshake.
func dial(ctx context.Context, addr string, config *tls.Config) (*link, error) {
	connect := new(net.Dialer).DialContext
	if config != nil {
		connect = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := connect(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	return &link{Conn: conn, buffer: make([]byte, 0, 16<<10)}, conn.SetDeadline(deadline)
}

func encode(dst []byte, words ...string) []byte {
	dst = redcon.AppendArray(dst, len(words))
	for _, word := range words {
		dst = redcon.AppendBulkString(dst, word)
	}
	return dst
}

func (l *link) send(commands []byte) error {
	_, err := l.Write(commands)
	return err
}

// receive reads so many replies, and fails if one is an error or holds one.
func (l *link) receive(replies int) error {
	rest := l.buffer
	for replies > 0 {
		size, reply := redcon.ReadNextRESP(rest)
		if size == 0 {
			l.buffer = slices.Grow(append(l.buffer[:0], rest...), 4096)
			n, err := l.Read(l.buffer[len(l.buffer):cap(l.buffer)])
			if err != nil {
				return err
			}
			rest = l.buffer[:len(l.buffer)+n]
			continue
		}
		if isError(reply) {
			return fmt.Errorf("the reply is %q", reply.Raw)
		}
		rest, replies = rest[size:], replies-1
	}
	l.buffer = append(l.buffer[:0], rest...)
	return nil
}

func isError(reply redcon.RESP) bool {
	failed := reply.Type == redcon.Error
	if reply.Type == redcon.Array {
		reply.ForEach(func(element redcon.RESP) bool {
			failed = isError(element)
			return !failed
		})
	}
	return failed
}

// dialogue opens one client's connections, and returns its turn: a function that
// sends a pipeline of requests and reads the replies.
type dialogue func(client int, connect func() (*link, error)) (turn func() error, err error)

// scripted is a load that redis-benchmark cannot express. Its clock starts once
// all clients are connected.
func (s shape) scripted(secure *tls.Config, open dialogue) load {
	send := func(ctx context.Context, addr string, requests int) (sample, error) {
		defer oneThread()()
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		connect := func() (*link, error) {
			conn, err := dial(ctx, addr, secure)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		}
		turns := make([]func() error, s.clients)
		for i := range turns {
			var err error
			if turns[i], err = open(i, connect); err != nil {
				return sample{}, err
			}
		}

		times := make([]time.Duration, requests/s.pipeline)
		var taken atomic.Int64
		var group errgroup.Group
		began := time.Now()
		for _, turn := range turns {
			group.Go(func() error {
				for i := taken.Add(1) - 1; i < int64(len(times)); i = taken.Add(1) - 1 {
					start := time.Now()
					if err := turn(); err != nil {
						return err
					}
					times[i] = time.Since(start)
				}
				return nil
			})
		}
		err := group.Wait()
		return sampleOf(len(times)*s.pipeline, time.Since(began), times), err
	}
	return load{send: send, least: s.least(), tls: secure}
}

// onRandomKeys is a dialogue in which each request is some commands on one key.
func (s shape) onRandomKeys(prefix string, keys int, request func(key string) [][]string) dialogue {
	encoded := make([][]byte, keys)
	for i := range encoded {
		for _, command := range request(numbered(prefix, i)) {
			encoded[i] = encode(encoded[i], command...)
		}
	}
	replies := len(request("")) * s.pipeline
	return func(client int, connect func() (*link, error)) (func() error, error) {
		conn, err := connect()
		random := rand.New(rand.NewPCG(uint64(client), 0))
		var batch []byte
		return func() error {
			batch = batch[:0]
			for range s.pipeline {
				batch = append(batch, encoded[random.IntN(keys)]...)
			}
			if err := conn.send(batch); err != nil {
				return err
			}
			return conn.receive(replies)
		}, err
	}
}

// pipelined is such a dialogue without TLS.
func (s shape) pipelined(prefix string, keys int, request func(key string) [][]string) load {
	return s.scripted(nil, s.onRandomKeys(prefix, keys, request))
}

// oneThread keeps a generator to one core, like redis-benchmark, until undone.
func oneThread() (undo func()) {
	runtime.GOMAXPROCS(1)
	return runtime.SetDefaultGOMAXPROCS
}

func sampleOf(requests int, elapsed time.Duration, times []time.Duration) sample {
	slices.Sort(times)
	return sample{requests: requests, perSecond: float64(requests) / elapsed.Seconds(), p99: times[len(times)*99/100]}
}
