package certs_test

import (
	"crypto/tls"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/keybound/keybound/internal/certs"
	"github.com/keybound/keybound/internal/redistest"
)

func issue(authority *redistest.Authority, name string) certs.Files {
	cert, key := authority.Issue(name)
	return certs.Files{Cert: cert, Key: key, CA: authority.File}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen runs a server that greets whoever completes a handshake.
func listen(t *testing.T, files certs.Files) string {
	config, err := certs.Server(files, zap.NewNop())
	check(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "hello")
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

// greeter returns the name in the server's certificate, or "" if either side refuses.
func greeter(addr string, config func() *tls.Config) string {
	conn, err := tls.Dial("tcp", addr, config())
	if err != nil {
		return ""
	}
	defer conn.Close()
	if greeting, _ := io.ReadAll(conn); string(greeting) != "hello" {
		return ""
	}
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestBothSidesVerify(t *testing.T) {
	ours, theirs := redistest.NewAuthority(t), redistest.NewAuthority(t)
	addr := listen(t, issue(ours, "server"))
	good, stranger := issue(ours, "client"), issue(theirs, "client")
	for _, test := range []struct {
		name             string
		files            certs.Files
		serverName, want string
		verify           bool
	}{
		{"a client from the same authority gets in", good, "", "server", true},
		{"a client without a certificate does not", certs.Files{CA: ours.File}, "", "", true},
		{"nor one from another authority", certs.Files{Cert: stranger.Cert, Key: stranger.Key, CA: ours.File}, "", "", true},
		{"the system does not trust the server", certs.Files{Cert: good.Cert, Key: good.Key}, "", "", true},
		{"unless verification is off", certs.Files{Cert: good.Cert, Key: good.Key}, "", "server", false},
		{"the server may go by another of its names", good, "localhost", "server", true},
		{"but not by one that it lacks", good, "elsewhere", "", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			config, err := certs.Client(test.files, test.serverName, test.verify, zap.NewNop())
			check(t, err)
			if got := greeter(addr, config); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestNewFilesAreUsedOnceTheyFit(t *testing.T) {
	authority := redistest.NewAuthority(t)
	server, client := issue(authority, "first"), issue(authority, "client")
	addr := listen(t, server)
	config, err := certs.Client(client, "", true, zap.NewNop())
	check(t, err)
	after := func(step, want string, renames ...string) {
		t.Helper()
		for i := 0; i < len(renames); i += 2 {
			check(t, os.Rename(renames[i], renames[i+1]))
		}
		if got := greeter(addr, config); got != want {
			t.Errorf("after %s: got %q, want %q", step, got, want)
		}
	}

	second := issue(authority, "second")
	after("a certificate without its key", "first", second.Cert, server.Cert)
	after("its key", "second", second.Key, server.Key)

	successor := redistest.NewAuthority(t)
	third, nextClient := issue(successor, "third"), issue(successor, "client")
	after("a certificate from a new authority", "", third.Cert, server.Cert, third.Key, server.Key)
	after("that authority on both sides", "third", successor.File, authority.File, nextClient.Cert, client.Cert, nextClient.Key, client.Key)
	after("a file is removed", "third", server.Key, server.Key+".gone")
}

func TestBadFilesAreNamed(t *testing.T) {
	authority := redistest.NewAuthority(t)
	a, b := issue(authority, "a"), issue(authority, "b")
	for want, files := range map[string]certs.Files{
		"needs a certificate":            {CA: a.CA},
		"must be given together":         {Cert: a.Cert},
		"does not match":                 {Cert: a.Cert, Key: b.Key},
		"missing.pem":                    {Cert: a.Cert, Key: a.Key, CA: "missing.pem"},
		a.Key + " holds no PEM certific": {Cert: a.Cert, Key: a.Key, CA: a.Key},
	} {
		if _, err := certs.Server(files, zap.NewNop()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilesThatCouldNotBeUsedAreTriedAgainThoughTheyLookUnchanged(t *testing.T) {
	authority := redistest.NewAuthority(t)
	server, next := issue(authority, "first"), issue(authority, "second")
	addr := listen(t, server)
	key, err := os.ReadFile(next.Key)
	check(t, err)
	// Root reads a file whatever its mode, so here it is the content that is mended unseen.
	write := func(content []byte) {
		check(t, os.WriteFile(server.Key, content, 0o600))
		check(t, os.Chtimes(server.Key, time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	check(t, os.Rename(next.Cert, server.Cert))
	write(make([]byte, len(key)))
	if got := greeter(addr, authority.ClientConfig); got != "first" {
		t.Fatalf("got %q", got)
	}
	write(key)
	redistest.Eventually(t, func() error {
		if greeter(addr, authority.ClientConfig) != "second" {
			return errors.New("the old certificate is still in use")
		}
		return nil
	})
}

func TestAnExpiredCertificateIsToldOfOnce(t *testing.T) {
	authority := redistest.NewAuthority(t)
	for want, until := range []time.Duration{time.Hour, -time.Minute} {
		authority.Until = time.Now().Add(until)
		core, logs := observer.New(zap.WarnLevel)
		config, err := certs.Client(issue(authority, "client"), "", true, zap.New(core))
		check(t, err)
		atStart := logs.Len()
		if config(); atStart != want || logs.Len() != want {
			t.Errorf("with %v left: %v", until, logs.All())
		}
	}
}
