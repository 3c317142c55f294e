package audit

import (
	"iter"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy/observe"
)

const (
	// maxSuspects is what can be checked in a few seconds. Suspects that are owed
	// a repair have room of their own, since one that is dropped leaves a key unbounded.
	maxSuspects    = 16 << 10
	maxOwed        = 256 << 10
	maxKeyBytes    = 32 << 20
	maxSpare       = 1 << 10
	maxSpareBytes  = 256
	initialBuckets = 1 << 10
)

// suspect is one kind that may hold of one key, through the writes of one source.
type suspect struct {
	hash uint64
	// sibling is the next in the table's bucket; prev and next are those in queue.
	sibling    *suspect
	source     *source
	queue      *queue
	prev, next *suspect

	kind policy.Kinds
	// repaired says that the proxy has made the repair; mends, that the rule's mode
	// asks for one; owed, that the proxy left it to the auditor.
	repaired, mends, owed bool
	// slides says that a TTL which is there is to be renewed, and renewing that Redis showed one.
	slides, renewing bool
	// away says that a trip to Redis holds the suspect, rewritten that a write came
	// meanwhile, and gone that a follow-up did.
	away, rewritten, gone bool
	late                  observe.Lateness
	end                   command.End
	// holds is the key's type, as Redis last showed it.
	holds command.Type
	// sure says that the kind held after a write, and that nothing but writes has come since.
	sure bool
	// retried says that a repair has had no effect once.
	retried bool
	// looks counts the times in a row that Redis has confirmed it, tries those it could not be asked.
	looks, tries uint8
	batch        uint32

	// count is the writes from first to last.
	count       uint64
	first, last moment
	due, grace  moment
	client      *observe.Client
	rule        *policy.Rule
	would       Action
	db          int
	key         []byte

	// limit is the on_value TTL, or zero after an expiry, which does not show the value.
	// excess is how far past the cap the first write went.
	limit  time.Duration
	excess int64
	// added spans the deadlines that keybound may have given the key.
	added span
	seen  sighting
}

// sighting is what Redis showed of a suspect.
type sighting struct {
	// first and last are when it was asked.
	first, last moment
	// deadline spans the moments at which the key may expire, or have expired.
	deadline span
	size     int64
	// limit is the on_value TTL that ttl is past.
	ttl, limit time.Duration
}

type span struct{ from, to moment }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }

// table finds the suspects of a key. Keys are told apart by a seeded 64-bit hash.
type table struct {
	buckets               []*suspect
	count, owed, keyBytes int
	spare                 *suspect
	spares                int
}

func (t *table) bucket(hash uint64) **suspect { return &t.buckets[hash&uint64(len(t.buckets)-1)] }

// admits lets a source hold at most eight times the room that is left, so that
// however many flood the table, there is room for one that seldom needs it.
func (t *table) admits(src *source, owed bool, key []byte) bool {
	room := maxSuspects - (t.count - t.owed)
	if owed {
		room = maxOwed - t.owed
	}
	return (src.pending == 0 || src.pending < 8*room) && t.keyBytes+len(key) <= maxKeyBytes
}

// add returns a new suspect, in the table and in no queue.
func (t *table) add(src *source, hash uint64, key []byte, owed bool) *suspect {
	if 2*t.count >= len(t.buckets) {
		t.grow()
	}
	s := t.spare
	if s == nil {
		s = new(suspect)
	} else {
		t.spare, t.spares = s.sibling, t.spares-1
	}
	buffer, bucket := s.key[:0], t.bucket(hash)
	buffer = append(buffer, key...)
	*s = suspect{}
	s.hash, s.sibling, s.source, s.owed, s.key = hash, *bucket, src, owed, buffer
	*bucket = s
	t.tally(s, 1)
	return s
}

func (t *table) tally(s *suspect, n int) {
	t.count += n
	t.keyBytes += n * len(s.key)
	s.source.pending += n
	if s.owed {
		t.owed += n
	}
}

func (t *table) grow() {
	old := t.buckets
	t.buckets = make([]*suspect, max(initialBuckets, 2*len(old)))
	for _, s := range old {
		for s != nil {
			moved, bucket := s, t.bucket(s.hash)
			s, moved.sibling, *bucket = s.sibling, *bucket, moved
		}
	}
}

func (t *table) remove(s *suspect) {
	link := t.bucket(s.hash)
	for *link != s {
		link = &(*link).sibling
	}
	*link = s.sibling
	s.leaveQueue()
	t.tally(s, -1)
	s.gone = true
	if !s.away && t.spares < maxSpare && cap(s.key) <= maxSpareBytes {
		s.sibling, t.spare, t.spares = t.spare, s, t.spares+1
	}
}

// shed lets go of what a burst has left behind.
func (t *table) shed() {
	if t.count == 0 && len(t.buckets) > initialBuckets {
		*t = table{}
	}
}

// all yields each suspect, which the caller may remove.
func (t *table) all() iter.Seq[*suspect] {
	return func(yield func(*suspect) bool) {
		for _, s := range t.buckets {
			for s != nil {
				next := s.sibling
				if !yield(s) {
					return
				}
				s = next
			}
		}
	}
}

// queue is a list of suspects that any of them can leave.
type queue struct{ head, tail *suspect }

func (q *queue) pushBack(s *suspect)  { q.link(s, q.tail, nil) }
func (q *queue) pushFront(s *suspect) { q.link(s, nil, q.head) }

func (q *queue) link(s, prev, next *suspect) {
	s.queue, s.prev, s.next = q, prev, next
	q.join(prev, s)
	q.join(s, next)
}

func (q *queue) join(prev, next *suspect) {
	if prev == nil {
		q.head = next
	} else {
		prev.next = next
	}
	if next == nil {
		q.tail = prev
	} else {
		next.prev = prev
	}
}

func (s *suspect) leaveQueue() {
	if s.queue != nil {
		s.queue.join(s.prev, s.next)
		s.queue, s.prev, s.next = nil, nil, nil
	}
}
