// Package wire is where the proxy's logic, which does no I/O, meets the drivers
// that move its bytes. Nothing in it is for concurrent use: a driver calls one
// board, and its ports' handlers, from one goroutine at a time.
package wire

// Handler is the logic behind a port.
type Handler interface {
	// Receive is given bytes that stay valid only during the call.
	Receive(p []byte)
	// Sent says that the socket has taken some of the port's output.
	Sent()
	// Ended says that nothing more will be received, or that the dial failed.
	Ended(err error)
}

// Socket is a driver's side of a port.
type Socket interface {
	// Sync brings the socket in line with its port: it writes the output, pauses
	// or resumes reading, and closes. It must not block.
	Sync()
	// WriteNow writes as much as the socket takes without waiting, and calls no handler.
	WriteNow(p []byte) (written int)
}

// directBytes is the size from which copying output costs more than a write of its own.
const directBytes = 32 << 10

// State is how far a port has been closed.
type State uint8

// The states, in the order that a port goes through them.
const (
	Open State = iota
	// HalfClosed ends the sending side once the output is written.
	HalfClosed
	// Closed closes the socket at once. The handler is not called again.
	Closed
)

// Port is one connection, as its handler wants it to be.
type Port struct {
	Handler Handler
	// Addr is the server to dial, or empty for a client.
	Addr string
	// Socket is nil until the driver has begun to dial.
	Socket Socket
	// Connected is set by the driver.
	Connected bool
	// Out is the output that the driver has not taken; Taken counts what it has
	// taken and not yet written.
	Out   Buffer
	Taken int
	// In is the input that the handler has not used. A driver may read into its spare room.
	In Buffer
	// Bulky tells the driver that the last command was a large one.
	Bulky bool

	board          *Board
	state          State
	paused, listed bool
	broken         bool
}

// Write queues output, and has it written at the end of the turn along with what was staged.
func (p *Port) Write(b []byte) {
	if l := &p.board.loan; l.input == nil || !l.covers(p, b) {
		p.take(b)
	}
}

func (p *Port) take(b []byte) {
	if p.broken {
		return
	}
	if len(b) >= directBytes && p.Connected && p.Pending() == 0 {
		b = b[p.Socket.WriteNow(b):]
	}
	p.Out.Write(b)
	p.touch()
}

// Stage queues output that may wait for the next Write.
func (p *Port) Stage(b []byte) {
	if p.board.loan.settle(); !p.broken {
		p.Out.Write(b)
	}
}

// Pending is the number of bytes that the socket has not taken, other than a loan.
func (p *Port) Pending() int { return p.Out.Len() + p.Taken }

// Pause stops or resumes reading.
func (p *Port) Pause(paused bool) {
	if p.paused != paused {
		p.paused = paused
		p.touch()
	}
}

// Paused reports whether the driver must not read.
func (p *Port) Paused() bool { return p.paused }

// Advance moves the port on to a later state.
func (p *Port) Advance(state State) {
	if state <= p.state {
		return
	}
	if p.state = state; state == Closed {
		p.Break()
	}
	p.touch()
}

// State is how far the port has been closed.
func (p *Port) State() State { return p.state }

// Break drops all output from now on. A driver calls it when a write fails, and
// goes on reading: what a client sent before it left must still be carried out.
func (p *Port) Break() {
	p.broken, p.Taken = true, 0
	p.Out.Reset()
}

func (p *Port) touch() {
	if p.listed {
		return
	}
	p.listed = true
	if p.Addr != "" {
		p.board.servers = append(p.board.servers, p)
	} else {
		p.board.clients = append(p.board.clients, p)
	}
}

// Board collects the ports that changed during one turn of a driver, so that
// each is written once however many commands or replies it got.
type Board struct {
	// Dial returns the socket of a new port to a server, and starts to connect it.
	Dial func(*Port) Socket

	servers, clients []*Port
	loan             loan
}

// Plug puts a port on the board. A port with an Addr is then dialled.
func (b *Board) Plug(p *Port) {
	p.board = b
	p.touch()
}

// Flush syncs the clients' ports that changed, and the servers' too if asked. Those
// come first, so that Redis works while the clients are written to. It reports
// whether that has changed more of them.
func (b *Board) Flush(servers bool) (again bool) {
	if servers {
		b.sync(&b.servers)
	}
	b.sync(&b.clients)
	return servers && len(b.servers) > 0
}

func (b *Board) sync(ports *[]*Port) {
	// A handler that is told of progress may change more ports, so the list can grow.
	for i := 0; i < len(*ports); i++ {
		p := (*ports)[i]
		p.listed = false
		if p.Socket == nil && p.state != Closed {
			p.Socket = b.Dial(p)
		}
		if p.Socket != nil {
			p.Socket.Sync()
		}
	}
	clear(*ports)
	*ports = (*ports)[:0]
}
