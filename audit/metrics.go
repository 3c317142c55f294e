package audit

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The values of the label "result".
const (
	success = "success"
	failure = "failure"
)

// metrics are those that are set when something happens. The ones that follow
// from the traffic are read at each scrape: see collector.
type metrics struct {
	registry *prometheus.Registry

	latency                prometheus.Histogram
	upstreamUp, reloadOK   prometheus.Gauge
	reloads, sweeps        *prometheus.CounterVec
	sweptAt, sweepDuration prometheus.Gauge
	saveFailures           prometheus.Counter
}

func newMetrics(a *Auditor) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{a}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "keybound"}))
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	byResult := func(name, help string) *prometheus.CounterVec {
		counter := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"result"})
		counter.WithLabelValues(success)
		counter.WithLabelValues(failure)
		return counter
	}
	m := &metrics{
		registry: registry,
		latency: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "keybound_command_duration_seconds",
			Help:    "Time from forwarding a command to its reply, sampled. Blocking commands are left out.",
			Buckets: []float64{50e-6, 100e-6, 250e-6, 500e-6, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5},
		}),
		upstreamUp:    gauge("keybound_upstream_up", "Whether Redis answered the last probe."),
		reloadOK:      gauge("keybound_last_reload_successful", "Whether the policy file loaded when it was last read."),
		reloads:       byResult("keybound_reloads_total", "Reloads of the policy file."),
		sweeps:        byResult("keybound_sweeps_total", "Periodic sweeps."),
		sweptAt:       gauge("keybound_last_sweep_timestamp_seconds", "When the last complete sweep ran; 0 before the first."),
		sweepDuration: gauge("keybound_last_sweep_duration_seconds", "How long the last complete sweep took."),
		saveFailures: with.NewCounter(prometheus.CounterOpts{
			Name: "keybound_state_save_failures_total", Help: "Times that the state file could not be saved.",
		}),
	}
	m.reloadOK.Set(1)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "keybound_build_info", Help: "The version of keybound.", ConstLabels: prometheus.Labels{"version": a.options.Version},
	}).Set(1)
	if clients := a.options.Clients; clients != nil {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "keybound_clients", Help: "Connected clients."},
			func() float64 { return float64(clients()) })
	}
	return m
}

// MetricsHandler serves /metrics.
func (a *Auditor) MetricsHandler() http.Handler {
	// A compressor would add megabytes to the footprint of an idle proxy.
	return promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{DisableCompression: true, ErrorHandling: promhttp.ContinueOnError})
}

func (m *metrics) reloaded(ok bool) {
	result := failure
	if ok {
		result = success
	}
	m.reloads.WithLabelValues(result).Inc()
	m.reloadOK.Set(flag(ok))
}

func (m *metrics) swept(scan *Scan, took time.Duration) {
	m.sweeps.WithLabelValues(success).Inc()
	m.sweptAt.Set(float64(scan.At.Unix()))
	m.sweepDuration.Set(took.Seconds())
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
