package infer

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keybound/keybound/policy/template"
)

func matches(t *testing.T, text, key string) bool {
	t.Helper()
	parsed, err := template.Parse(text)
	if err != nil {
		t.Fatalf("%q, from %q: %v", text, key, err)
	}
	_, ok := parsed.Capture([]byte(key))
	return ok
}

// resolve infers the templates of the keys, and checks that each matches its own.
func resolve(t *testing.T, limit int, keys []string) (texts []string) {
	t.Helper()
	templates, keysOfGroup := New(limit), map[Group][]string{}
	for _, key := range keys {
		group := templates.Add([]byte(key))
		keysOfGroup[group] = append(keysOfGroup[group], key)
	}
	if templates.Len() > limit {
		t.Fatalf("%d groups, over the limit of %d", templates.Len(), limit)
	}
	for _, resolved := range templates.Resolve() {
		parsed, err := template.Parse(resolved.Text)
		if err != nil {
			t.Fatalf("%q: %v", resolved.Text, err)
		}
		set := template.NewSet([]template.Entry{{Template: parsed, DB: template.AnyDB}})
		for _, group := range resolved.Groups {
			for _, key := range keysOfGroup[group] {
				if set.Match(0, []byte(key)) < 0 {
					t.Fatalf("%q does not match its key %q", resolved.Text, key)
				}
			}
			delete(keysOfGroup, group)
		}
		texts = append(texts, resolved.Text)
	}
	if len(keysOfGroup) > 0 {
		t.Fatalf("%d groups are in no template", len(keysOfGroup))
	}
	return texts
}

// spread fills each format with each value, and a second verb with a few numbers.
func spread(values string, formats ...string) (keys []string) {
	for _, format := range formats {
		for value := range strings.FieldsSeq(values) {
			for n := range 5 {
				keys = append(keys, strings.NewReplacer("%s", value, "%d", fmt.Sprint(100+n)).Replace(format))
			}
		}
	}
	return keys
}

func TestResolve(t *testing.T) {
	const people = "jsmith kpatel okafor zhenya marek"
	for _, c := range []struct {
		name       string
		keys, want []string
	}{
		{"fixed words stay apart", spread("members meta seq", "session:%s:%d"),
			[]string{"session:members:<sessionID>", "session:meta:<sessionID>", "session:seq:<sessionID>"}},
		{"words outside the vocabulary stay apart when many keys share them", spread("frobs wibble", "cache:%s:%d"),
			[]string{"cache:wibble:<id>", "cache:frobs:<id>"}},
		{"namespaces outside the vocabulary stay apart", spread("frobs wibble quuxes zork", "%s:%d"),
			[]string{"quuxes:<id>", "wibble:<id>", "frobs:<id>", "zork:<id>"}},
		{"user names vary", spread(people, "user:%s:cart", "user:%s:inbox"), []string{"user:<name>:inbox", "user:<name>:cart"}},
		{"user names vary though each has many keys", spread(people, "cart/%s/%d"), []string{"cart/<name>/<id>"}},
		{"user names vary in first place", spread(people, "%s.inbox"), []string{"<name>.inbox"}},
		{"a user whose name is a common word is one more user", spread(people+" admin", "user:%s:cart"), []string{"user:<name>:cart"}},
		{"a name is masked also where it is the only one", append(spread(people, "x:%s:cart"), spread("okafor", "x:%s:order:%d")...),
			[]string{"x:<name>:order:<orderID>", "x:<name>:cart"}},
		{"the only user stays hidden", spread("okafor", "user:%s:order:%d"), []string{"user:<name>:order:<orderID>"}},
		{"a word in one key stays hidden, however often that is written", spread("okafor", "cart:%s"), []string{"cart:<name>"}},
		{"a common word is a name too where each user has many keys", spread(people+" admin guest", "user:%s:order:%d", "inbox/%s/%d"),
			[]string{"user:<name>:order:<orderID>", "inbox/<name>/<id>"}},
		{"a name is one also in the keys that nobody else has", append(spread(people+" admin", "x:%s:order:%d"), "x:admin:audit"),
			[]string{"x:<name>:order:<orderID>", "x:<name>:audit"}},
		{"a user's name is one also in the keys that nobody else has", append(spread(people+" admin", "user:%s:order:%d"), "user:admin:audit"),
			[]string{"user:<name>:order:<orderID>", "user:<name>:audit"}},
		{"three users vary though all are common words", spread("admin guest support", "user:%s:cart"), []string{"user:<name>:cart"}},
		{"eight common words vary if the same word follows each", spread("admin guest parker carter black white bluewave support", "box:%s:unread"),
			[]string{"box:<name>:unread"}},
		{"a common word in first place is a name among names", spread(people+" admin", "%s:msg:%d"), []string{"<name>:msg:<id>"}},
		{"two unknown first words vary if the same word follows each", spread("jsmith kpatel", "%s:msg:%d"), []string{"<name>:msg:<id>"}},
		{"many unknown first words vary though only ids follow, and a common one stays", spread(people+" rossi haddad tanaka silva cart", "%s:%d"),
			[]string{"cart:<cartID>", "<name>:<id>"}},
		{"given names give away a common word", spread("alice bob carol admin", "inbox/%s/%d"), []string{"inbox/<name>/<id>"}},
		{"given names give away an unknown first word", spread("alice bob jsmith", "%s:%d"), []string{"<name>:<id>"}},
		{"keys that are names and no more vary", spread(people, "%s"), []string{"<name>"}},
		{"a key with ids of its own stays beside names", append(spread(people, "cache:%s"), spread("users", "cache:api/%s/%d")...),
			[]string{"cache:api/users/<userID>", "cache:<name>"}},
		{"ids of several kinds share a template", []string{"ban:10.0.0.1", "ban:2001:db8::1"}, []string{"ban:<addr...>"}},
		{"a fixed key comes before the template that covers it", []string{"job:1", "job:2", "job:3", "job:index"}, []string{"job:index", "job:<jobID>"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := resolve(t, DefaultLimit, c.keys); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLabelsGoByTheKeysSoFar(t *testing.T) {
	templates := New(DefaultLimit)
	for _, key := range spread("jsmith kpatel okafor", "cart:%s") {
		templates.Label(templates.Add([]byte(key)))
	}
	if got := templates.Label(templates.Add([]byte("cart:admin"))); got != "cart:<name>" {
		t.Errorf("got %q", got)
	}
}

func TestManyKindsOfKeyStayApartThoughEachStartsWithOneKey(t *testing.T) {
	var templates []string
	for kind := range strings.FieldsSeq(plainWords + " frobs wibble zork quuxes blarg") {
		templates = append(templates, "app:cache:"+kind+":<int>", "app:user:<int>:"+kind)
	}
	if got := outlines(resolve(t, 1024, keysOf(templates, 50, 1))); !slices.Equal(got, outlines(templates)) {
		t.Errorf("got %q", got)
	}
}

// oddKey strings together pieces that the lexer treats each in its own way.
func oddKey(random *rand.Rand) string {
	pieces := strings.Split(`: : :: - _ . / | { } < > \ \x @ % = + user job meta v1 ab xyzzy alice Zk9Qw 7 2026 -08 fe80 db8 10.0.0.1 com é 日本 `+
		"\x00 \xff \n \u202e \u00a0 T10:20:30 3f2b8c1e-9d4a-4c6b-8e1f-0a2b3c4d5e6f aa:bb:cc:dd:ee:ff conversation1", " ")
	var key strings.Builder
	for range 1 + random.IntN([]int{4, 12, 150}[random.IntN(3)]) {
		key.WriteString(pieces[random.IntN(len(pieces))])
	}
	return key.String()
}

func TestEveryTemplateMatchesItsKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int{2, 16, 300, DefaultLimit} {
		keys, again := make([]string, 4000), New(limit)
		groups := map[Group][]string{}
		for i := range keys {
			keys[i] = oddKey(random)
			mask := masked(keys[i])
			if !matches(t, mask, keys[i]) {
				t.Fatalf("the mask %q does not match %q", mask, keys[i])
			}
			parsed, _ := template.Parse(mask)
			group := again.AddTemplate(parsed)
			groups[group] = append(groups[group], keys[i])
		}
		resolve(t, limit, keys)
		for _, resolved := range again.Resolve() {
			for _, group := range resolved.Groups {
				if key := groups[group][0]; !matches(t, resolved.Text, key) || !matches(t, again.Label(group), key) {
					t.Fatalf("%q or %q, from the mask of %q, does not match it", resolved.Text, again.Label(group), key)
				}
			}
		}
	}
}

func TestTemplatesMatchTheirKeysInAnyKeyspace(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(7, 8))}
	for seed := range uint64(150) {
		templates := make([]string, 12)
		for i := range templates {
			templates[i] = "app" + g.several(4, "", func() string {
				return g.pick(": : : / / . - |") + g.pick("cart user frobs <int> <ip> <mac> <user> <owner> <slug> <file> <base64> <email>")
			})
		}
		resolve(t, []int{64, 512, DefaultLimit}[seed%3], keysOf(templates, 1+g.IntN(40), seed))
	}
}

func TestAFloodOfShapesLeavesRoomForRealKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var keys []string
	for range 20000 {
		keys = append(keys, "junk:"+oddKey(random))
	}
	got := resolve(t, 1024, append(keys, spread("cart order", "%s:%d:items")...))
	for _, want := range []string{"junk:<key...>", "cart:<cartID>:items", "order:<orderID>:items"} {
		if !slices.Contains(got, want) {
			t.Errorf("%s is not among the %d templates", want, len(got))
		}
	}
}

func TestOneKeyShowsNothingOfItsValue(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(5, 6))}
	for _, kind := range strings.Fields("int uuid ulid hex8 sha base64 nanoid mac ip date email") {
		for _, form := range []string{"claim:%s", "claim:%s:meta", "claim/%s/meta", "claim.%s.meta", "claim-%s", "{%s}:meta", "%s"} {
			shown := 0
			for range 300 {
				key := fmt.Sprintf(form, g.value(kind))
				fixed := placeholder.ReplaceAllString(masked(key), " ")
				for _, atom := range atoms.FindAllString(fixed, -1) {
					if senseOf([]byte(atom))&common == 0 && !isCompound([]byte(atom)) {
						shown++
						t.Logf("%s shows %s", key, atom)
					}
				}
			}
			if shown > 0 {
				t.Errorf("%s in %s: %d of 300 masks show a piece of the value", kind, form, shown)
			}
		}
	}
}

var atoms = regexp.MustCompile(`[[:alnum:]]{4,}`)
