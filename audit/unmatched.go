package audit

import (
	"github.com/keybound/keybound/internal/infer"
	"github.com/keybound/keybound/internal/render"
)

const maxTemplates = 2048

// unmatched has a row for each group of keys that match no rule. Inference bounds their number.
type unmatched struct {
	templates *infer.Templates
	// rows is indexed by infer.Group.
	rows  []*row
	meter *meter

	shapes shapes
	// inBatch counts the keys of the batch being judged.
	inBatch int
}

func newUnmatched() unmatched {
	return unmatched{templates: infer.New(maxTemplates), meter: new(meter)}
}

func (m *matrix) templateRow(key []byte) *row {
	u := &m.unmatched
	shape := u.shapes.of(key)
	if u.inBatch++; u.inBatch > exactPerBatch && shape.agreed >= trustAfter {
		return shape.row
	}
	group := u.templates.Add(key)
	for int(group) >= len(u.rows) {
		r := m.newRow("", u.meter)
		r.inferred, r.group = true, infer.Group(len(u.rows))
		u.rows = append(u.rows, r)
	}
	shape.learn(u.rows[group])
	return shape.row
}

// resolve names each row after the template that all keys so far point to.
// Rows that get the same name are added up in the snapshot.
func (u *unmatched) resolve() {
	for _, template := range u.templates.Resolve() {
		for _, group := range template.Groups {
			u.rows[group].name = render.Text(template.Text)
		}
	}
}

// label names a row for the log, which cannot take back a word that turns out to be someone's name.
func (u *unmatched) label(r *row) string {
	if !r.inferred {
		return r.name
	}
	return render.Text(u.templates.Label(r.group))
}
