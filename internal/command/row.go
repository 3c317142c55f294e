package command

// A parser appends the effects of a call that has its row's arity.
type parser func(dst []Effect, args [][]byte) []Effect

// read is a row that changes no data.
func read(name string, arity int, keys keyFinder) Spec {
	return Spec{Name: name, Arity: arity, Flags: Stateless, keys: keys}
}

// change is a write that servers accept at maxmemory.
func change(name string, arity int, keys keyFinder, effects parser) Spec {
	return Spec{Name: name, Arity: arity, Flags: Stateless | Writes, keys: keys, effects: effects}
}

// grow is a write that servers refuse at maxmemory.
func grow(name string, arity int, keys keyFinder, effects parser) Spec {
	return change(name, arity, keys, effects).with(DenyOOM)
}

// own is a row that stays on its client's own connection.
func own(name string, arity int) Spec { return Spec{Name: name, Arity: arity} }

// control is an own row that no script may call.
func control(name string, arity int) Spec { return own(name, arity).with(NoScript) }

func (s Spec) with(flags Flags) Spec     { s.Flags |= flags; return s }
func (s Spec) role(role Role) Spec       { s.Role = role; return s }
func (s Spec) replies(reply Reply) Spec  { s.Reply = reply; return s }
func (s Spec) spread(spread Spread) Spec { s.Spread = spread; return s }
func (s Spec) at(keys keyFinder) Spec    { s.keys = keys; return s }
func (s Spec) unshared() Spec            { s.Flags &^= Stateless; return s }

func (s Spec) blocksIf(blocks func(args [][]byte) bool) Spec { s.blocks = blocks; return s }

func (s Spec) blocking() Spec { return s.blocksIf(func([][]byte) bool { return true }) }
