package main

func init() {
	register(suite{name: "cluster", about: "three primaries against one Redis", order: 70, cells: []cell{
		clusterCell(get, unpipelined), clusterCell(get, pipelined), clusterCell(set, pipelined),
	}})
}

func clusterCell(o operation, sh shape) cell {
	return cell{o.at(sh), func(l *lab) result {
		const alone, clustered = "keybound standalone", "keybound Cluster"
		one, three := l.startRedis(), l.startCluster(3)
		s := l.compare(append(
			l.keybounds(one, o.prepare(one, sh), serving{name: alone}),
			l.startKeybound(three, serving{name: clustered}).carrying(o.prepare(three, sh)))...)
		return s.result(s.against(proxyCPU, clustered, alone, 1.3))
	}}
}
