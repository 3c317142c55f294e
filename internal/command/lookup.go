package command

import (
	"math/bits"
	"slices"
	"strings"
)

var (
	all      []*Spec
	byName   = map[string]*Spec{}
	commands index
)

func init() {
	rows := slices.Concat(keyRows, stringRows, hashRows, listRows, setRows, zsetRows, streamRows,
		arrayRows, moduleRows, scriptRows, connectionRows, serverRows, clusterRows)
	children := map[string][]*Spec{}
	for id := range rows {
		spec := &rows[id]
		spec.ID = id
		all = append(all, spec)
		byName[spec.Name] = spec
		container, _, nested := strings.Cut(spec.Name, " ")
		if !nested {
			container = ""
		}
		children[container] = append(children[container], spec)
	}
	for container, specs := range children {
		if container == "" {
			commands = newIndex(specs)
		} else {
			byName[container].subcommands = newIndex(specs)
		}
	}
}

// All lists the rows in the order of their IDs. Callers must not change it.
func All() []*Spec { return all }

// Named returns the row of a name such as "get" or "CONFIG SET", or nil.
func Named(name string) *Spec { return byName[strings.ToUpper(name)] }

// Lookup returns the row of a call, or nil for an unknown command. A container
// with no subcommand, or an unknown one, gets the container's own row.
func Lookup(args [][]byte) *Spec {
	if len(args) == 0 {
		return nil
	}
	spec := commands.find(args[0])
	if spec != nil && spec.subcommands != nil && len(args) > 1 {
		if sub := spec.subcommands.find(args[1]); sub != nil {
			return sub
		}
	}
	return spec
}

// index is an open-addressed table of names, a power of two in size and at most
// a quarter full. Most names fit its first word, so a hit costs one comparison.
type index []slot

type slot struct {
	head uint64
	name string
	spec *Spec
}

const headBytes = 8

func newIndex(specs []*Spec) index {
	x := make(index, 4<<bits.Len(uint(len(specs))))
	for _, spec := range specs {
		name := spec.Name[strings.IndexByte(spec.Name, ' ')+1:]
		head, i := pack([]byte(name))
		for x[i&(len(x)-1)].spec != nil {
			i++
		}
		x[i&(len(x)-1)] = slot{head, name, spec}
	}
	return x
}

func pack(name []byte) (head uint64, hash int) {
	for _, b := range name[:min(len(name), headBytes)] {
		head = head<<8 | uint64(upper(b))
	}
	return head, int((head + uint64(len(name))) * 0x9E3779B97F4A7C15 >> 48)
}

func (x index) find(name []byte) *Spec {
	head, i := pack(name)
	for ; ; i++ {
		s := &x[i&(len(x)-1)]
		if s.spec == nil {
			break
		}
		if s.head == head && len(s.name) == len(name) && (len(name) <= headBytes || is(name, s.name)) {
			return s.spec
		}
	}
	// A server compares names as C strings, and may well run "SET\x00x" as SET.
	if before := beforeNUL(name); len(before) < len(name) {
		return x.find(before)
	}
	return nil
}
