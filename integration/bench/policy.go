package main

import (
	"fmt"
	"strings"
)

// usualRules is the size of the policy wherever a cell does not vary it.
const usualRules = 200

// The keys of the loads. Each ends in a number of 12 digits.
const (
	productKey = "shop:cache:product:"
	counterKey = "shop:views:"
	cartKey    = "shop:cart:"
	feedKey    = "shop:feed:"
	jobsKey    = "shop:jobs:"
)

func numbered(prefix string, i int) string { return fmt.Sprintf("%s%012d", prefix, i) }

// canaryRule ends every policy: see (*keybound).confirmPolicy.
const canaryRule = `  - {name: canary, key: "canary:<id>", ttl: 1h, max_ttl: 2h, clamp: true}` + "\n"

var loadRules = []string{
	`{key: "shop:cache:product:<id:int>", type: string, ttl: 1h, max_ttl: 2h, clamp: true}`,
	`{key: "shop:views:<id>", type: string, ttl: 1h}`,
	`{key: "shop:cart:<id>", type: hash, ttl: 1h}`,
	`{key: "shop:feed:<id>", type: list, ttl: 1h, sliding: true, cap: 256, overflow: trim}`,
	`{key: "shop:jobs:<id>", type: list, ttl: 1h}`,
}

// Other services' rules, of which several share a prefix with the loads' keys.
var otherRules = []string{
	`{key: "svc%d:session:<id:uuid>", type: string, ttl: 30m, jitter: 10%%}`,
	`{key: "shop:cache:region%d:<country>:<id:int>", type: string, ttl: 10m}`,
	`{key: "tenant:<tenant>:queue%d:<state:wait|active>", type: list, ttl: 24h, cap: 1000, overflow: reject}`,
	`{key: "limit%d:<key...>", ttl: 60s}`,
	`{key: "shop:token%d:<hash:hex>", ttl: required}`,
	`{key: "<node:int>.reply%d.pidbox", type: list, ttl: 5m}`,
}

// policyOf is a policy of so many rules. Those of the loads come last, so that a
// matcher that tried rules in order would pay for them all.
func policyOf(rules int) string {
	var text strings.Builder
	text.WriteString("version: 1\nrules:\n")
	for i := range rules - len(loadRules) - 1 {
		fmt.Fprintf(&text, "  - "+otherRules[i%len(otherRules)]+"\n", i)
	}
	for _, rule := range loadRules {
		text.WriteString("  - " + rule + "\n")
	}
	return text.String() + canaryRule
}

// tenantKey is a key of the ith rule of tenantPolicy.
func tenantKey(i int) string { return numbered("shop:", i) + ":item:7" }

// tenantPolicy has a rule for each tenant, so that traffic can use every rule.
func tenantPolicy(tenants int) string {
	var text strings.Builder
	text.WriteString("version: 1\nrules:\n")
	for i := range tenants {
		fmt.Fprintf(&text, "  - {key: \"%s:item:<id>\", type: string, ttl: 1h}\n", numbered("shop:", i))
	}
	return text.String() + canaryRule
}
