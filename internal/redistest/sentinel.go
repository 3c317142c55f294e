package redistest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// MasterName is the name that sentinels know their primary by.
const MasterName = "main"

// Sentinel is a primary, its replica and the sentinels that watch them. The
// fields keep the roles of the start.
type Sentinel struct {
	Primary, Replica *Server
	Sentinels        []*Server

	tb    testing.TB
	setup Setup
}

// StartSentinel runs a primary and a replica under some sentinels.
func StartSentinel(tb testing.TB, sentinels int, args ...string) *Sentinel {
	tb.Helper()
	return Setup{Args: args}.StartSentinel(tb, sentinels, "")
}

// StartSentinel runs a primary and a replica under some sentinels, which may
// have a password of their own. They give the primary up after two seconds.
func (setup Setup) StartSentinel(tb testing.TB, sentinels int, password string) *Sentinel {
	tb.Helper()
	setup.Args = slices.Concat(replicationArgs, setup.Args)
	s := &Sentinel{tb: tb, setup: setup, Primary: setup.Start(tb)}
	s.Replica = setup.Start(tb, "--replicaof", "127.0.0.1", s.Primary.Port())
	s.Replica.Await("master_link_status:up", "info", "replication")

	config := fmt.Sprintf("sentinel monitor %s 127.0.0.1 %s %d\n", MasterName, s.Primary.Port(), sentinels/2+1) +
		fmt.Sprintf("sentinel down-after-milliseconds %[1]s 2000\nsentinel failover-timeout %[1]s 3000\n", MasterName) +
		fmt.Sprintf("sentinel auth-pass %s %q\nrequirepass %q\n", MasterName, setup.Password, password)
	for range sentinels {
		file := filepath.Join(tb.TempDir(), "sentinel.conf")
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			tb.Fatal(err)
		}
		own := Setup{Binary: setup.Binary, Password: password, TLS: setup.TLS}
		s.Sentinels = append(s.Sentinels, own.start(tb, []string{file, "--sentinel"}, nil))
	}
	for _, sentinel := range s.Sentinels {
		sentinel.Await("master-link-status:ok", "sentinel", "replicas", MasterName)
		sentinel.Await(fmt.Sprintf("sentinels=%d", sentinels), "info", "sentinel")
	}
	return s
}

// URL is the upstream URL, with every sentinel and both passwords.
func (s *Sentinel) URL() string {
	text := s.setup.url("+sentinel", s.Sentinels...) + "/" + MasterName
	if password := s.Sentinels[0].setup.Password; password != "" {
		text += "?sentinel_password=" + url.QueryEscape(password)
	}
	return text
}

// Failover has the first sentinel promote the replica, and returns once it names
// it as the primary. The old primary takes writes for some seconds more.
func (s *Sentinel) Failover() {
	s.tb.Helper()
	s.Sentinels[0].Await("OK", "sentinel", "failover", MasterName)
	s.Sentinels[0].Await(s.Replica.Port(), "sentinel", "get-master-addr-by-name", MasterName)
}
