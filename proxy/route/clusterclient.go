package route

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const maxRedirects = 8

// newClusterClient returns a client that routes by the Map.
func (u *Upstream) newClusterClient(db int) *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{
		ClusterSlots: func(ctx context.Context) ([]redis.ClusterSlot, error) {
			if _, err := u.primaries(ctx); err != nil {
				return nil, err
			}
			var slots []redis.ClusterSlot
			for _, s := range u.Map().spans() {
				slots = append(slots, redis.ClusterSlot{Start: s.first, End: s.last, Nodes: []redis.ClusterNode{{Addr: s.addr}}})
			}
			return slots, nil
		},
		NewClient: func(node *redis.Options) *redis.Client {
			// In Addr, go-redis has dropped the host of a loopback address.
			return redis.NewClient(u.clientOptions(u.server(cmp.Or(node.NodeAddress, node.Addr)), db))
		},
		MaxRedirects:             maxRedirects,
		ReadTimeout:              replyTimeout,
		ContextTimeoutEnabled:    true,
		DisableRoutingPolicies:   true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	client.AddHook(sendOnce{})
	return client
}

// sendOnce marks every command as not to be retried. Whatever MaxRetries says,
// a cluster client spends its redirects on sending again what got no reply.
type sendOnce struct{}

type onceCmd struct{ redis.Cmder }

func (onceCmd) NoRetry() bool { return true }

func (sendOnce) DialHook(next redis.DialHook) redis.DialHook { return next }

func (sendOnce) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return next(ctx, onceCmd{cmd}) }
}

func (sendOnce) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		marked := make([]redis.Cmder, len(cmds))
		for i, cmd := range cmds {
			marked[i] = onceCmd{cmd}
		}
		return next(ctx, marked)
	}
}
