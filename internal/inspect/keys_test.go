package inspect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/inspect"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
)

func run(t *testing.T, client *redis.Client, script string) {
	t.Helper()
	if err := client.Eval(t.Context(), script+" return 1", nil).Err(); err != nil {
		t.Fatal(err)
	}
}

func state(t *testing.T, client *redis.Client, request inspect.Request) inspect.State {
	t.Helper()
	states, err := inspect.Keys(t.Context(), client, []inspect.Request{{Key: "absent", Want: inspect.Size}, request})
	if err != nil {
		t.Fatal(err)
	}
	return states[1]
}

func TestKeysReadsEachType(t *testing.T) {
	client := redistest.Start(t).Client()
	run(t, client, `
		redis.call('SET', 'string', 'hello')
		redis.call('XGROUP', 'CREATE', 'empty', 'g', 0, 'MKSTREAM')
		for i = 1, 700 do
			local word = i == 600 and string.rep('x', 70) or 'w' .. i
			redis.call('HSET', 'hash', i, word) redis.call('RPUSH', 'list', word) redis.call('SADD', 'set', word)
			redis.call('ZADD', 'zset', i, word) redis.call('XADD', 'stream', '*', 'f', word)
		end`)
	if got := state(t, client, inspect.Request{Key: "empty", Want: inspect.Size, Rule: &policy.Rule{Type: "stream"}}); got.Type != "stream" {
		t.Errorf("an empty stream: %+v", got)
	}
	for _, want := range []policy.Stored{
		{Type: "string", Size: 5, LongestValue: 5},
		{Type: "hash", Size: 700, LongestValue: 70},
		{Type: "list", Size: 700, LongestValue: 70},
		{Type: "set", Size: 700, LongestValue: 70},
		{Type: "zset", Size: 700, LongestValue: 70},
		{Type: "stream", Size: 700, LongestValue: 70},
	} {
		for _, rule := range []*policy.Rule{nil, {}, {Type: want.Type}, {Type: "set"}, {Type: "string"}} {
			got := state(t, client, inspect.Request{Key: want.Type, Want: inspect.Size | inspect.Memory | inspect.Elements | inspect.FieldTTLs, Rule: rule})
			if got.Stored != want || got.Memory == 0 || got.Err != nil {
				t.Errorf("under %+v: got %+v, want %+v", rule, got, want)
			}
		}
	}
}

func TestATTLOfMillenniaDoesNotWrapRound(t *testing.T) {
	client := redistest.Start(t).Client()
	run(t, client, `redis.call('SET', 'k', 'v', 'EX', '1800000000000')`)
	if got := state(t, client, inspect.Request{Key: "k"}); got.TTL < 200*365*24*time.Hour {
		t.Errorf("TTL %v", got.TTL)
	}
}

func TestAKeyThatMayNotBeReadIsNotMissing(t *testing.T) {
	server := redistest.Start(t, "--user", "some", "on", ">pw", "~open*", "+@all", "-memory")
	run(t, server.Client(), `redis.call('MSET', 'open', 'v', 'secret', 'v')`)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "some", Password: "pw"})
	defer client.Close()
	states, err := inspect.Keys(t.Context(), client, []inspect.Request{{Key: "open", Want: inspect.Memory}, {Key: "secret"}, {Key: "open-gone"}})
	if err != nil {
		t.Fatal(err)
	}
	if states[0] != (inspect.State{Stored: policy.Stored{Type: "string"}}) {
		t.Errorf("without MEMORY: %+v", states[0])
	}
	if !inspect.Refused(states[1].Err, "NOPERM") || strings.Contains(states[1].Err.Error(), "secret") {
		t.Errorf("forbidden: %+v", states[1])
	}
	if states[2] != (inspect.State{}) {
		t.Errorf("missing: %+v", states[2])
	}
}

func TestALostConnectionIsAnError(t *testing.T) {
	server := redistest.Start(t)
	client := server.Client()
	server.Kill()
	if states, err := inspect.Keys(t.Context(), client, []inspect.Request{{Key: "k"}}); err == nil || states[0].Err == nil {
		t.Errorf("got %+v, %v", states, err)
	}
}

func TestOnValueFindsTextAcrossTheEdgeOfAPart(t *testing.T) {
	client := redistest.Start(t).Client()
	rule := &policy.Rule{OnValue: []policy.OnValue{{Contains: []byte("acked"), TTL: time.Hour}}}
	for offset, want := range map[int]time.Duration{0: time.Hour, 1<<20 - 2: time.Hour, 3 << 20: time.Hour} {
		key := fmt.Sprint(offset)
		run(t, client, fmt.Sprintf(`redis.call('SETRANGE', '%s', %d, 'acked') redis.call('SETRANGE', 'no%s', %d, 'asked')`, key, offset, key, offset))
		if got := state(t, client, inspect.Request{Key: key, Want: inspect.OnValue, Rule: rule}); got.Limit != want {
			t.Errorf("text at %d: limit %v", offset, got.Limit)
		}
		if got := state(t, client, inspect.Request{Key: "no" + key, Want: inspect.OnValue, Rule: rule}); got.Limit != 0 {
			t.Errorf("other text at %d: limit %v", offset, got.Limit)
		}
	}
}

func TestAHashExpiresOnlyIfEveryFieldDoes(t *testing.T) {
	for _, binary := range redistest.Binaries() {
		client := redistest.StartBinary(t, binary).Client()
		run(t, client, `
			for i = 1, 1000 do
				for _, key in ipairs{'all', 'most'} do
					redis.call('HSET', key, i, 'v') redis.pcall('HEXPIRE', key, 100, 'FIELDS', 1, i)
				end
			end
			redis.call('HSET', 'most', 'kept', 'v')`)
		supported := client.HPTTL(t.Context(), "all", "1").Err() == nil
		for key, want := range map[string]bool{"all": supported, "most": false} {
			if got := state(t, client, inspect.Request{Key: key, Want: inspect.FieldTTLs}); got.FieldsExpire != want || got.Err != nil {
				t.Errorf("%s, %s: %+v", binary, key, got)
			}
		}
	}
}
