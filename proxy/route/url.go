package route

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

type topology uint8

const (
	standalone topology = iota
	sentinel
	cluster
)

// access is what it takes to talk to one kind of server.
type access struct {
	username, password string
	tls                bool
}

// target is a parsed upstream URL.
type target struct {
	scheme   string
	topology topology
	// addrs are the server, the sentinels, or the cluster's seeds. A unix
	// socket is its absolute path.
	addrs     []string
	master    string
	db        int
	servers   access
	sentinels access
}

var schemes = map[string]struct {
	topology topology
	tls      bool
	port     string
}{
	"redis":           {standalone, false, "6379"},
	"rediss":          {standalone, true, "6379"},
	"unix":            {standalone, false, ""},
	"redis+sentinel":  {sentinel, false, "26379"},
	"rediss+sentinel": {sentinel, true, "26379"},
	"redis+cluster":   {cluster, false, "6379"},
	"rediss+cluster":  {cluster, true, "6379"},
}

// No error quotes the URL: in a mistyped one, any part may be the password.
var (
	errScheme  = errors.New("it must begin with redis://, rediss://, unix://, redis+sentinel://, rediss+sentinel://, redis+cluster:// or rediss+cluster://")
	errEscape  = errors.New("it cannot be read; percent-encode any of / ? # % @ and spaces in a password")
	errHost    = errors.New("each server is written host:port, with a port from 1 to 65535")
	errOneHost = errors.New("several servers need redis+cluster:// or redis+sentinel://")
	errSocket  = errors.New("a socket is written unix:///absolute/path")
	errMaster  = errors.New("it must name the primary, as in redis+sentinel://host:26379/mymaster")
	errDB      = errors.New("the database must be a number, as in redis://host:6379/1")
	errOption  = errors.New("its only options are db and, for Sentinel, sentinel_username, sentinel_password and sentinel_tls=true|false")
)

func parseURL(raw string) (target, error) {
	name, rest, found := strings.Cut(raw, "://")
	name = strings.ToLower(name)
	scheme, known := schemes[name]
	if !found || !known {
		return target{}, errScheme
	}

	// net/url knows no lists of hosts, so it gets the URL without them.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndexByte(rest[:end], '@') + 1
	hosts := rest[start:end]
	u, err := url.Parse("redis://" + rest[:start] + "host" + rest[end:])
	if err != nil || u.Fragment != "" || name != "unix" && strings.Contains(u.EscapedPath(), "@") {
		return target{}, errEscape
	}

	t := target{scheme: name, topology: scheme.topology}
	t.servers.tls, t.sentinels.tls = scheme.tls, scheme.tls
	t.servers.username = u.User.Username()
	t.servers.password, _ = u.User.Password()
	if name == "unix" {
		err = t.setSocket(hosts, u.Path)
	} else if err = t.setHosts(hosts, scheme.port); err == nil {
		err = t.setPath(strings.Trim(u.Path, "/"))
	}
	if err != nil {
		return target{}, err
	}
	return t, t.setOptions(u.RawQuery)
}

func (t *target) setSocket(host, path string) error {
	if host != "" || len(path) < 2 {
		return errSocket
	}
	t.addrs = []string{path}
	return nil
}

func (t *target) setHosts(hosts, defaultPort string) error {
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("redis://" + host)
		if err != nil || u.Hostname() == "" {
			return errHost
		}
		port := cmp.Or(u.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return errHost
		}
		t.addrs = append(t.addrs, net.JoinHostPort(u.Hostname(), port))
	}
	if t.topology == standalone && len(t.addrs) > 1 {
		return errOneHost
	}
	return nil
}

func (t *target) setPath(path string) error {
	if t.topology == sentinel {
		if t.master, path, _ = strings.Cut(path, "/"); t.master == "" {
			return errMaster
		}
	}
	return t.setDB(cmp.Or(path, "0"))
}

func (t *target) setDB(text string) error {
	db, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errDB
	}
	t.db = int(db)
	return nil
}

func (t *target) setOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return errEscape
	}
	for name := range options {
		switch value := options.Get(name); {
		case name == "db":
			err = t.setDB(value)
		case t.topology != sentinel:
			err = errOption
		case name == "sentinel_username":
			t.sentinels.username = value
		case name == "sentinel_password":
			t.sentinels.password = value
		case name == "sentinel_tls" && (value == "true" || value == "false"):
			t.sentinels.tls = value == "true"
		default:
			err = errOption
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// String is the URL without credentials and options.
func (t target) String() string {
	text := t.scheme + "://" + strings.Join(t.addrs, ",")
	if t.topology == sentinel {
		text += "/" + t.master
	}
	return text
}
