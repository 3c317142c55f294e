package main

import "slices"

func init() {
	register(suite{name: "commands", about: "six commands, by clients, pipeline and size", order: 20, cells: sampledCells()})
	register(suite{name: "grid", about: "the same in every combination; not part of all", order: 21, onRequest: true, cells: gridCells()})
}

// sampledCells take each command through the usual shapes, and each end of each
// range through a read and a write.
func sampledCells() (cells []cell) {
	for _, o := range operations {
		cells = append(cells, commandCell(o, unpipelined), commandCell(o, pipelined))
	}
	for _, s := range []shape{
		{1, 1, 16}, {500, 1, 16}, {50, 100, 16}, {50, 4, 1 << 10}, {50, 1, 64 << 10}, {50, 1, mib},
	} {
		cells = append(cells, commandCell(get, s), commandCell(set, s))
	}
	return append(cells, commandCell(mget, shape{1, 100, 256}), commandCell(lrange, shape{500, 1, 256}))
}

func gridCells() (cells []cell) {
	for _, o := range operations {
		sizes := []int{16, 1 << 10, 64 << 10, mib}
		if o.name == incr.name {
			sizes = sizes[:1]
		}
		values := 1
		if o.name == mget.name || o.name == lrange.name {
			values = elements
		}
		for _, clients := range []int{1, 50, 500} {
			for _, pipeline := range []int{1, 16, 100} {
				for _, size := range sizes {
					// Past this much in flight, a cell measures the machine's memory.
					if clients*pipeline*values*size <= 64*mib {
						cells = append(cells, commandCell(o, shape{clients, pipeline, size}))
					}
				}
			}
		}
	}
	return cells
}

func commandCell(o operation, sh shape) cell {
	return cell{o.at(sh), func(l *lab) result {
		u := l.startRedis()
		work := o.prepare(u, sh)
		s := l.compare(slices.Concat(
			l.peers(u, work), l.keybounds(u, work, serving{mode: audit}), l.keybounds(u, work, serving{mode: enforce}))...)
		var goals []goal
		for _, name := range []string{"keybound " + audit, subject} {
			goals = append(goals, s.againstBest(throughput, name, 0.95), s.againstBest(latency, name, 1.05))
		}
		return s.result(goals...)
	}}
}
