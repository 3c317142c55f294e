package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/keybound/keybound/internal/certs"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy"
	"github.com/keybound/keybound/proxy/session"
)

type serveCmd struct {
	policyFlags
	Listen string `default:"127.0.0.1:6380" placeholder:"ADDR" help:"Where clients connect: host:port, or a unix socket's path. Default: ${default}."`
	upstreamFlags
	Admin         string   `placeholder:"ADDR" help:"Serve the dashboard, /findings, /report, /metrics, /healthz and /readyz here. Off by default."`
	State         string   `placeholder:"FILE" help:"Keep the findings and the matrix in this file, across restarts."`
	SweepEvery    duration `placeholder:"DURATION" help:"Sweep at this interval; a dry run in audit mode. Off by default."`
	SweepRate     uint32   `default:"20000" placeholder:"N" help:"The most keys that a sweep looks at in a second; 0 lifts the limit. Default: ${default}."`
	ShowKeys      bool     `help:"Add sample keys to findings and reports."`
	ProtectedMode bool     `default:"true" help:"Refuse other hosts where Redis's protected mode would. On unless =false."`
	Wait          duration `default:"3s" placeholder:"DURATION" help:"How long to wait for Redis at the start. Default: ${default}."`
	DrainTimeout  duration `default:"10s" placeholder:"DURATION" help:"How long commands in flight have after SIGTERM. Default: ${default}."`

	TLSCert     string `group:"TLS to clients" name:"tls-cert" placeholder:"FILE" help:"Speak TLS, with this certificate."`
	TLSKey      string `group:"TLS to clients" name:"tls-key" placeholder:"FILE" help:"The certificate's private key."`
	TLSClientCA string `group:"TLS to clients" name:"tls-client-ca" placeholder:"FILE" help:"Admit only clients with a certificate from these authorities."`

	Share      bool   `group:"Tuning" default:"true" help:"Carry stateless commands over shared links to Redis. On unless =false."`
	Driver     string `group:"Tuning" placeholder:"NAME" help:"epoll or goroutines. Default: epoll on Linux without TLS."`
	Loops      uint16 `group:"Tuning" placeholder:"N" help:"How many event loops. Default: one for two cores, at most 4."`
	MaxClients uint32 `group:"Tuning" placeholder:"N" help:"Most clients at once. Default: what the limit on open files allows."`
	SplitMSET  bool   `group:"Tuning" name:"split-mset" help:"In a cluster, let MSET span slots, which costs its atomicity."`

	logFlags
}

func (*serveCmd) Help() string {
	return `Without --policy it audits all traffic, for report and learn. SIGHUP reloads the policy. SIGTERM drains.

Examples:

  keybound serve --upstream redis://127.0.0.1:6379 --admin 127.0.0.1:9380
  keybound serve --policy policy.yaml --mode enforce --sweep-every 1h
  keybound serve --policy policy.yaml --upstream redis+sentinel://s1:26379,s2:26379/mymaster
  keybound serve --policy policy.yaml --listen :6380 --tls-cert tls.crt --tls-key tls.key`
}

func (c *serveCmd) Run() error {
	log := c.logger()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// A log reader that goes away must not take the proxy with it.
	signal.Ignore(syscall.SIGPIPE)
	running, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()

	options, err := c.stackOptions(log)
	if err != nil {
		return err
	}
	s, err := startStack(running, options)
	if err != nil {
		if running.Err() != nil {
			return nil
		}
		return err
	}
	fields := []zap.Field{zap.String("listen", s.Addr), zap.Stringer("upstream", s.Upstream)}
	if s.AdminAddr != "" {
		fields = append(fields, zap.String("admin", s.AdminAddr))
	}
	log.Info("listening", append(append(fields, policyFields(options.Policy)...), zap.String("version", version()))...)

	awaitSweep := s.sweepEvery(running, time.Duration(c.SweepEvery), int(c.SweepRate), c.ShowKeys)
	for running.Err() == nil {
		select {
		case <-hangups:
			s.reload(c.load)
		case <-running.Done():
		}
	}
	return c.shutDown(s, awaitSweep)
}

func (c *serveCmd) stackOptions(log *zap.Logger) (options stackOptions, err error) {
	options = stackOptions{
		Upstream: c.upstreamFlags, Listen: c.Listen, Admin: c.Admin, State: c.State, ShowKeys: c.ShowKeys,
		Wait: time.Duration(c.Wait), Unprotected: !c.ProtectedMode, Log: log,
		Proxy: proxy.Options{Driver: proxy.Driver(c.Driver), Loops: int(c.Loops), MaxClients: int(c.MaxClients), SplitMSET: c.SplitMSET},
	}
	if c.Listen == "" {
		return options, errors.New("--listen is empty: write host:port, or the absolute path of a unix socket")
	}
	if !c.Share {
		options.Proxy.Sharing = session.Never
	}
	if files := (certs.Files{Cert: c.TLSCert, Key: c.TLSKey, CA: c.TLSClientCA}); files != (certs.Files{}) {
		if options.Proxy.TLS, err = certs.Server(files, log); err != nil {
			return options, fmt.Errorf("TLS to clients: %w", err)
		}
	}
	options.Policy, err = c.load()
	return options, err
}

// shutDown ends within the drain timeout, or at once on a second signal.
func (c *serveCmd) shutDown(s *stack, awaitSweep func()) error {
	patient, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	ctx, cancel := context.WithTimeout(patient, time.Duration(c.DrainTimeout))
	defer cancel()

	s.log.Info("draining", zap.Int("clients", s.proxy.Clients()), zap.Duration("timeout", time.Duration(c.DrainTimeout)))
	s.drain(ctx)
	awaitSweep()
	if err := s.stop(ctx); err != nil {
		s.log.Error("stopped", zap.Error(err))
		return exitCode(exitFailed)
	}
	s.log.Info("stopped")
	return nil
}

// duration is a flag that is written as in a policy, where 1d is a day.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		*d = 0
		return nil
	}
	parsed, err := policy.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}
