package wire

// loan is a large read that is passed on from where it lies. Neighbouring commands
// or replies of it then leave in one write, and are never copied.
type loan struct {
	input []byte
	// The borrower's output goes on with input[start:end].
	borrower   *Port
	start, end int
}

// Lend hands the port's handler bytes that lie in the driver's own memory.
func (p *Port) Lend(input []byte) {
	if len(input) < directBytes {
		p.Handler.Receive(input)
		return
	}
	l := &p.board.loan
	l.input = input
	p.Handler.Receive(input)
	l.settle()
	l.input = nil
}

// covers adds b to the port's output without a copy, if it can.
func (l *loan) covers(p *Port, b []byte) bool {
	// Slices of one array end at the same place, once they are stretched to their capacity.
	start := cap(l.input) - cap(b)
	lent := len(b) > 0 && start >= 0 && start < len(l.input) && &l.input[start] == &b[0]
	if l.borrower == p && lent && start == l.end {
		l.end += len(b)
		return true
	}
	if l.borrower == p || lent {
		l.settle()
	}
	if lent && p.Connected && p.Pending() == 0 {
		l.borrower, l.start, l.end = p, start, start+len(b)
	}
	return l.borrower == p
}

// settle makes the borrower write or copy what it has borrowed.
func (l *loan) settle() {
	if p := l.borrower; p != nil {
		l.borrower = nil
		p.take(l.input[l.start:l.end])
	}
}
