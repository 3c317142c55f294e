package hubserver

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/redistest"
)

func play(t *testing.T, traffic Traffic) (*Transcript, *redis.Client) {
	t.Helper()
	client := redis.NewClient(Options(redistest.Start(t).Addr))
	t.Cleanup(func() { _ = client.Close() })
	transcript, err := traffic.Play(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	return transcript, client
}

func TestTheSeedAloneDecidesTheTranscript(t *testing.T) {
	serial, _ := play(t, Traffic{Workers: 1})
	concurrent, _ := play(t, Traffic{Workers: 40})
	if err := concurrent.Diff(serial); err != nil {
		t.Error(err)
	}
	if other, _ := play(t, Traffic{Seed: 1}); other.Diff(serial) == nil {
		t.Error("another seed gave the same transcript")
	}
}

func TestEachTemplateGetsItsCommands(t *testing.T) {
	transcript, _ := play(t, Traffic{})
	for template, want := range map[string]string{
		"session:members:ID":                      "DEL SET",
		"session:meta:ID":                         "DEL",
		"user:profile:ID":                         "DEL",
		"user:friends:ID":                         "DEL",
		"session:seq:ID":                          "EXPIRE INCR SET",
		"rt_blacklist:.+":                         "SET",
		"at_blacklist:ID":                         "SET",
		"ratelimit:.+":                            "EVALSHA EXPIRE INCR",
		"device_route:ID":                         "EXPIRE HDEL HLEN HSET",
		"kicked:ID":                               "SET",
		"rate_limit:.+":                           "EXPIRE ZADD ZCARD ZREMRANGEBYSCORE",
		"pending_tasks:ID":                        "DEL EXPIRE LPUSH LTRIM",
		"pending_tasks:ID:device:ID:targets":      "DEL EXPIRE SADD SREM",
		"pending_tasks:ID:device:ID:target:ID":    "EXPIRE RPUSH",
		"pending_tasks:ID:device:ID:target_order": "EXPIRE RPUSH",
		"pending_controls:ID:device:ID":           "EXPIRE LREM LTRIM RPUSH",
		"oidc:state:ID":                           "GETDEL SET",
		"relay:cmd:ID":                            "SET",
		"migration:legacy-seq-sync:v1":            "SETNX",
	} {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(template, "ID", "[^:]+") + "$")
		seen := map[string]bool{}
		for _, exchange := range transcript.Exchanges {
			if pattern.MatchString(exchange.Key) {
				seen[exchange.Command] = true
			}
		}
		if got := strings.Join(slices.Sorted(maps.Keys(seen)), " "); got != want {
			t.Errorf("%s got %q, want %q", template, got, want)
		}
	}
}

func TestAPlainRedisIsLeftWithTheFaults(t *testing.T) {
	_, client := play(t, Traffic{})
	keys, err := ReadKeys(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	if got := keys.Tally(); got != (Tally{Keys: len(keys), NoTTL: 1, PastCap: 4, LongestList: 302, AckedLife: day}) {
		t.Errorf("the keys come to %+v", got)
	}
}
