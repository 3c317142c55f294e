// Package admin serves keybound's read-only HTTP port.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
)

// readyTimeout lets /readyz answer within a second, which is all that
// Kubernetes allows a probe by default.
const readyTimeout = 750 * time.Millisecond

// Options are what the port serves.
type Options struct {
	// Ready says why keybound should get no traffic, or returns nil. It is
	// called for /metrics too, which has a gauge of what it finds.
	Ready func(context.Context) error
	// Report serves /report and the dashboard.
	Findings, Metrics, Report http.Handler
	Log                       *zap.Logger
}

// NewServer returns the port's server, which answers GET and HEAD alone.
func NewServer(options Options) *http.Server {
	// Redis is asked only when somebody wants to know, so that the answer is
	// never old and an idle keybound sends it nothing.
	var probes singleflight.Group
	ready := func() error {
		_, err, _ := probes.Do("", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
			defer cancel()
			return nil, options.Ready(ctx)
		})
		return err
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		_ = ready()
		options.Metrics.ServeHTTP(w, r)
	})
	mux.Handle("GET /findings", options.Findings)
	mux.Handle("GET /", options.Report)

	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			mux.ServeHTTP(w, r)
		}),
		ReadTimeout:    5 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    90 * time.Second,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       zap.NewStdLog(options.Log),
	}
}
