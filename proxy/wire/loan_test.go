package wire_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/keybound/keybound/proxy/wire"
)

// socket takes up to room bytes at once, and the rest at the end of the turn.
type socket struct {
	wire.Port
	got          []byte
	room, writes int
	receive      func(p []byte)
}

func (s *socket) Receive(p []byte) { s.receive(p) }
func (s *socket) Sent()            {}
func (s *socket) Ended(error)      {}

func (s *socket) WriteNow(p []byte) int {
	p = p[:min(len(p), s.room)]
	s.got, s.writes = append(s.got, p...), s.writes+1
	return len(p)
}

func (s *socket) Sync() {
	s.got = append(s.got, s.Out.Bytes()...)
	s.Out.Reset()
}

func plug(board *wire.Board, room int) *socket {
	s := &socket{room: room}
	s.Port = wire.Port{Handler: s, Socket: s, Connected: true}
	board.Plug(&s.Port)
	return s
}

func TestNeighbouringPartsOfALargeReadLeaveInOneWrite(t *testing.T) {
	var board wire.Board
	from, to := plug(&board, 0), plug(&board, 1<<20)
	from.receive = func(p []byte) {
		to.Write(p[:10])
		to.Write(p[10:70_000])
		to.Write(p[70_000:])
	}
	from.Lend(make([]byte, 200_000))
	if to.writes != 1 || len(to.got) != 200_000 {
		t.Errorf("%d bytes left in %d writes", len(to.got), to.writes)
	}
}

func TestOutputKeepsItsOrderAndOutlivesTheReadThatItCameFrom(t *testing.T) {
	random, noise := rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})
	buffer := make([]byte, 256<<10)
	for range 300 {
		var board wire.Board
		from, to := plug(&board, 0), []*socket{plug(&board, 1<<20), plug(&board, random.IntN(60_000))}
		var want [2][]byte
		from.receive = func(p []byte) {
			for which := 0; len(p) > 0; {
				part := p[:min(len(p), random.IntN([]int{20, 70_000}[random.IntN(2)]))]
				p = p[len(part):]
				switch random.IntN(8) {
				case 0:
					continue
				case 1:
					which = 1 - which
				case 2:
					part = []byte("rewritten")
				}
				if want[which] = append(want[which], part...); random.IntN(8) == 0 {
					to[which].Stage(part)
					part = nil
				}
				to[which].Write(part)
			}
		}
		for range 2 {
			_, _ = noise.Read(buffer)
			from.Lend(buffer[:random.IntN(len(buffer))])
		}
		clear(buffer)
		board.Flush(true)
		for i := range to {
			if !bytes.Equal(to[i].got, want[i]) {
				t.Fatalf("socket %d got %d bytes, which are not the %d that were written", i, len(to[i].got), len(want[i]))
			}
		}
	}
}
