package infer

import (
	"strings"
	"testing"
)

var masks = []struct{ name, key, want string }{
	{"a number", "user:42:cart", "user:<userID>:cart"},
	{"a negative number", "chat:-100123", "chat:<chatID>"},
	{"a UUID", "session:members:3f2b8c1e-9d4a-4c6b-8e1f-0a2b3c4d5e6f", "session:members:<sessionID>"},
	{"a UUID behind dashes", "celery-task-meta-3f2b8c1e-9d4a-4c6b-8e1f-0a2b3c4d5e6f", "celery-task-meta-<id>"},
	{"a ULID", "order/01ARZ3NDEKTSV4RRFFQ69G5FAV/items", "order/<orderID>/items"},
	{"a hash", "etag.9e107d9d372bb6826bd81d3542a419d6", "etag.<hash>"},
	{"base64 with its own punctuation", "sess:q3J/x+9Zk_L-w0Pq7TnB4A==", "sess:<token>"},
	{"base64 that starts with a dash", "sess:-q3Jx9ZkLw0Pq7TnB4A-ab", "sess:<token>"},
	{"a token between words", "reset_V1StGXR8_Z5jdHi6B-myT_attempts", "reset_<token>_attempts"},
	{"a JWT", "deny:eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "deny:<token>"},
	{"random lower-case letters", "nonce:xkqjzpwmvd", "nonce:<token>"},
	{"an e-mail address", "otp:first.last+tag@mail.example.co.uk:tries", "otp:<email>:tries"},
	{"an e-mail address of common words", "otp:support.team@shop.com", "otp:<email>"},
	{"an e-mail address between dots", "login.jsmith@example.com.attempts", "login.<email>.attempts"},
	{"an e-mail address alone", "jsmith@example.com", "<email>"},
	{"IPv4", "ratelimit.10.0.0.7.login", "ratelimit.<addr>.login"},
	{"IPv6", "ratelimit:2001:db8::ff00:42:8329:login", "ratelimit:<addr...>:login"},
	{"IPv6 loopback", "ratelimit:::1", "ratelimit:<addr...>"},
	{"IPv4 in IPv6", "ratelimit:::ffff:192.0.2.1", "ratelimit:<addr...>"},
	{"link-local IPv6", "ban:fe80::abcd:dead:beef", "ban:<addr...>"},
	{"a MAC address", "lease:aa:bb:cc:dd:ee:0f", "lease:<addr...>"},
	{"Spring's double colon is no address", "feed::42", "feed::<id>"},
	{"a day", "stats-2026-08-14-views", "stats-<date>-views"},
	{"a time", "tick:2026-08-14T10:20:30.123Z:count", "tick:<date...>:count"},
	{"a user name", "user:jsmith:cart", "user:<name>:cart"},
	{"a full name", "user:john.smith:cart", "user:<name>:cart"},
	{"a given name in first place", "alice:inbox", "<name>:inbox"},
	{"a name in another script", "user:Дмитрий", "user:<name>"},
	{"a name in a hash tag", "{jsmith}:inbox", "{<name>}:inbox"},
	{"an unknown word in first place", "jsmith:inbox:17", "<name>:inbox:<id>"},
	{"an unknown word alone", "jsmith", "<name>"},
	{"a user whose name is a common word", "user:admin:order:17", "user:<name>:order:<orderID>"},
	{"a word between a user and its id", "user:profile:17", "user:profile:<userID>"},
	{"a name with few vowels keeps the slashes around it", "etag:/mknight/api", "etag:/<name>/api"},
	{"an unknown namespace", "rlflx:17", "rlflx:<id>"},
	{"words with digits", "api|v1|oauth2|s3|77", "api|v1|oauth2|s3|<id>"},
	{"words in camel case", "userProfile:77:lastSeenAt", "userProfile:<id>:lastSeenAt"},
	{"a key with nothing that varies", "migration:legacy-seq-sync:v1", "migration:legacy-seq-sync:v1"},
	{"names that would repeat", "pair:1:2:3", "pair:<id>:<id2>:<id3>"},
	{"a binary id", "blob:Zq\x00\xff:\x07k:meta", "blob:<bytes...>:meta"},
	{"a key that Java serialised", "\xac\xed\x00\x05t\x00\x07user:42", "<bytes...>user:<userID>"},
	{"a huge key", "page:" + strings.Repeat("ab/", 1e5), "page:<key...>"},
	{"the empty key", "", ""},
}

// masked is the template of one key, as it is shown at first sight.
func masked(key string) string {
	var buffer [maxParts]part
	return string(appendTemplate(nil, conceal(split(&buffer, []byte(key)))))
}

func TestMask(t *testing.T) {
	for _, c := range masks {
		t.Run(c.name, func(t *testing.T) {
			if got := masked(c.key); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestKnownShapesCostNoAllocation(t *testing.T) {
	templates := New(DefaultLimit)
	for _, c := range masks {
		key := []byte(c.key)
		if n := testing.AllocsPerRun(5, func() { templates.Add(key) }); n > 0 {
			t.Errorf("%s: %v allocations", c.name, n)
		}
	}
}

func TestFreeTextCostsNoAllocationOnceItsTemplateIsKnown(t *testing.T) {
	templates, keys := New(DefaultLimit), keysOf([]string{"etag:/<project>/issues/<int>", "raw:<project>:<file>"}, 2000, 1)
	for _, key := range keys {
		templates.Add([]byte(key))
	}
	key := []byte("raw:somebody/new-project/api:docs/read-me.txt")
	if n := testing.AllocsPerRun(5, func() { templates.Add(key) }); n > 0 || templates.Label(templates.Add(key)) != "raw:<name>:<name2>" {
		t.Errorf("%v allocations, as %s", n, templates.Label(templates.Add(key)))
	}
}

var typicalKeys = [][]byte{
	[]byte("session:members:3f2b8c1e-9d4a-4c6b-8e1f-0a2b3c4d5e6f"), []byte("user:4711:cart"),
	[]byte("pending_tasks:4711:device:9e107d9d:target_order"), []byte("key:000000012345"),
}

func BenchmarkAdd(b *testing.B) {
	templates := New(DefaultLimit)
	for i := 0; b.Loop(); i++ {
		templates.Add(typicalKeys[i%len(typicalKeys)])
	}
}
