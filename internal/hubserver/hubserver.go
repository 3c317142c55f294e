// Package hubserver plays the Redis traffic of hub-server, the service that
// configs/hub-server.yaml describes, with its faults as well as its correct code.
// Tests, the demo and the benchmark share it.
package hubserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// ClientName is the name that the service's connections give themselves.
const ClientName = "hub-server"

// QueueCap is the length that the service means its queues to keep to.
const QueueCap = 256

// Options configures a client as the service does: RESP3 and a pool of 100. It
// never retries, which would hide a dropped connection.
func Options(addr string) *redis.Options {
	return &redis.Options{
		Addr: addr, ClientName: ClientName, Protocol: 3, PoolSize: 100,
		MaxRetries: -1, DialTimeout: 30 * time.Second, ReadTimeout: 30 * time.Second,
	}
}

// Traffic is one run of the service. Each user has keys of their own, so equal
// Traffic gets equal replies from an empty Redis however the users interleave.
type Traffic struct {
	// Seed picks the ids.
	Seed uint64
	// Users is how many users connect: 40 unless set.
	Users int
	// Workers is how many are served at once: 16 unless set.
	Workers int
	// Backlog is how many tasks queue up for each user who stays offline, which
	// one in twenty does, the first among them: 300 unless set.
	Backlog int
}

// Exchange is one command and its reply.
type Exchange struct {
	// Command is in upper case. Key is empty for a command without one.
	Command, Key string
	// Text is the whole command with its reply.
	Text string
}

// Transcript holds the exchanges of a run, user by user.
type Transcript struct {
	Exchanges []Exchange
	// Revocations holds the life that the service gave each revoked token's key.
	Revocations map[string]time.Duration
}

// Play sends the traffic, and stops at the first error.
func (t Traffic) Play(ctx context.Context, client *redis.Client) (*Transcript, error) {
	boot := &conversation{ctx: ctx, client: client}
	if boot.startUp(); boot.err != nil {
		return nil, boot.err
	}

	users := make([]*user, cmp.Or(t.Users, 40))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(t.Workers, 16))
	for i := range users {
		group.Go(func() error {
			u := newUser(&conversation{ctx: ctx, client: client}, t.Seed, i)
			users[i] = u
			u.visit()
			if i%20 == 0 {
				u.stayOffline(cmp.Or(t.Backlog, 300))
			}
			return u.err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	transcript := &Transcript{Exchanges: boot.exchanges, Revocations: map[string]time.Duration{}}
	for _, u := range users {
		transcript.Exchanges = append(transcript.Exchanges, u.exchanges...)
		for _, token := range u.revoked {
			transcript.Revocations[token.key] = token.life
		}
	}
	return transcript, nil
}

// Diff describes the first exchange in which two transcripts differ, or is nil.
func (t *Transcript) Diff(want *Transcript) error {
	for i := range min(len(t.Exchanges), len(want.Exchanges)) {
		if t.Exchanges[i] != want.Exchanges[i] {
			return fmt.Errorf("exchange %d is %q, want %q", i, t.Exchanges[i].Text, want.Exchanges[i].Text)
		}
	}
	if len(t.Exchanges) != len(want.Exchanges) {
		return fmt.Errorf("%d exchanges, want %d", len(t.Exchanges), len(want.Exchanges))
	}
	return nil
}

// conversation is a run of commands, each sent after the reply to the last.
type conversation struct {
	ctx       context.Context
	client    *redis.Client
	exchanges []Exchange
	err       error
}

// note records commands that have had their replies.
func (c *conversation) note(commands ...redis.Cmder) {
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) && c.err == nil {
			c.err = fmt.Errorf("hub-server's %s: %w", command.Name(), err)
		}
		exchange := Exchange{Command: strings.ToUpper(command.Name()), Text: command.String()}
		switch args := command.Args(); exchange.Command {
		case "SCRIPT":
		case "EVALSHA":
			exchange.Key = fmt.Sprint(args[3])
		default:
			exchange.Key = fmt.Sprint(args[1])
		}
		c.exchanges = append(c.exchanges, exchange)
	}
}

// send runs a pipeline or a transaction, whose errors show in its commands.
func (c *conversation) send(pipe redis.Pipeliner) {
	commands, _ := pipe.Exec(c.ctx)
	c.note(commands...)
}
