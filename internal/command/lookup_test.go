package command_test

import (
	"strings"
	"testing"

	"github.com/keybound/keybound/internal/command"
)

// split takes a call apart at its spaces. "" is an empty word.
func split(call string) [][]byte {
	var args [][]byte
	for word := range strings.SplitSeq(call, " ") {
		args = append(args, []byte(strings.TrimPrefix(word, `""`)))
	}
	return args
}

func TestEveryRowIsFoundByItsNameInAnyCase(t *testing.T) {
	for id, spec := range command.All() {
		if spec.ID != id {
			t.Errorf("%s has ID %d at index %d", spec.Name, spec.ID, id)
		}
		for _, name := range []string{spec.Name, strings.ToLower(spec.Name)} {
			if command.Lookup(split(name)) != spec || command.Named(name) != spec {
				t.Errorf("%q does not find its row", name)
			}
		}
	}
}

func TestLookup(t *testing.T) {
	for _, c := range []struct{ name, call, want string }{
		{"an unknown command has no row", "NOSUCH k", ""},
		{"an empty name has no row", " k", ""},
		{"a long name is compared to its end", "ZREMRANGEBYSCORF k", ""},
		{"a subcommand is no command", "SETNAME x", ""},
		{"only letters are folded", "EVAL\x7fRO x 0", ""},
		{"a leading NUL is not skipped", "\x00GET k", ""},
		{"a bare container has its own row", "config", "CONFIG"},
		{"so has an unknown subcommand", "config nosuch", "CONFIG"},
		{"a subcommand belongs to one container", "config setname x", "CONFIG"},
		{"a name ends at a NUL, as it may in the server", "set\x00x k v", "SET"},
		{"and so does a subcommand", "config set\x00x a b", "CONFIG SET"},
	} {
		got := ""
		if spec := command.Lookup(split(c.call)); spec != nil {
			got = spec.Name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	if command.Lookup(nil) != nil {
		t.Error("a call without words has a row")
	}
}

func BenchmarkLookup(b *testing.B) {
	for _, call := range []string{"get k", "zremrangebyscore k 0 1", "client setname x", "nosuch k"} {
		b.Run(call, func(b *testing.B) {
			args := split(call)
			for b.Loop() {
				command.Lookup(args)
			}
		})
	}
}

func BenchmarkEffects(b *testing.B) {
	for _, call := range []string{"set k v", "set k v nx ex 60", "lpush k v", "expire k 60", "zadd k 1798881825785 m", "xadd k * f v"} {
		b.Run(call, func(b *testing.B) {
			args := split(call)
			spec, effects := command.Lookup(args), make([]command.Effect, 0, 1)
			for b.Loop() {
				spec.Effects(effects, args)
			}
		})
	}
}
