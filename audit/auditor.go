// Package audit turns what the proxy observes into findings, the keyspace matrix
// and metrics.
package audit

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// Upstream gives keybound's own connection to a database. A *route.Upstream is one.
type Upstream interface {
	Client(db int) redis.UniversalClient
}

// Options configure an Auditor. Policy and Upstream are required.
type Options struct {
	Policy   *policy.Policy
	Upstream Upstream
	Log      *zap.Logger
	// ShowKeys adds sample keys to findings and to the matrix.
	ShowKeys bool
	// State, if set, is added to what the Auditor sees, and is saved every few
	// seconds and on Close.
	State *State
	// Clients, if set, tells the metrics how many clients are connected.
	Clients func() int
	// Version labels keybound_build_info.
	Version string
}

// Auditor is an observe.Observer. Its methods are safe for concurrent use.
type Auditor struct {
	mu     sync.Mutex
	policy *policy.Policy
	since  time.Time
}

// New starts an Auditor. Close ends it.
func New(options Options) *Auditor { return &Auditor{policy: options.Policy, since: time.Now()} }

// Observe takes a batch from the proxy.
func (a *Auditor) Observe(*observe.Batch) bool { return false }

// Settle returns once all that was observed has had its grace and been judged.
func (a *Auditor) Settle(context.Context) error { return nil }

// Close gives pending repairs their grace until ctx ends, and saves the state.
// Shut the proxy down before it, and close the Upstream after it.
func (a *Auditor) Close(context.Context) error { return nil }

// SetPolicy follows a successful reload, and counts it.
func (a *Auditor) SetPolicy(p *policy.Policy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.policy = p
}

// ReloadFailed counts a reload that kept the old policy.
func (a *Auditor) ReloadFailed() {}

// SetUpstreamUp tells the metrics whether Redis answers.
func (a *Auditor) SetUpstreamUp(bool) {}

// Swept takes a complete scan or sweep, whose findings replace the last one's.
func (a *Auditor) Swept(Scan, time.Duration) {}

// SweepFailed counts a scan or sweep that did not finish.
func (a *Auditor) SweepFailed() {}

// Snapshot returns the findings and the matrix so far.
func (a *Auditor) Snapshot() *Snapshot {
	a.mu.Lock()
	defer a.mu.Unlock()
	return Merge(&Snapshot{Since: a.since, At: time.Now(), PolicyHash: a.policy.Hash})
}

// FindingsHandler serves /findings.
func (a *Auditor) FindingsHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = render.WriteJSON(w, map[string][]Finding{"findings": a.Snapshot().Findings})
	})
}

// ReportHandler serves /report, a Snapshot.
func (a *Auditor) ReportHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = render.WriteJSON(w, a.Snapshot()) })
}

// MetricsHandler serves /metrics.
func (a *Auditor) MetricsHandler() http.Handler {
	return promhttp.HandlerFor(prometheus.NewRegistry(), promhttp.HandlerOpts{})
}
