package audit

const maxTemplates = 2048

// unmatched has one row for all keys that match no rule.
type unmatched struct {
	rows    []*row
	meter   *meter
	inBatch int
}

func newUnmatched() unmatched { return unmatched{meter: new(meter)} }

func (m *matrix) templateRow([]byte) *row {
	u := &m.unmatched
	if u.rows == nil {
		u.rows = append(u.rows, m.newRow("<key...>", u.meter))
	}
	return u.rows[0]
}

func (u *unmatched) resolve() {}

func (u *unmatched) label(r *row) string { return r.name }
