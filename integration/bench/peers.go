package main

import (
	"fmt"
	"strconv"
)

// The contenders that goals name.
const (
	direct    = "direct"
	twemproxy = "twemproxy"
	haproxy   = "HAProxy"
)

// peers starts the other proxies before a Redis, and lists it first.
func (l *lab) peers(u *upstream, work load) []*contender {
	all := []*contender{u.direct(work), l.startTwemproxy(u, work), l.startHAProxy(u, work, "")}
	if l.Predixy != "" {
		all = append(all, l.startPredixy(u, work))
	}
	return all
}

// bufferBytes is the buffer size that each peer is given: large values need
// fewer system calls with more than the usual 16 KiB.
func (work load) bufferBytes() int {
	if work.valueBytes > 16<<10 {
		return 256 << 10
	}
	return 16 << 10
}

func (u *upstream) direct(work load) *contender {
	return &contender{name: direct, addr: u.addr, upstream: u, load: work}
}

func (l *lab) startPeer(name, addr string, u *upstream, work load, program string, args ...string) *contender {
	return &contender{name: name, peer: true, addr: addr, upstream: u, load: work, proxy: l.start(program, args...).listening(addr)}
}

// startTwemproxy uses one server connection, on which it batches best, and no
// timeout, which would cost it a timer for each request.
func (l *lab) startTwemproxy(u *upstream, work load) *contender {
	addr := l.freeAddr()
	config := l.file(fmt.Sprintf(`bench:
  listen: %s
  redis: true
  hash: fnv1a_64
  distribution: modula
  backlog: 4096
  preconnect: true
  server_connections: 1
  servers:
   - %s:1
`, addr, u.addr))
	return l.startPeer(twemproxy, addr, u, work, "nutcracker", "--conf-file", config, "--output", l.file(""),
		"--mbuf-size", strconv.Itoa(work.bufferBytes()), "--pid-file", l.file(""),
		"--stats-addr", "127.0.0.1", "--stats-port", portOf(l.freeAddr()))
}

// startHAProxy forwards TCP, and ends TLS if it is given a certificate.
func (l *lab) startHAProxy(u *upstream, work load, certificate string) *contender {
	addr := l.freeAddr()
	bind := addr
	if certificate != "" {
		bind += " ssl crt " + certificate
	}
	config := l.file(fmt.Sprintf(`global
  nbthread 1
  maxconn 1500
  tune.bufsize %d
listen bench
  mode tcp
  bind %s
  timeout connect 10s
  timeout client 10m
  timeout server 10m
  server redis %s
`, work.bufferBytes(), bind, u.addr))
	return l.startPeer(haproxy, addr, u, work, "haproxy", "-db", "-f", config)
}

func (l *lab) startPredixy(u *upstream, work load) *contender {
	addr := l.freeAddr()
	config := l.file(fmt.Sprintf(`Bind %s
WorkerThreads 1
BufSize %d
LogInfoSample 0
LogNoticeSample 0
Authority {
    Auth {
        Mode write
    }
}
StandaloneServerPool {
    RefreshMethod fixed
    Group bench {
        + %s
    }
}
`, addr, work.bufferBytes(), u.addr))
	return l.startPeer("predixy", addr, u, work, l.Predixy, config)
}
