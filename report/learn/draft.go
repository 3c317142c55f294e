// Package learn drafts a commented policy from the keys in Redis and from the
// traffic that a keybound has seen.
package learn

import (
	"context"
	"fmt"
	"slices"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/infer"
	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/policy/template"
	"github.com/keybound/keybound/proxy/route"
)

// maxGroups leaves room for thousands of templates, in some tens of megabytes at worst.
const maxGroups = 2 * infer.DefaultLimit

// Draft gathers what is known of a keyspace, in bounded memory.
type Draft struct {
	// given are the templates of the policy that the traffic ran under. They stay
	// as their owner wrote them.
	given       []*rule
	givenSet    *template.Set
	givenOwners []*rule

	templates *infer.Templates
	// groups is indexed by infer.Group.
	groups    []evidence
	libraries libraries

	traffic *audit.Snapshot
	keys    int64
	// gaps say what the draft could not take into account.
	gaps []string
}

// New starts a draft from traffic, which may be nil.
func New(traffic *audit.Snapshot) *Draft {
	d := &Draft{templates: infer.New(maxGroups), libraries: newLibraries(), traffic: traffic}
	if traffic != nil {
		for i := range traffic.Rows {
			d.addRow(&traffic.Rows[i])
		}
	}
	d.givenSet, d.givenOwners = template.NewSet(entriesOf(d.given)), ownersOf(d.given)
	return d
}

func (d *Draft) addRow(row *audit.Row) {
	if row.Rule == nil {
		// The empty key has a row, but no template.
		if parsed, err := template.Parse(render.Text(row.Name)); err == nil && row.Name != audit.DenyCommands {
			e := d.group(d.templates.AddTemplate(parsed))
			e.addRow(row)
			e.coveredBy(d.libraries.meet(sampleOf(parsed), e.soleType()))
		}
		return
	}
	if d.libraries.meetRule(row) {
		return
	}
	given := &rule{}
	for _, text := range row.Rule.Templates {
		if parsed, err := template.Parse(render.Text(text)); err == nil {
			given.templates = append(given.templates, parsed)
		}
	}
	if len(given.templates) > 0 {
		given.addRow(row)
		d.given = append(d.given, given)
	}
}

func (d *Draft) group(group infer.Group) *evidence {
	if int(group) == len(d.groups) {
		d.groups = append(d.groups, evidence{})
	}
	return &d.groups[group]
}

// AddKey takes one stored key.
func (d *Draft) AddKey(db int, key []byte, stored policy.Stored) {
	d.keys++
	if entry := d.givenSet.Match(db, key); entry >= 0 {
		d.givenOwners[entry].addKey(db, stored)
		return
	}
	e := d.group(d.templates.Add(key))
	e.addKey(db, stored)
	e.coveredBy(d.libraries.meet(key, stored.Type))
}

// ReadKeys takes the keys of a walk, which changes nothing in Redis.
func (d *Draft) ReadKeys(ctx context.Context, upstream *route.Upstream, walk inspect.Walk) error {
	var key []byte
	denied := 0
	coverage, err := walk.Run(ctx, upstream, func(batch *inspect.Batch) error {
		for i, state := range batch.States {
			if state.Type != "" {
				key = append(key[:0], batch.Requests[i].Key...)
				d.AddKey(batch.Place.DB, key, state.Stored)
			} else if state.Err != nil {
				denied++
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the keys: %w", err)
	}
	d.gaps = slices.Concat(d.gaps, coverage.Gaps)
	if denied > 0 {
		d.gaps = append(d.gaps, "Redis denied a look at "+render.Counted(denied, "key"))
	}
	if coverage.Sampled {
		d.gaps = append(d.gaps, "the keys are a sample, so rare templates may be missing")
	}
	return nil
}
