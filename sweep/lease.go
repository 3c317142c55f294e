package sweep

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/inspect"
)

var errLeaseLost = errors.New("the lease ran out, and another keybound may have it")

// extendScript gives a lease a new TTL if it is still its holder's. A TTL of zero deletes it.
var extendScript = redis.NewScript(`if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('PEXPIRE', KEYS[1], ARGV[2]) end return 0`)

// lease is the right to sweep. It only saves work: two sweeps at once do no harm.
type lease struct {
	client redis.UniversalClient
	token  string
}

// acquire returns nil if another holds the lease.
func acquire(ctx context.Context, client redis.UniversalClient, ttl time.Duration) (*lease, error) {
	l := &lease{client: client, token: rand.Text()}
	set := client.Do(ctx, "set", inspect.LeaseKey, l.token, "nx", "px", ttl.Milliseconds())
	if errors.Is(set.Err(), redis.Nil) {
		return nil, nil
	}
	if err := inspect.Failure(set); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *lease) extend(ctx context.Context, ttl time.Duration) error {
	answer := extendScript.Run(ctx, l.client, []string{inspect.LeaseKey}, l.token, max(ttl.Milliseconds(), 0))
	if answer.Val() == int64(0) {
		return errLeaseLost
	}
	return inspect.Failure(answer)
}
