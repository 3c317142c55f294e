// Package certs builds TLS configurations from PEM files, and picks up new
// files at the next handshake.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
)

const retryEvery = time.Second

// Files names the PEM files of one side of a connection. Any may be empty.
type Files struct {
	Cert, Key string
	// CA holds the authorities that the other side's certificate must come from.
	CA string
}

// Server returns a listener's configuration. With a CA, every client must show
// a certificate.
func Server(files Files, log *zap.Logger) (*tls.Config, error) {
	if files.Cert == "" {
		return nil, errors.New("a TLS listener needs a certificate and its key")
	}
	current, err := watch(files, log, func(config *tls.Config, authorities *x509.CertPool) {
		if authorities != nil {
			config.ClientCAs, config.ClientAuth = authorities, tls.RequireAndVerifyClientCert
		}
	})
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }}, nil
}

// Client returns the source of a dialer's configuration. Without a CA, servers
// are verified against the system's roots; without a serverName, against the
// host that is dialled.
func Client(files Files, serverName string, verify bool, log *zap.Logger) (func() *tls.Config, error) {
	return watch(files, log, func(config *tls.Config, authorities *x509.CertPool) {
		config.RootCAs, config.ServerName, config.InsecureSkipVerify = authorities, serverName, !verify
	})
}

func watch(files Files, log *zap.Logger, finish func(*tls.Config, *x509.CertPool)) (func() *tls.Config, error) {
	seen := files.stat()
	config, err := files.load(finish)
	if err != nil {
		return nil, err
	}
	var (
		mu sync.Mutex
		// retryAt is set while the files cannot be used. What mends them, such as a
		// new owner, need not show in their stamps.
		retryAt time.Time
		// told is the configuration whose certificate was reported as not valid.
		told *tls.Config
	)
	current := func() *tls.Config {
		mu.Lock()
		defer mu.Unlock()
		now := files.stat()
		if changed := !now.same(seen); changed || !retryAt.IsZero() && time.Now().After(retryAt) {
			seen, retryAt = now, time.Now().Add(retryEvery)
			// A certificate and its key are not replaced in the same instant.
			if next, err := files.load(finish); err == nil {
				config, retryAt = next, time.Time{}
				log.Info("TLS files reloaded", zap.String("cert", files.Cert), zap.String("ca", files.CA))
			} else if changed {
				log.Warn("new TLS files cannot be used; keeping the old ones", zap.Error(err))
			}
		}
		if told != config && len(config.Certificates) > 0 {
			if leaf := config.Certificates[0].Leaf; time.Now().After(leaf.NotAfter) || time.Now().Before(leaf.NotBefore) {
				told = config
				log.Warn("the certificate has expired or is not valid yet", zap.String("cert", files.Cert),
					zap.Time("not_before", leaf.NotBefore), zap.Time("not_after", leaf.NotAfter))
			}
		}
		return config
	}
	// The first call tells of an expired certificate at the start.
	current()
	return current, nil
}

func (f Files) load(finish func(*tls.Config, *x509.CertPool)) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("a certificate and its key must be given together")
	}
	if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("certificate %s with key %s: %w", f.Cert, f.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	var authorities *x509.CertPool
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, err
		}
		if authorities = x509.NewCertPool(); !authorities.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	finish(config, authorities)
	return config, nil
}

// stamps tell one version of the files from the next; a missing file's is nil.
type stamps [3]os.FileInfo

func (f Files) stat() (s stamps) {
	for i, path := range []string{f.Cert, f.Key, f.CA} {
		s[i], _ = os.Stat(path)
	}
	return s
}

func (s stamps) same(other stamps) bool {
	for i, a := range s {
		b := other[i]
		if a == nil && b == nil {
			continue
		}
		if !os.SameFile(a, b) || !a.ModTime().Equal(b.ModTime()) || a.Size() != b.Size() {
			return false
		}
	}
	return true
}
