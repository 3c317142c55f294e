package serve_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/report"
)

func TestKeyboundsThatShareAStateFileLoseNothingAndCountNothingTwice(t *testing.T) {
	t.Parallel()
	// Each step starts (+), stops (-) or kills (!) a keybound. Those that run then get a write each.
	for name, steps := range map[string]string{
		"in rolling restarts":          "+a +b -a +c !b",
		"when the newer one is undone": "+a +b !b",
		"when all end, and one starts": "+a +b +c -c !a !b +d",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			state := filepath.Join(t.TempDir(), "state.json")
			options := harness.Options{
				Upstream: redistest.Start(t).URL(), Flags: []string{"--state", state},
				Policy: "version: 1\nrules: [{key: 'closed:<id>', deny: true}]\n",
			}
			running := map[string]*harness.Proxy{}
			var written, saved uint64
			for step := range strings.FieldsSeq(steps) {
				proxy := running[step[1:]]
				delete(running, step[1:])
				switch step[0] {
				case '+':
					running[step[1:]] = harness.Serve(t, options)
				case '-':
					_ = proxy.Process().Signal(syscall.SIGTERM)
					proxy.Wait()
				case '!':
					proxy.Kill()
				}
				var admins []string
				for _, proxy := range running {
					redistest.Dial(t, proxy.Addr).Do("SET", "closed:1", "v")
					written, admins = written+1, append(admins, proxy.AdminAddr)
				}
				redistest.Eventually(t, func() error {
					got := denials(report.Load(t.Context(), nil, []string{state}))
					if got < saved || got > written {
						t.Fatalf("after %s, the file went from %d to %d of %d writes", step, saved, got, written)
					}
					saved = got
					return allOf(written, got, denials(report.Load(t.Context(), admins, []string{state})))
				})
			}

			for _, survivor := range running {
				redistest.Eventually(t, func() error {
					if shares, _ := filepath.Glob(state + ".share-*"); len(shares) > 0 {
						return fmt.Errorf("left over: %v", shares)
					}
					_, body := survivor.Get("/findings")
					var shown audit.Snapshot
					return allOf(written, denials(audit.LoadState(state)), denials(&shown, json.Unmarshal([]byte(body), &shown)))
				})
			}
		})
	}
}

func denials(snapshot *audit.Snapshot, err error) (count uint64) {
	if err == nil {
		for _, finding := range snapshot.Findings {
			count += finding.Count
		}
	}
	return count
}

func allOf(written, one, other uint64) error {
	if one != written || other != written {
		return fmt.Errorf("%d and %d of %d writes are counted", one, other, written)
	}
	return nil
}
