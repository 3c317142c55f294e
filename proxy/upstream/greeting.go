package upstream

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"

	"github.com/keybound/keybound/internal/resp"
)

// Login is what decides how Redis answers a stateless command.
type Login struct {
	User  string
	DB    int
	RESP3 bool
	// Password counts only if the client has Authenticated; else Redis let it in as the default user.
	Password      string
	Authenticated bool
}

// Protocol is the version that HELLO takes.
func (l *Login) Protocol() string {
	if l.RESP3 {
		return "3"
	}
	return "2"
}

// Greeting is the commands that give a new link the login.
func (l *Login) Greeting() (commands [][]byte) {
	if l.Authenticated {
		commands = append(commands, resp.Encode("AUTH", l.User, l.Password))
	}
	// HELLO needs no ACL right, and fails if Redis wants a password.
	commands = append(commands, resp.Encode("HELLO", l.Protocol()))
	if l.DB != 0 {
		commands = append(commands, resp.Encode("SELECT", strconv.Itoa(l.DB)))
	}
	return commands
}

var errGreeting = errors.New("the server refused the connection's greeting")

// checker reads a reply that is for no client. If it has a link, the reply is
// part of that link's greeting.
type checker struct {
	link  *Link
	reply []byte
}

func (c *checker) Unseen() int           { return 0 }
func (c *checker) Pass([]byte, int) bool { return true }
func (c *checker) Lost(bool)             {}

func (c *checker) Begin(head resp.Reply) Extent {
	if c.link != nil && head.Failed() {
		c.link.refusal = bytes.Clone(head)
		c.link.Ended(errGreeting)
	}
	return Whole
}

func (c *checker) Data(p []byte) {
	if c.link != nil {
		c.reply = append(c.reply, p...)
	}
}

var redis70 = regexp.MustCompile(`\nversion\r\n\$\d+\r\n(7\.0|[0-6])\.`)

func (c *checker) End() bool {
	if l := c.link; l != nil {
		l.AnyCommandCounts = l.AnyCommandCounts || (l.Owner == nil && redis70.Match(c.reply))
		if l.greeting--; l.greeting == 0 {
			l.Port.Write(l.held.Bytes())
			l.held.Reset()
		}
	}
	return true
}
