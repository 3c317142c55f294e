package main

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/keybound/keybound/internal/certs"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/route"
)

// defaultUpstream is no kong default, so that a command can tell whether the
// flag was given.
const defaultUpstream = "redis://127.0.0.1:6379"

// upstreamFlags say which Redis a command works on.
type upstreamFlags struct {
	Upstream           string `placeholder:"URL" help:"The Redis: redis://[user:password@]host:port, rediss://..., unix:///path, redis+sentinel://host:port,host:port/master or redis+cluster://host:port,host:port. ${upstream_note=Default: redis://127.0.0.1:6379}."`
	UpstreamCA         string `group:"TLS to Redis" name:"upstream-ca" placeholder:"FILE" help:"Trust these authorities instead of the system's."`
	UpstreamCert       string `group:"TLS to Redis" placeholder:"FILE" help:"Show Redis this certificate."`
	UpstreamKey        string `group:"TLS to Redis" placeholder:"FILE" help:"The certificate's private key."`
	UpstreamServerName string `group:"TLS to Redis" placeholder:"NAME" help:"Expect this name in Redis's certificate instead of its host."`
	UpstreamInsecure   bool   `group:"TLS to Redis" help:"Do not verify Redis's certificate."`
}

// open returns an upstream that has answered keybound's own user.
func (f upstreamFlags) open() (*route.Upstream, error) {
	upstream, err := f.openUnchecked(zap.NewNop())
	if err != nil {
		return nil, err
	}
	if _, err := upstream.Check(context.Background()); err != nil {
		return nil, errors.Join(err, upstream.Close())
	}
	return upstream, nil
}

func (f upstreamFlags) openUnchecked(log *zap.Logger) (*route.Upstream, error) {
	options := route.Options{Log: log}
	files := certs.Files{Cert: f.UpstreamCert, Key: f.UpstreamKey, CA: f.UpstreamCA}
	if files != (certs.Files{}) || f.UpstreamServerName != "" || f.UpstreamInsecure {
		var err error
		if options.TLS, err = certs.Client(files, f.UpstreamServerName, !f.UpstreamInsecure, log); err != nil {
			return nil, fmt.Errorf("TLS to Redis: %w", err)
		}
	}
	if f.Upstream == "" {
		f.Upstream = defaultUpstream
	}
	return route.Open(f.Upstream, options)
}

// policyFlags say which policy a command applies.
type policyFlags struct {
	Policy string `placeholder:"FILE" help:"The policy file."`
	Mode   string `placeholder:"MODE" help:"Override the file's mode: audit, repair or enforce."`
}

// load reads the policy. Without --policy it is the empty one, in audit mode.
func (f policyFlags) load() (*policy.Policy, error) {
	loaded := policy.Empty()
	if f.Policy != "" {
		var err error
		if loaded, err = policy.Load(f.Policy); err != nil {
			return nil, err
		}
	}
	if f.Mode == "" {
		return loaded, nil
	}
	mode, err := policy.ParseMode(f.Mode)
	if err != nil {
		return nil, fmt.Errorf("--mode: %w", err)
	}
	if f.Policy == "" && mode != policy.Audit {
		return nil, fmt.Errorf("--mode %s needs --policy; keybound learn drafts one", mode)
	}
	return loaded.WithMode(mode), nil
}

// require is load for the commands that mean nothing without a policy.
func (f policyFlags) require() (*policy.Policy, error) {
	if f.Policy == "" {
		return nil, errors.New("--policy is required; keybound learn drafts one")
	}
	return f.load()
}
