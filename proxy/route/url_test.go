package route

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	secure := access{tls: true}
	for _, test := range []struct {
		name, url string
		want      target
	}{
		{"the port has a default", "redis://cache", target{addrs: []string{"cache:6379"}}},
		{"credentials are unescaped", "redis://app:p%2Fw@d@cache:1/2", target{addrs: []string{"cache:1"}, db: 2, servers: access{username: "app", password: "p/w@d"}}},
		{"IPv6 keeps its brackets", "rediss://[::1]/", target{addrs: []string{"[::1]:6379"}, servers: secure, sentinels: secure}},
		{"a socket has a password and a database", "unix://:pw@/run/redis@1.sock?db=3", target{addrs: []string{"/run/redis@1.sock"}, db: 3, servers: access{password: "pw"}}},
		{"a cluster has seeds", "redis+cluster://a,[::1]:7000,b:7001", target{topology: cluster, addrs: []string{"a:6379", "[::1]:7000", "b:7001"}}},
		{"sentinels have their own password and TLS", "rediss+sentinel://:pw@a,b:5000/main/4?sentinel_username=s&sentinel_password=x&sentinel_tls=false", target{
			topology: sentinel, addrs: []string{"a:26379", "b:5000"}, master: "main", db: 4,
			servers: access{password: "pw", tls: true}, sentinels: access{username: "s", password: "x"},
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.want.scheme, _, _ = strings.Cut(test.url, ":")
			if got, err := parseURL(test.url); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %#v, %v\nwant %#v", got, err, test.want)
			}
		})
	}
}

func TestABadURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	for url, want := range map[string]error{
		"hunter2@cache:6379":                        errScheme,
		"http://:hunter2@cache":                     errScheme,
		"redis://:hunter2%zz@cache":                 errEscape,
		"redis://:hunter2/x@cache":                  errEscape,
		"redis://app:12#hunter2@cache":              errEscape,
		"redis+sentinel://app:12/hunter2@cache/m":   errEscape,
		"redis://app:12?hunter2@cache":              errOption,
		"redis://app:hunter2":                       errHost,
		"redis://:hunter2@":                         errHost,
		"redis://:hunter2@cache:65536":              errHost,
		"redis+cluster://:hunter2@a,,b":             errHost,
		"redis://:hunter2@a,b":                      errOneHost,
		"unix://:hunter2@redis.sock":                errSocket,
		"redis+sentinel://:hunter2@a":               errMaster,
		"redis://cache/hunter2":                     errDB,
		"redis://cache/-1":                          errDB,
		"redis://cache?sentinel_password=hunter2":   errOption,
		"redis+sentinel://a/m?sentinel_tls=hunter2": errOption,
	} {
		if _, err := Open(url, Options{}); !errors.Is(err, want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %v", url, err, want)
		}
	}
}

func TestAURLIsShownWithoutItsCredentials(t *testing.T) {
	parsed, err := parseURL("redis+sentinel://app:hunter2@a,b/main?sentinel_password=hunter3")
	if want := "redis+sentinel://a:26379,b:26379/main"; err != nil || parsed.String() != want {
		t.Errorf("got %s, %v", parsed, err)
	}
}
