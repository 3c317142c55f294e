// Package report presents a snapshot: the keyspace matrix and the ranked risks,
// as text, as a gate for CI, and as the dashboard.
package report

import (
	"fmt"
	"strings"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
)

// Report is a snapshot with its findings gathered into risks. Its JSON holds the
// snapshot's, so it can be read again as a state file.
type Report struct {
	*audit.Snapshot
	Risks []Risk `json:"risks"`
	// Unconfirmed is filled only for a test suite.
	Unconfirmed []Unconfirmed `json:"unconfirmed,omitempty"`
	// Gate is nil unless findings can fail the command.
	Gate *Outcome `json:"gate,omitempty"`
}

// Unconfirmed is the writes under a rule that never saw an expiry, but left no key without one.
type Unconfirmed struct {
	Rule   string `json:"rule"`
	Writes uint64 `json:"writes"`
}

// New reports on the snapshot with no gate.
func New(snapshot *audit.Snapshot) *Report { return Gate{}.Judge(snapshot) }

// coverage says how much traffic the report rests on.
func (r *Report) coverage() string {
	return fmt.Sprintf("%s in %s, ending %s", render.Counted(r.Commands, "command"),
		roughly(r.At.Sub(r.Since)), r.At.UTC().Format("2006-01-02 15:04 UTC"))
}

// unchecked is the number of things that keybound could not judge, or has not yet.
func (r *Report) unchecked() uint64 {
	n := r.Unchecked.Total() + uint64(max(r.Pending, 0))
	for _, u := range r.Unconfirmed {
		n += u.Writes
	}
	return n
}

// blindSpots says, a sentence each, what the report cannot vouch for.
func (r *Report) blindSpots() []string {
	var spots []string
	if r.Commands == 0 {
		spots = append(spots, "No command reached keybound, so no traffic was checked.")
	}
	for _, reason := range mostFirst(r.Unchecked) {
		if n := r.Unchecked[reason]; n > 0 {
			spots = append(spots, blindSpot(reason, n))
		}
	}
	if r.Pending > 0 {
		spots = append(spots, render.Counted(r.Pending, "write")+" still in grace, and not yet judged.")
	}
	for _, u := range r.Unconfirmed {
		spots = append(spots, fmt.Sprintf("%s under %s and never an expiry, but no key was left to confirm the fault. "+
			"If the tests clean up, do it before the run instead.", render.Counted(u.Writes, "write"), u.Rule))
	}
	return spots
}

// The reasons in Snapshot.Unchecked that mean Redis could not be asked.
const noRights, redisDown = "no_rights", "redis_down"

var reasons = map[string]struct{ noun, rest string }{
	"script":          {"script call", ": only declared keys are seen. Run keybound scan to find any others."},
	"unknown_command": {"command", " that keybound does not know, passed on unread."},
	"queue_full":      {"write", " dropped from the audit because traffic outran it."},
	"table_full":      {"write", " not followed up, because too many were in grace at once."},
	"flushed":         {"write", " flushed away within grace. If tests clean up, do it before the run instead."},
	"shutdown":        {"write", " still in grace when keybound stopped."},
	noRights:          {"write", " that keybound's own user may not look up. Give --upstream a user who may."},
	redisDown:         {"write", " that could not be looked up, because Redis did not answer."},
}

func blindSpot(reason string, n uint64) string {
	if words, known := reasons[reason]; known {
		return render.Counted(n, words.noun) + words.rest
	}
	return fmt.Sprintf("%s: %s.", render.Text(strings.ReplaceAll(reason, "_", " ")), render.Number(n))
}

// allClear stands where there is no risk to list.
func (r *Report) allClear() string {
	if len(r.blindSpots()) > 0 {
		return "No findings in what was checked."
	}
	return "No findings."
}
