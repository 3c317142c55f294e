package upstream

// queue holds a link's readers in the order of their commands.
type queue struct {
	ring        []Reader
	first, size int
}

func (q *queue) at(i int) *Reader { return &q.ring[(q.first+i)&(len(q.ring)-1)] }

func (q *queue) push(r Reader) {
	if q.size == len(q.ring) {
		grown := make([]Reader, max(2*q.size, 4))
		for i := range q.size {
			grown[i] = *q.at(i)
		}
		q.ring, q.first = grown, 0
	}
	*q.at(q.size) = r
	q.size++
}

func (q *queue) pop() {
	if q.size == 0 {
		return
	}
	*q.at(0) = nil
	q.first++
	if q.size--; q.size == 0 && len(q.ring) > 2048 {
		*q = queue{}
	}
}

func (q *queue) front() Reader {
	if q.size == 0 {
		return nil
	}
	return *q.at(0)
}
