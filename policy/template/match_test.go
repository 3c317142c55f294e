package template

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

func mustParse(tb testing.TB, text string) *Template {
	tb.Helper()
	parsed, err := Parse(text)
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	return parsed
}

func setOf(tb testing.TB, texts ...string) *Set {
	tb.Helper()
	entries := make([]Entry, len(texts))
	for i, text := range texts {
		entries[i] = Entry{mustParse(tb, text), AnyDB}
	}
	return NewSet(entries)
}

// widen gives each byte a rune of its own, since regexp reads UTF-8.
func widen(text string) string {
	var runes []rune
	for _, b := range []byte(text) {
		runes = append(runes, rune(b))
	}
	return string(runes)
}

// reference is the template as a regular expression over widened keys.
func reference(t *Template) *regexp.Regexp {
	patterns := map[Kind]string{
		Segment: `[^:]+`, Rest: `.+`, Int: `-?[0-9]+`, Hex: `[[:xdigit:]]+`,
		UUID: `[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`,
	}
	pattern := "(?s)^"
	for _, part := range t.Parts {
		patterns[FixedHex] = fmt.Sprintf(`[[:xdigit:]]{%d}`, part.Digits)
		var words []string
		for _, word := range part.Words {
			words = append(words, regexp.QuoteMeta(widen(word)))
		}
		pattern += "(?:" + patterns[part.Kind] + strings.Join(words, "|") + ")"
	}
	return regexp.MustCompile(pattern + "$")
}

// trial is a random set, with the naive way to match against it.
type trial struct {
	*Set
	random     *rand.Rand
	references []*regexp.Regexp
}

func pick(random *rand.Rand, from ...string) string { return from[random.IntN(len(from))] }

func newTrial(t *testing.T, seed uint64) trial {
	tr := trial{random: rand.New(rand.NewPCG(seed, 1))}
	entries := make([]Entry, 1+tr.random.IntN(8))
	for i := range entries {
		text := ""
		for range 1 + tr.random.IntN(4) {
			text += pick(tr.random, ":", ":", "a", "a:", "xa1", "1", "-", `\xff`,
				"<s>", "<s>", "<r...>", "<n:int>", "<h:hex>", "<h:hex2>", "<u:uuid>", "<c:a|a1|x>", "<c:1|:>")
		}
		entries[i] = Entry{mustParse(t, text), []int{AnyDB, AnyDB, AnyDB, 0, 1}[tr.random.IntN(5)]}
		tr.references = append(tr.references, reference(entries[i].Template))
	}
	tr.Set = NewSet(entries)
	return tr
}

func (tr trial) String() string {
	var texts []string
	for _, entry := range tr.entries {
		texts = append(texts, fmt.Sprintf("%s (db %d)", entry.Text, entry.DB))
	}
	return strings.Join(texts, ", ")
}

// key fills in one of the templates, and sometimes spoils it.
func (tr trial) key() string {
	noise := func() string { return pick(tr.random, ":", "a", "1", "x", "-", "F", "\xff", "\x00", "xa1", "11") }
	key := ""
	for _, part := range tr.entries[tr.random.IntN(len(tr.entries))].Parts {
		switch {
		case tr.random.IntN(12) == 0:
			key += pick(tr.random, "", noise())
		case part.Kind == UUID:
			key += "0a1B2c3d-0000-1111-aaaa-0123456789ab"
		case len(part.Words) > 0:
			key += pick(tr.random, part.Words...)
		default:
			key += pick(tr.random, "1", "1", noise()) + pick(tr.random, "", "", "1", noise(), noise()+noise())
		}
	}
	return key
}

// matching lists every entry that matches.
func (tr trial) matching(db int, key string) (indexes []int) {
	for i, entry := range tr.entries {
		if (entry.DB == AnyDB || entry.DB == db) && tr.references[i].MatchString(widen(key)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func TestMatchAgreesWithTryingEachTemplateInTurn(t *testing.T) {
	for name, budget := range map[string]int64{"with room for every state": cacheBytes, "with a cache that fills": 3000, "with none": 0} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(400) {
				tr := newTrial(t, seed)
				tr.automaton.budget = budget
				var keys []Lookup
				for range 100 {
					keys = append(keys, Lookup{DB: tr.random.IntN(3), Key: []byte(tr.key())})
				}
				together := slices.Clone(keys)
				tr.matchAbreast(together[:abreast])
				tr.MatchAll(together[abreast:])
				for i, l := range keys {
					want := append(tr.matching(l.DB, string(l.Key)), -1)[0]
					if got := tr.Match(l.DB, l.Key); got != want || together[i].Entry != want {
						t.Fatalf("seed %d: %q in db %d matches %d, and among others %d, want %d of %v", seed, l.Key, l.DB, got, together[i].Entry, want, tr)
					}
				}
			}
		})
	}
}

func TestShadowsAndOverlapsAgreeWithRandomKeys(t *testing.T) {
	shadowsSeen := 0
	for seed := range uint64(400) {
		tr := newTrial(t, seed)
		shadowed, overlapping := map[int][]int{}, map[[2]int]bool{}
		for _, shadow := range tr.Shadowed() {
			shadowed[shadow.Entry] = shadow.By
			shadowsSeen++
		}
		tr.Overlaps(func(o Overlap) {
			overlapping[[2]int{o.Earlier, o.Later}] = true
			both := tr.matching(max(tr.entries[o.Earlier].DB, tr.entries[o.Later].DB), string(o.Key()))
			if !slices.Contains(both, o.Earlier) || !slices.Contains(both, o.Later) {
				t.Fatalf("seed %d: %q is no key of both %d and %d of %v", seed, o.Key(), o.Earlier, o.Later, tr)
			}
		})
		for range 200 {
			db, key := tr.random.IntN(3), tr.key()
			all := tr.matching(db, key)
			for place, entry := range all {
				if _, never := shadowed[entry]; never && place == 0 {
					t.Fatalf("seed %d: %q reaches %d of %v, which is called shadowed", seed, key, entry, tr)
				} else if !never && place > 0 && !overlapping[[2]int{all[0], entry}] {
					t.Fatalf("seed %d: the overlap of %d and %d of %v on %q is not told", seed, all[0], entry, tr, key)
				}
			}
		}
	}
	if shadowsSeen < 50 {
		t.Errorf("only %d entries were shadowed", shadowsSeen)
	}
}

func TestShadowed(t *testing.T) {
	tests := []struct {
		name      string
		templates []string
		by        []int
	}{
		{"a twin with other names is shadowed", []string{"a:<x>", "a:<y>"}, []int{0}},
		{"a narrow template after a wide one is shadowed", []string{"a:<x...>", "b", "a:<id:int>:c"}, []int{0}},
		{"a uuid is shadowed by a segment", []string{"<x>", "<id:uuid>"}, []int{0}},
		{"several templates may shadow one together", []string{"q:wait", "q:<s:active|done>", "q:<s:wait|done>"}, []int{0, 1}},
		{"one choice left open is enough", []string{"q:wait", "q:<s:wait|done>"}, nil},
		{"a wide template after a narrow one is reached", []string{"a:<x>", "a:<x...>"}, nil},
		{"an int is reached past hex by its sign", []string{"<x:hex>", "<x:int>"}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var want []Shadow
			if test.by != nil {
				want = []Shadow{{len(test.templates) - 1, test.by}}
			}
			if got := setOf(t, test.templates...).Shadowed(); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

// A deterministic automaton for this template has over 2^30 states.
var explosive = "<r...>a" + strings.Repeat("<c:a|b>", 30)

func TestTheCacheStaysBoundedWhenStatesExplode(t *testing.T) {
	set := setOf(t, explosive)
	set.automaton.budget = 64 << 10
	var wg sync.WaitGroup
	for seed := range uint64(4) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, 2))
			key := make([]byte, 200)
			for range 300 {
				for i := range key {
					key[i] = "ab"[random.IntN(2)]
				}
				if got, want := set.Match(0, key) == 0, key[len(key)-31] == 'a'; got != want {
					t.Errorf("%s matches: %v", key, got)
				}
			}
		})
	}
	wg.Wait()
	if states := len(set.automaton.cache.Load().states); states*stateBytes > 2*int(set.automaton.budget) {
		t.Errorf("%d states are kept", states)
	}
}

func TestSearchesEndWhenStatesExplode(t *testing.T) {
	set := setOf(t, explosive, strings.Replace(explosive, ">a", ">b", 1), "<r...>"+strings.Repeat("<c:b|a>", 31))
	if got := set.Shadowed(); len(got) > 0 && got[0].Entry != 2 {
		t.Errorf("got %v", got)
	}
}

// services returns templates of several shapes, and a key for each.
func services(count int) (templates []string, keys [][]byte) {
	shapes := [][2]string{
		{"%s:session:<id>", "%s:session:3f9a1c2e7b"},
		{"%s:user:<id:int>:cart", "%s:user:81723:cart"},
		{"%s:<user>:device:<device>:targets", "%s:u81723:device:ios-4411:targets"},
		{"%s:limit:<key...>", "%s:limit:login:2001:db8::1"},
		{"%s:job:<id:uuid>", "%s:job:0a1b2c3d-0000-1111-aaaa-0123456789ab"},
	}
	random := rand.New(rand.NewPCG(7, 7))
	for i := range count {
		name := make([]byte, 8)
		for j := range name {
			name[j] = byte('a' + random.IntN(26))
		}
		templates = append(templates, fmt.Sprintf(shapes[i%len(shapes)][0], name))
		keys = append(keys, fmt.Appendf(nil, shapes[i%len(shapes)][1], name))
	}
	return templates, keys
}

func TestMatchAllocatesNothingForKeysOfAKnownShape(t *testing.T) {
	templates, keys := services(10000)
	set := setOf(t, templates...)
	allocations := testing.AllocsPerRun(2, func() {
		for i, key := range keys {
			if set.Match(0, key) != i {
				t.Fatalf("%s does not match %s", key, templates[i])
			}
		}
	})
	if used := set.automaton.cache.Load().bytes; allocations != 0 || used > cacheBytes/2 {
		t.Errorf("%v allocations, and %d bytes of states", allocations, used)
	}
}

func TestTheTextThatIsSkippedEndsWhereAPlaceholderMayBegin(t *testing.T) {
	for _, templates := range [][]string{{"user:<id:int>"}, {"user:all", "user:<name>"}, {"user:<id:uuid>"}} {
		start := setOf(t, templates...).automaton.cache.Load().start
		if text := string(start.text[:start.ahead]); text != "user:" {
			t.Errorf("%q: %q", templates, text)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, size := range []struct{ rules, inUse int }{{10, 10}, {10000, 10}, {10000, 10000}} {
		b.Run(fmt.Sprintf("%d rules, %d in use", size.rules, size.inUse), func(b *testing.B) {
			templates, keys := services(size.rules)
			set := setOf(b, templates...)
			for _, key := range keys {
				set.Match(0, key)
			}
			for i := 0; b.Loop(); i++ {
				if i == size.inUse {
					i = 0
				}
				set.Match(0, keys[i])
			}
		})
	}
}
