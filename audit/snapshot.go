package audit

import (
	"time"

	"github.com/keybound/keybound/policy"
)

// Version is the version of Snapshot's JSON. Adding a field does not raise it.
const Version = 1

// Snapshot is all that an Auditor knows: what /report serves and --state stores.
type Snapshot struct {
	Version int `json:"version"`
	// Instance is random, and stays the same for as long as a state file is kept.
	// It is empty where several were merged.
	Instance string `json:"instance,omitempty"`
	// Since and At are the start and the end of the time covered.
	Since time.Time `json:"since"`
	At    time.Time `json:"at"`
	// Mode and PolicyHash are those in force at At.
	Mode       string `json:"mode"`
	PolicyHash string `json:"policy_hash"`
	// Commands counts all commands, reads included.
	Commands uint64 `json:"commands"`
	// Findings are ranked. They include those of Scan, and dead invalidations.
	Findings []Finding `json:"findings"`
	// Rows are the policy's rules in order, touched or not, then the unmatched templates.
	Rows []Row `json:"rows"`
	// Unchecked counts by reason what could not be checked.
	Unchecked Counts `json:"unchecked"`
	// Folded counts the times that a client past a limit was counted as Others.
	Folded uint64 `json:"folded,omitempty"`
	// Pending counts the suspicions that still wait for their grace or their check.
	Pending int `json:"pending"`
	// History has the minutes that saw a violation, the oldest first.
	History []Minute `json:"history"`
	// Scan is the last complete scan or sweep, or nil.
	Scan *Scan `json:"scan,omitempty"`
}

// Row is a line of the keyspace matrix: a rule, or an inferred template.
type Row struct {
	// Name is the rule's name or the inferred template, as in Finding.Rule.
	Name string `json:"name"`
	// Rule is nil for unmatched keys.
	Rule *RuleSummary `json:"rule,omitempty"`
	DBs  []int        `json:"dbs,omitempty"`

	// Writes counts the writes and the scripts' declared keys, applied or not.
	// Writers splits them by client, and Types by the type they make.
	Writes  uint64 `json:"writes"`
	Writers Counts `json:"writers,omitempty"`
	Types   Counts `json:"types,omitempty"`
	// Commands counts every command that may change a key: also expiries, trims and deletes.
	Commands Counts `json:"commands,omitempty"`

	TTLs  TTLs  `json:"ttls"`
	Trims Trims `json:"trims"`
	// LargestSize is the most elements seen in a key, and LargestBytes the longest
	// string. Only replies and checks tell them, so they may be too low.
	LargestSize  int64 `json:"largest_size,omitempty"`
	LargestBytes int64 `json:"largest_bytes,omitempty"`

	// Removals counts the commands that delete keys or take elements out of them.
	Removals     Counts `json:"removals,omitempty"`
	DeleteHits   uint64 `json:"delete_hits"`
	DeleteMisses uint64 `json:"delete_misses"`
	// DeadDeletes are the dead invalidations in the making: they are findings once
	// DeleteMisses is 20, and are dropped at the first write or hit.
	DeadDeletes []Finding `json:"dead_deletes,omitempty"`

	// Refusable counts by kind the commands that enforce mode refuses. It can
	// hold what is no finding, since a refusal cannot wait for a follow-up.
	Refusable Counts `json:"refusable,omitempty"`
	// Unchecked counts the suspicions that Redis could not be asked about.
	Unchecked uint64 `json:"unchecked"`
	// SampleKeys is filled only under Options.ShowKeys.
	SampleKeys []string `json:"sample_keys,omitempty"`
}

// RuleSummary is what a report shows of a rule.
type RuleSummary struct {
	Templates []string `json:"templates"`
	Owner     string   `json:"owner,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Type      string   `json:"type,omitempty"`
	// Mode is the mode in force for the rule.
	Mode string `json:"mode"`
	// Bound says in words what bounds its keys: "ttl 1d, sliding, cap 256 (trim)".
	Bound string `json:"bound"`
}

// TTLs describes the expiries that the application itself sent.
type TTLs struct {
	// With and Without count the writes by whether they brought an expiry.
	With    uint64 `json:"with"`
	Without uint64 `json:"without"`
	// Expires and Persists count EXPIRE, PERSIST and their kin.
	Expires  uint64 `json:"expires"`
	Persists uint64 `json:"persists"`
	// Fields counts the expiries of hash fields, which the others leave out.
	Fields uint64 `json:"fields"`
	// Min and Max span the expiries of With and Expires; zero if there were none.
	Min Millis `json:"min_ms"`
	Max Millis `json:"max_ms"`
	// Missing counts the writes that were confirmed, after grace, to have left a
	// key without a TTL. It is a lower bound.
	Missing uint64 `json:"missing"`
}

// Trims describes the application's own trims.
type Trims struct {
	// Counted trims keep a number of elements, from Min to Max. Others go by
	// score, id or range.
	Counted uint64 `json:"counted"`
	Others  uint64 `json:"others"`
	Min     int64  `json:"min"`
	Max     int64  `json:"max"`
	// Approximate says that some were "MAXLEN ~".
	Approximate bool `json:"approximate,omitempty"`
}

// Minute counts one minute's violations.
type Minute struct {
	At         time.Time                  `json:"at"`
	Violations map[policy.Severity]uint64 `json:"violations"`
	// Actions splits the same violations by Action.
	Actions Counts `json:"actions"`
}

// Scan is what a scan or a sweep found among the keys already there.
type Scan struct {
	At time.Time `json:"at"`
	// Applied is true for a sweep that was allowed to change keys.
	Applied bool    `json:"applied"`
	Usage   []Usage `json:"usage"`
	// Findings need Kind, Rule, Action, Would, Severity, Count and Fix.
	// Auditor.Swept fills in the rest.
	Findings []Finding `json:"findings"`
}

// Usage is how much one rule or inferred template holds.
type Usage struct {
	// Name is as in Row.
	Name  string `json:"name"`
	Keys  int64  `json:"keys"`
	Bytes int64  `json:"bytes"`
}

// Millis is a duration in milliseconds.
type Millis int64

// Duration converts m.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

// Counts counts things by name.
type Counts map[string]uint64

// Total is the sum of the counts.
func (c Counts) Total() (total uint64) {
	for _, n := range c {
		total += n
	}
	return total
}

func (c *Counts) add(name string, n uint64) {
	if n == 0 {
		return
	}
	if *c == nil {
		*c = Counts{}
	}
	(*c)[name] += n
}

func (c *Counts) merge(other Counts) {
	for name, n := range other {
		c.add(name, n)
	}
}
