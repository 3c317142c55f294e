package command_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/redistest"
)

// keyState is a key as a server holds it. The zero keyState is no key.
type keyState struct {
	Type string
	// Deadline is in Unix milliseconds, or -1.
	Deadline float64
	Size     int64
	Content  string
}

// snapshot holds the keys of the first databases, by "db/key".
type snapshot map[string]keyState

// A stream's content leaves out its consumer groups, which are no part of any effect.
const snapshotScript = `
local sizers, keys = cjson.decode(ARGV[1]), {}
for db = 0, 2 do
  redis.call('SELECT', db)
  for _, key in ipairs(redis.call('KEYS', '*')) do
    local kind = redis.call('TYPE', key).ok
    local content = kind == 'stream' and cjson.encode(redis.call('XRANGE', key, '-', '+')) or redis.call('DUMP', key)
    keys[db .. '/' .. key] = {Type = kind, Deadline = redis.call('PEXPIRETIME', key),
      Size = redis.call(sizers[kind], key), Content = redis.sha1hex(content)}
  end
end
return cjson.encode(keys)`

// world runs calls on a real server, each from a fresh start.
type world struct {
	t      *testing.T
	raw    *redistest.Raw
	look   string
	dumped string
}

func newWorld(t *testing.T, server *redistest.Server) *world {
	sizers := map[string]string{}
	for _, kind := range command.Types() {
		sizers[kind.String()] = kind.SizeCommand()
	}
	sizers["string"] = "STRLEN"
	encoded, _ := json.Marshal(sizers)
	w := &world{t: t, raw: server.Raw(), look: redistest.Encode("EVAL", snapshotScript, "0", string(encoded))}
	w.raw.Do("SET", "a", "5")
	w.dumped = bulk(w.raw.Do("DUMP", "a"))
	return w
}

func bulk(reply string) string {
	_, body, _ := strings.Cut(reply, "\r\n")
	return strings.TrimSuffix(body, "\r\n")
}

// starts are the states that a call meets. For the keys a, b and c in turn: "-"
// is missing, "p" persistent, "t" has a TTL, and "w" has the wrong type.
var starts = []string{"---", "ppp", "ttt", "t-p", "-tp", "pt-", "wpp"}

// run gives the call's reply, and the keys before and after it.
func (w *world) run(f family, start string, args [][]byte) (before snapshot, reply string, after snapshot) {
	setup := []string{"FLUSHALL"}
	for i, state := range start {
		key := string(rune('a' + i))
		switch state {
		case 'w':
			setup = append(setup, "SADD "+key+" x")
		case 'p', 't':
			setup = append(setup, lines(strings.ReplaceAll(f.seed, "KEY", key))...)
		}
		if state == 't' {
			setup = append(setup, "EXPIRE "+key+" "+strconv.Itoa(1000*(i+1)))
		}
	}
	var request strings.Builder
	for _, call := range setup {
		request.WriteString(redistest.Encode(strings.Fields(call)...))
	}
	// Inside MULTI nothing blocks.
	w.raw.Write(request.String() + w.look + redistest.Encode("MULTI") + redistest.Encode(w.words(args)...) + redistest.Encode("EXEC") + w.look)
	for range setup {
		w.raw.Read()
	}
	before = w.snapshot()
	w.raw.Read()
	w.raw.Read()
	reply = strings.TrimPrefix(w.raw.Read(), "*1\r\n")
	return before, reply, w.snapshot()
}

func (w *world) words(args [][]byte) (words []string) {
	for _, word := range args {
		words = append(words, string(word))
	}
	if at := slices.Index(words, "DUMPED"); at >= 3 {
		words[at] = w.dumped
	}
	return words
}

func (w *world) snapshot() (keys snapshot) {
	reply := w.raw.Read()
	if err := json.Unmarshal([]byte(bulk(reply)), &keys); err != nil {
		w.t.Fatalf("snapshot %q: %v", reply, err)
	}
	return keys
}

func failed(reply string) bool { return reply[0] == '-' }

func null(reply string) bool { return reply == "$-1\r\n" || reply == "*-1\r\n" || reply == "_\r\n" }
