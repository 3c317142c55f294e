package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// electedLeader is the last event before a sentinel selects a replica. It tells
// that replica to stop replicating two turns of its timer later: 100 to 200 ms.
const electedLeader = "+elected-leader"

// promotingStates are a failover's from electedLeader until +promoted-slave, from
// which the leader names the new primary, well before its own +switch-master.
var promotingStates = []string{"select_slave", "send_slaveof_noone", "wait_promotion"}

// opinion is what one sentinel said last. Each failover raises the epoch.
type opinion struct {
	primary string
	epoch   uint64
	// promoting says that it is putting a replica in that primary's place.
	promoting bool
	peers     []string
	heard     time.Time
}

// listen follows a sentinel's announcements until ctx ends.
func (s *sentinels) listen(ctx context.Context, w *watcher) {
	var warned sync.Once
	refused := func(err error) {
		warned.Do(func() {
			s.log.Warn("a sentinel keeps its events from keybound, so a manual failover can lose writes: "+
				"give its user +subscribe &+elected-leader &+promoted-slave &+switch-master", zap.String("addr", w.addr), zap.Error(err))
		})
	}
	for more := true; more; more = await(ctx, pollInterval, nil) {
		_, _ = ask(ctx, s.Upstream, w.endpoint, func(ctx context.Context, client *redis.Client) (struct{}, error) {
			return struct{}{}, s.hear(ctx, w, client, refused)
		})
	}
}

// hear returns when its connection fails, or stays silent to a ping.
func (s *sentinels) hear(ctx context.Context, w *watcher, client *redis.Client, refused func(error)) error {
	events := client.Subscribe(ctx)
	defer events.Close()
	// One at a time, as a channel that the user may not read fails its whole command.
	for _, channel := range []string{electedLeader, "+promoted-slave", "+switch-master"} {
		if err := events.Subscribe(ctx, channel); err != nil {
			return err
		}
	}
	for pinged := false; ; {
		got, err := events.ReceiveTimeout(ctx, s.options.DialTimeout)
		if pinged = !pinged && errors.Is(err, os.ErrDeadlineExceeded); pinged {
			err = events.Ping(ctx)
		}
		if redis.HasErrorPrefix(err, "NOPERM") {
			refused(err)
		} else if err != nil {
			return err
		}
		if event, ok := got.(*redis.Message); ok {
			s.announced(w, event)
		}
	}
}

func (s *sentinels) announced(w *watcher, event *redis.Message) {
	defer s.Refresh()
	about, ours := strings.CutPrefix(event.Payload, "master "+s.target.master+" ")
	if event.Channel != electedLeader || !ours {
		return
	}
	host, port, _ := strings.Cut(about, " ")
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.beginHandover(w, net.JoinHostPort(host, port))
}

func (s *sentinels) consult(ctx context.Context, w *watcher) {
	ctx, cancel := context.WithTimeout(ctx, s.options.DialTimeout)
	defer cancel()
	asked := time.Now()
	said, err := ask(ctx, s.Upstream, w.endpoint, s.askPrimary)

	s.publishing.Lock()
	defer s.publishing.Unlock()
	if err != nil {
		w.err = s.explainSentinel(w.addr, err)
		return
	}
	w.opinion, w.err = said, nil
	switch {
	case said.promoting && w.handover.from != said.primary:
		s.beginHandover(w, said.primary)
	case !said.promoting && asked.After(w.handover.since):
		// An answer to an earlier question may be older than the announcement.
		w.handover = handover{}
	}
}

// askPrimary reads the epoch on both sides of the address, so that a failover
// in between cannot pair one with the other's predecessor.
func (s *sentinels) askPrimary(ctx context.Context, client *redis.Client) (opinion, error) {
	for {
		before := redis.NewMapStringStringCmd(ctx, "sentinel", "master", s.target.master)
		named := redis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", s.target.master)
		after := redis.NewMapStringStringCmd(ctx, before.Args()...)
		peers := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "sentinels", s.target.master)
		pipe := client.Pipeline()
		_ = pipe.BatchProcess(ctx, before, named, after, peers)
		// The right to list the other sentinels is optional.
		if _, err := pipe.Exec(ctx); err != nil && (!isReply(err) || cmp.Or(before.Err(), named.Err(), after.Err()) != nil) {
			return opinion{}, err
		}
		if before.Val()["config-epoch"] != after.Val()["config-epoch"] {
			continue
		}
		epoch, err := strconv.ParseUint(after.Val()["config-epoch"], 10, 64)
		if err != nil || len(named.Val()) != 2 {
			return opinion{}, errors.New("its answer names no primary")
		}
		said := opinion{
			primary: net.JoinHostPort(named.Val()[0], named.Val()[1]), epoch: epoch, heard: time.Now(),
			promoting: slices.Contains(promotingStates, after.Val()["failover-state"]),
		}
		for _, peer := range peers.Val() {
			said.peers = append(said.peers, net.JoinHostPort(peer["ip"], peer["port"]))
		}
		return said, nil
	}
}

func (s *sentinels) explainSentinel(addr string, err error) error {
	switch {
	case isAuthError(err):
		return misconfigured("the sentinel at %s wants other credentials: give them in the URL, as ?sentinel_password=... and sentinel_username", addr)
	case redis.HasErrorPrefix(err, "NOPERM"):
		return misconfigured("the sentinel at %s does not let keybound's user ask for the primary: %v", addr, err)
	case redis.HasErrorPrefix(err, "No such master"):
		return fmt.Errorf("the sentinel at %s monitors no primary named %q", addr, s.target.master)
	case isUnknownCommand(err):
		return misconfigured("%s is not a sentinel: list the sentinels in the URL, or begin it with %s://", addr, s.plainScheme())
	case !s.target.sentinels.tls && hungUp(err):
		return fmt.Errorf("the sentinel at %s hung up; if it expects TLS, begin the URL with rediss, or add ?sentinel_tls=true", addr)
	}
	return unreachable("the sentinel", endpoint{addr, s.target.sentinels}, err)
}
