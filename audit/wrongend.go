package audit

import (
	"fmt"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

// pushes remembers the last push to recent lists. A key takes the place of any
// other that hashes to its slot, so the table never grows.
type pushes [8 << 10]push

type push struct {
	hash   uint64
	at     moment
	client *observe.Client
	end    command.End
	// mixed says that the other end was in use too.
	mixed bool
}

// judgeEnds remembers the end that a push used, and holds an LTRIM against it.
func (a *Auditor) judgeEnds(src *source, e *observe.Event, hash uint64) {
	if a.pushes == nil {
		a.pushes = new(pushes)
	}
	last := &a.pushes[hash%uint64(len(a.pushes))]
	recent := last.hash == hash && a.now-last.at <= graceOf(e)
	if e.Op == command.Write {
		if e.Applied {
			*last = push{hash, a.now, e.Client, e.End, recent && (last.mixed || last.end != e.End)}
		}
		return
	}
	keep := e.Keep
	if !keep.Counted || keep.Count == 0 || keep.End == command.NoEnd || (e.Rule == nil && e.Policy.Unmatched == policy.AllowUnmatched) {
		return
	}
	// Where both ends are in use, another client's push says nothing of this trim.
	if !recent || last.end == keep.End || (last.mixed && last.client != e.Client) {
		return
	}
	finding := a.record(src, policy.WrongEndTrim, e.Rule, Reported, 1, e.Key)
	finding.addr, finding.keep = e.Client.Addr, keep
}

func wrongEndFix(keep command.Keep) string {
	pushed, kept, right := "head", "tail", fmt.Sprintf("LTRIM 0 %d", keep.Count-1)
	if keep.End == command.Head {
		pushed, kept, right = kept, pushed, fmt.Sprintf("LTRIM -%d -1", keep.Count)
	}
	return fmt.Sprintf("the push adds at the %s and LTRIM keeps the %s, so a full list drops each new element; use %s", pushed, kept, right)
}
