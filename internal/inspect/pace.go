package inspect

import (
	"context"

	"golang.org/x/time/rate"
)

// How many keys one SCAN asks for. Redis serves nobody else during a page and
// the pipeline behind it, so a paced walk keeps them short.
const (
	pacedPage = 100
	fastPage  = 1000
)

// Pace is a rate limit in keys a second. A nil Pace sets none.
type Pace struct{ limiter *rate.Limiter }

// NewPace returns nil for a rate of zero.
func NewPace(keysPerSecond int) *Pace {
	if keysPerSecond <= 0 {
		return nil
	}
	// The burst makes up for sleeps that overshoot.
	return &Pace{rate.NewLimiter(rate.Limit(keysPerSecond), max(min(keysPerSecond, 2*pacedPage), keysPerSecond/100))}
}

// Wait returns when work worth that many keys may go ahead.
func (p *Pace) Wait(ctx context.Context, keys int) error {
	for ; p != nil && keys > 0; keys -= p.limiter.Burst() {
		if err := p.limiter.WaitN(ctx, min(keys, p.limiter.Burst())); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (p *Pace) page() int {
	if p == nil {
		return fastPage
	}
	return min(pacedPage, p.limiter.Burst())
}
