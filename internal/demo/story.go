package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/hubserver"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/report"
)

// traffic is enough for every fault to show.
var traffic = hubserver.Traffic{Users: 20, Backlog: 400}

// outcome is what the traffic left in Redis.
type outcome struct {
	hubserver.Tally
	// revocations counts the keys of revoked tokens, and intact those with their full life.
	revocations, intact int
}

// Tell plays the same traffic in audit mode and in enforce mode, and prints
// what keybound found and what it changed.
func Tell(ctx context.Context, w io.Writer, start Starter) error {
	fmt.Fprint(w, "hub-server is a service with a few bugs in how it uses Redis. Its traffic\n"+
		"now goes through keybound to an embedded Redis, under configs/hub-server.yaml.\n\n")

	fmt.Fprint(w, "1. Audit mode changes nothing, and reports what is wrong.\n\n")
	before, err := act(ctx, start, policy.Audit, func(s *stage) error { return showFindings(ctx, w, s) })
	if err != nil {
		return err
	}

	fmt.Fprint(w, "2. Enforce mode bounds the same traffic, with no change to the service.\n\n")
	var refusal redis.Error
	const stray = "debug:dump"
	after, err := act(ctx, start, policy.Enforce, func(s *stage) error {
		if err := s.service.Set(ctx, stray, "1", 0).Err(); !errors.As(err, &refusal) {
			return errors.Join(errors.New("a write that matches no rule was not refused"), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := showOutcomes(w, before, after); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "\nIt refuses what it cannot repair, such as a key that no rule covers:\n\n  > SET %s 1\n  -%s\n", stray, refusal)
	return err
}

// act plays the traffic on a new stage, which is then left to next.
func act(ctx context.Context, start Starter, mode policy.Mode, next func(*stage) error) (o outcome, err error) {
	s, err := newStage(start, mode)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	began := time.Now()
	transcript, err := traffic.Play(ctx, s.service)
	if err != nil {
		return o, err
	}
	keys, err := hubserver.ReadKeys(ctx, s.direct)
	if err != nil {
		return o, err
	}
	o = outcome{Tally: keys.Tally(), revocations: len(transcript.Revocations)}
	for name, life := range transcript.Revocations {
		if keys[name].TTL >= life-time.Since(began)-time.Second {
			o.intact++
		}
	}
	return o, next(s)
}

func showFindings(ctx context.Context, w io.Writer, s *stage) error {
	if err := s.Auditor.Settle(ctx); err != nil {
		return err
	}
	return report.WriteFindings(w, render.Plain, s.Auditor.Snapshot().Findings)
}

func showOutcomes(w io.Writer, before, after outcome) error {
	var rows [][]string
	for _, row := range []struct {
		label  string
		figure func(outcome) string
	}{
		{"keys", func(o outcome) string { return strconv.Itoa(o.Keys) }},
		{"keys that never expire", func(o outcome) string { return strconv.Itoa(o.NoTTL) }},
		{"lists past their cap", func(o outcome) string { return strconv.Itoa(o.PastCap) }},
		{"longest list", func(o outcome) string { return strconv.Itoa(o.LongestList) }},
		{"an acknowledged command stays", func(o outcome) string { return policy.FormatDuration(o.AckedLife) }},
		{"revocations with their full life", func(o outcome) string { return fmt.Sprintf("%d of %d", o.intact, o.revocations) }},
	} {
		rows = append(rows, []string{row.label, row.figure(before), row.figure(after)})
	}
	return render.Plain.Table(w, []string{"left in Redis", "audit", "enforce"}, rows)
}
