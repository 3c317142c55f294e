package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/keybound/keybound/integration/harness"
)

// The modes that cells run in.
const (
	audit   = "audit"
	enforce = "enforce"
)

// afterGrace is how long keybound needs to finish checking a run's writes.
const afterGrace = 2500 * time.Millisecond

// serving says how to run keybound. Its zero value is the binary under test, in
// enforce mode with the usual policy.
type serving struct {
	name, binary, mode, policy string
	flags                      []string
	// finds is a kind of finding that the load has to raise.
	finds string
}

// keybound is a running `keybound serve`.
type keybound struct {
	*process
	serving
	addr, admin, policyFile string
	upstream                *upstream
}

func (l *lab) startKeybound(u *upstream, s serving) *keybound {
	s.mode = cmp.Or(s.mode, enforce)
	s.name = cmp.Or(s.name, "keybound "+s.mode)
	if s.policy == "" {
		s.policy = policyOf(usualRules)
	}
	k := &keybound{serving: s, addr: l.freeAddr(), admin: l.freeAddr(), policyFile: l.file(s.policy), upstream: u}
	k.process = l.start(cmp.Or(s.binary, l.Keybound), slices.Concat([]string{
		"serve", "--listen", k.addr, "--admin", k.admin, "--upstream", u.url, "--policy", k.policyFile, "--mode", s.mode,
	}, s.flags, l.ServeFlag)...).listening(k.admin)
	l.await(func() error {
		_, err := k.fetch("/readyz")
		return err
	})
	return k
}

// keybounds starts the binary under test, and before it the baseline if there is one.
func (l *lab) keybounds(u *upstream, work load, s serving) []*contender {
	k := l.startKeybound(u, s)
	subject := k.carrying(work)
	if l.Baseline == "" {
		return []*contender{subject}
	}
	s.name, s.binary = baselineOf(k.name), l.Baseline
	return []*contender{l.startKeybound(u, s).carrying(work), subject}
}

func baselineOf(name string) string { return name + " (baseline)" }

// carrying makes keybound a contender whose figures count only if its policy was on.
func (k *keybound) carrying(work load) *contender {
	c := &contender{name: k.name, addr: k.addr, upstream: k.upstream, proxy: k.process, load: work}
	if work.raisesSuspects && k.mode == audit {
		c.settle = afterGrace
	}
	c.verify = func() {
		k.confirmPolicy(work)
		k.confirmFindings()
	}
	return c
}

// confirmPolicy writes a key with too long a TTL, which enforce mode has to
// lower and audit mode to leave.
func (k *keybound) confirmPolicy(work load) {
	l, key := k.lab, "canary:"+portOf(k.addr)
	conn, err := dial(l.ctx, k.addr, work.tls)
	l.check(err)
	defer conn.Close()
	l.check(conn.send(encode(nil, "SET", key, "1", "EX", "86400")))
	l.check(conn.receive(1))
	ttl, err := k.upstream.client.TTL(l.ctx, key).Result()
	l.check(err)
	if lowered := ttl <= 2*time.Hour; ttl <= 0 || lowered != (k.mode == enforce) {
		l.check(fmt.Errorf("%s is not in %s mode: a write left a TTL of %s", k.name, k.mode, ttl))
	}
}

// confirmFindings makes sure that the canary was seen, and that the load's keys
// met the rules meant for them.
func (k *keybound) confirmFindings() {
	k.lab.await(func() error {
		findings := k.findings()
		canary, found := false, k.finds == ""
		for _, f := range findings {
			if f.Kind == "unmatched" && k.finds != f.Kind {
				k.lab.check(fmt.Errorf("%s has no rule for %s", k.name, f.Rule))
			}
			canary = canary || f.Rule == "canary"
			found = found || (f.Kind == k.finds && f.Rule != "canary")
		}
		if !canary || !found {
			return fmt.Errorf("%s should report the canary and %q, and reports %v", k.name, k.finds, findings[:min(len(findings), 5)])
		}
		return nil
	})
}

func (k *keybound) findings() []harness.Finding {
	var page struct{ Findings []harness.Finding }
	body, err := k.fetch("/findings")
	k.lab.check(err)
	k.lab.check(json.Unmarshal(body, &page))
	return page.Findings
}

// fetch gets a path from the admin port.
func (k *keybound) fetch(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(k.lab.ctx, http.MethodGet, "http://"+k.admin+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
