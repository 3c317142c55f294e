package session

import (
	"crypto/sha1"
	"fmt"
	"net"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/internal/resp"
)

const lastSlot = 16383

// standAlone makes a command that describes the cluster answer that keybound is
// its only node, so that no client learns an address that leads round it. Redis
// still gets the command, and so checks the right to it.
func (s *Session) standAlone(sl *slot, spec *command.Spec) {
	sl.then = func(reply resp.Reply) resp.Reply {
		if reply.Failed() || spec.Name == "CLUSTER INFO" {
			return reply
		}
		host, portText, _ := net.SplitHostPort(s.local)
		port, _ := strconv.ParseInt(portText, 10, 64)
		id := fmt.Sprintf("%x", sha1.Sum([]byte(s.local)))
		switch spec.Name {
		case "CLUSTER SLOTS":
			node := array(bulk(host), integer(port), bulk(id))
			return array(array(integer(0), integer(lastSlot), node))
		case "CLUSTER NODES":
			return bulk(fmt.Sprintf("%s %s:%d@0 myself,master - 0 0 1 connected 0-%d\n", id, host, port, lastSlot))
		case "CLUSTER SHARDS":
			node := s.pairs(bulk("id"), bulk(id), bulk("port"), integer(port), bulk("ip"), bulk(host), bulk("endpoint"), bulk(host),
				bulk("role"), bulk("master"), bulk("replication-offset"), integer(0), bulk("health"), bulk("online"))
			return array(s.pairs(bulk("slots"), array(integer(0), integer(lastSlot)), bulk("nodes"), array(node)))
		case "CLUSTER MYID":
			return bulk(id)
		}
		return array()
	}
}

func bulk(text string) []byte { return redcon.AppendBulkString(nil, text) }
func integer(n int64) []byte  { return redcon.AppendInt(nil, n) }

func array(elements ...[]byte) []byte {
	out := redcon.AppendArray(nil, len(elements))
	for _, element := range elements {
		out = append(out, element...)
	}
	return out
}

// pairs is a map in the client's protocol.
func (s *Session) pairs(elements ...[]byte) []byte {
	out := array(elements...)
	if !s.login.RESP3 {
		return out
	}
	return append(fmt.Appendf(nil, "%%%d\r\n", len(elements)/2), out[len(resp.Head(out)):]...)
}
