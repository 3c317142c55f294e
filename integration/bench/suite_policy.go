package main

func init() {
	register(suite{name: "policy", about: "many rules, many findings, unmatched keys", order: 50, cells: []cell{
		policyCell(audit), policyCell(enforce),
	}})
}

func policyCell(mode string) cell {
	return cell{set.at(pipelined) + "/" + mode, func(l *lab) result {
		u, value, small := l.startRedis(), pipelined.value(), policyOf(10)
		setting := func(key string, expiry ...string) load {
			work := pipelined.repeated(append([]string{"SET", key, value}, expiry...))
			work.raisesSuspects = len(expiry) == 0
			return work
		}
		var contenders []*contender
		for _, variant := range []struct {
			name, policy, finds string
			work                load
		}{
			{"10 rules", small, "", setting(productKey+anyNumber, "EX", "3600")},
			{"10,000 rules, one in use", policyOf(10_000), "", setting(productKey+anyNumber, "EX", "3600")},
			{"10,000 rules, all in use", tenantPolicy(pipelined.keys()), "", setting("shop:"+anyNumber+":item:7", "EX", "3600")},
			{"every TTL too long", small, "ttl-too-long", setting(productKey+anyNumber, "EX", "86400")},
			{"every TTL missing", small, "missing-ttl", setting(counterKey + anyNumber)},
			{"every key unmatched", small, "unmatched", setting("shop:other:product:"+anyNumber, "EX", "3600")},
		} {
			k := l.startKeybound(u, serving{name: variant.name, mode: mode, policy: variant.policy, finds: variant.finds})
			contenders = append(contenders, k.carrying(variant.work))
		}
		s := l.compare(contenders...)
		var goals []goal
		for _, f := range s[1:] {
			goals = append(goals, s.against(throughput, f.name, s[0].name, 0.9), s.against(proxyCPU, f.name, s[0].name, 1.1))
		}
		return s.result(goals...)
	}}
}
