package command_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/redistest"
)

func onEveryServer(t *testing.T, test func(t *testing.T, server *redistest.Server)) {
	for _, binary := range redistest.Binaries() {
		t.Run(binary, func(t *testing.T) { test(t, redistest.StartBinary(t, binary)) })
	}
}

// listed is what COMMAND says of a command.
type listed struct {
	name              string
	arity             int
	flags             []any
	first, last, step int
}

func (l listed) is(flag string) bool { return slices.Contains(l.flags, any(flag)) }

func listCommands(t *testing.T, client *redis.Client) (all []listed) {
	var add func(entries []any)
	add = func(entries []any) {
		for _, entry := range entries {
			f := entry.([]any)
			number := func(i int) int { return int(f[i].(int64)) }
			name := strings.ToUpper(strings.ReplaceAll(f[0].(string), "|", " "))
			all = append(all, listed{name, number(1), f[2].([]any), number(3), number(4), number(5)})
			add(f[9].([]any))
		}
	}
	entries, err := client.Do(t.Context(), "COMMAND").Slice()
	if err != nil || len(entries) < 200 {
		t.Fatalf("COMMAND listed %d commands: %v", len(entries), err)
	}
	add(entries)
	return all
}

// The table has the loosest arity and the strictest flags of all servers. These
// are the commands on which they differ.
var (
	arityDiffers    = lines("ZRANK; ZREVRANK; COMMAND GETKEYS; COMMAND GETKEYSANDFLAGS; CLUSTER REPLICATE; SCRIPT DEBUG")
	denyOOMDiffers  = lines("SUBSCRIBE; PSUBSCRIBE; SSUBSCRIBE")
	noScriptDiffers = lines("BLMOVE; BLPOP; BRPOP; BRPOPLPUSH; BZPOPMAX; BZPOPMIN; WAIT")
	scriptsThatMay  = lines("EVAL; EVALSHA; FCALL")
)

func TestTheTableAgreesWithCOMMAND(t *testing.T) {
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		for _, l := range listCommands(t, server.Client()) {
			spec := command.Named(l.name)
			if spec == nil {
				t.Errorf("%s has no row", l.name)
				continue
			}
			looser := slices.Contains(arityDiffers, l.name) && spec.Arity < 0 && spec.Accepts(max(l.arity, -l.arity))
			if spec.Arity != l.arity && !looser {
				t.Errorf("%s has arity %d, the server says %d", l.name, spec.Arity, l.arity)
			}
			for _, f := range []struct {
				name     string
				flag     command.Flags
				stricter []string
			}{
				{"write", command.Writes, scriptsThatMay},
				{"denyoom", command.DenyOOM, denyOOMDiffers},
				{"noscript", command.NoScript, noScriptDiffers},
				{"no_auth", command.NoAuth, nil},
			} {
				if has, want := spec.Flags&f.flag != 0, l.is(f.name) || slices.Contains(f.stricter, l.name); has != want {
					t.Errorf("%s: %s is %t, want %t", l.name, f.name, has, want)
				}
			}
			if spec.Flags&command.Stateless != 0 && (l.is("admin") || spec.Role != command.Plain) {
				t.Errorf("%s must not ride a shared link", l.name)
			}
			if blocks := spec.Blocks(filler(l.name, l.arity, 0, "BLOCK")); l.is("blocking") && !blocks {
				t.Errorf("%s can block", l.name)
			}
		}
	})
}

// filler is a call with extra words over the fewest that the arity allows.
func filler(name string, arity, extra int, word string) [][]byte {
	args := split(name)
	for len(args) < arity || arity < 0 && len(args) < extra-arity {
		args = append(args, []byte(word))
	}
	return args
}

func sampled() map[string][]string {
	byName := map[string][]string{}
	calls := slices.Clone(routed)
	for _, f := range families {
		calls = append(calls, f.calls...)
	}
	for _, call := range calls {
		name := command.Lookup(split(call)).Name
		byName[name] = append(byName[name], call)
	}
	return byName
}

func TestKeysAreWhereTheServerFindsThem(t *testing.T) {
	samples := sampled()
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		client := server.Client()
		for _, l := range listCommands(t, client) {
			spec := command.Named(l.name)
			switch {
			case spec == nil, l.name == "PUBSUB SHARDNUMSUB": // The server routes it by no channel.
			case l.is("movablekeys"):
				if len(samples[l.name]) == 0 {
					t.Errorf("%s finds its keys by its words, and needs a sample", l.name)
				}
				for _, call := range samples[l.name] {
					compareWithGetKeys(t, client, spec, call)
				}
			default:
				for _, extra := range []int{0, 6} {
					args := filler(l.name, l.arity, extra, "k")
					var want []int32
					for i := l.first; l.first > 0 && i <= (l.last+len(args))%len(args) && i < len(args); i += l.step {
						want = append(want, int32(i))
					}
					if got := spec.Keys(nil, args); !slices.Equal(got, want) {
						t.Errorf("%s: keys at %v, want %v", args, got, want)
					}
				}
			}
		}
	})
}

func compareWithGetKeys(t *testing.T, client *redis.Client, spec *command.Spec, call string) {
	args, request := split(call), []any{"COMMAND", "GETKEYS"}
	for _, word := range args {
		request = append(request, word)
	}
	var got []string
	for _, at := range spec.Keys(nil, args) {
		got = append(got, string(args[at]))
	}
	// Redis 7.0 cannot be asked about a call of two words.
	want, err := client.Do(t.Context(), request...).StringSlice()
	if (err != nil && len(args) > 2) || (err == nil && fmt.Sprint(got) != fmt.Sprint(want)) {
		t.Errorf("%s: keys %q, want %q (%v)", call, got, want, err)
	}
}

// unsampled are the writes that change no one key's content, or need a second server.
var unsampled = lines(`FLUSHALL; FLUSHDB; SWAPDB; TRIMSLOTS; CLUSTER FLUSHSLOT; PFDEBUG; ARSEEK
	FUNCTION DELETE; FUNCTION FLUSH; FUNCTION LOAD; FUNCTION RESTORE`)

func TestEveryWriteHasASample(t *testing.T) {
	samples := sampled()
	onEveryServer(t, func(t *testing.T, server *redistest.Server) {
		for _, l := range listCommands(t, server.Client()) {
			if l.is("write") && len(samples[l.name]) == 0 && !slices.Contains(unsampled, l.name) {
				t.Errorf("no sample confirms what %s does", l.name)
			}
		}
	})
}
