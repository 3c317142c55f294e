package hubserver

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"
)

// user is one person with one device, and the ids that stand in their keys.
type user struct {
	*conversation
	random *rand.Rand
	number int

	id, device, session, address string
	revoked                      []revocation
}

type revocation struct {
	key  string
	life time.Duration
}

func newUser(c *conversation, seed uint64, number int) *user {
	u := &user{conversation: c, random: rand.New(rand.NewPCG(seed, uint64(number))), number: number}
	u.id, u.device, u.session = u.uuid(), u.uuid(), u.uuid()
	u.address = u.ip().String()
	return u
}

func (u *user) hex(digits int) string {
	text := make([]byte, digits)
	for i := range text {
		text[i] = "0123456789abcdef"[u.random.IntN(16)]
	}
	return string(text)
}

func (u *user) uuid() string {
	return fmt.Sprintf("%s-%s-4%s-%x%s-%s", u.hex(8), u.hex(4), u.hex(3), 8+u.random.IntN(4), u.hex(3), u.hex(12))
}

// ip is the user's own address: IPv6 for every third, whose colons a template
// has to allow for.
func (u *user) ip() netip.Addr {
	n := u.number + 1
	if u.number%3 == 0 {
		return netip.AddrFrom16([16]byte{
			0x20, 0x01, 0x0d, 0xb8, byte(u.random.Uint32()), byte(u.random.Uint32()),
			13: byte(n >> 16), 14: byte(n >> 8), 15: byte(n),
		})
	}
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
}

// between picks a whole number of seconds.
func (u *user) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(u.random.Int64N(int64(most-least)+1))).Truncate(time.Second)
}
