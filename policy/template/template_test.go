package template

import (
	"strings"
	"testing"
)

func TestWhatATemplateMatches(t *testing.T) {
	const uuid = "0a1B2c3d-0000-1111-aaaa-0123456789ab"
	tests := []struct {
		name, template string
		yes, no        []string
	}{
		{"a placeholder is some bytes but no colon", "u:<id>", []string{"u:1", "u:\x00\xff\n"}, []string{"u:", "u:1:2", "U:1", ""}},
		{"dots take colons too", "u:<rest...>", []string{"u::", "u:1:2"}, []string{"u:"}},
		{"an int may be negative", "<n:int>", []string{"007", "-12"}, []string{"-", "1.5", "1a", "+1"}},
		{"hex has either case", "<h:hex>", []string{"0aF"}, []string{"0x1", "g"}},
		{"hex may have a length", "<h:hex3>", []string{"0aF"}, []string{"0a", "0aF1"}},
		{"a uuid has its dashes", "<u:uuid>", []string{uuid}, []string{uuid[1:], uuid + "0", strings.ReplaceAll(uuid, "-", "0"), "g" + uuid[1:]}},
		{"a choice is one of its words", "<s:wait|waiting>", []string{"wait", "waiting"}, []string{"waitin", "waitwait"}},
		{"a placeholder gives way to the text behind it", "<id>.reply.celery.pidbox", []string{"a.reply.b.reply.celery.pidbox"}, []string{".reply.celery.pidbox"}},
		{"braces are text", "bull:{<queue>}:wait", []string{"bull:{a}}:wait"}, []string{"bull:a:wait"}},
		{"any byte can be written", `<q>\x06\x16<n:int>`, []string{"mail\x06\x163"}, []string{`mail\x06\x163`}},
		{"brackets can be text", `List\<<t>>`, []string{"List<a>"}, []string{"Lista"}},
		{"a choice can hold its own marks", `<s:a\|b|c\>>`, []string{"a|b", "c>"}, []string{"a"}},
		{"a backslash that escapes nothing is text", `App\Models\\<class>`, []string{`App\Models\User`}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			set := setOf(t, test.template)
			for i, key := range append(test.yes, test.no...) {
				if got := set.Match(0, []byte(key)) == 0; got != (i < len(test.yes)) {
					t.Errorf("%s matches %q: %v", test.template, key, got)
				}
			}
		})
	}
}

func TestAWrongTemplateSaysWhatToWrite(t *testing.T) {
	for text, says := range map[string]string{
		"": "empty", "a:<id": "never closed", "<a<b>": "never closed", "<a:x|y": "never closed", "<>": "no name", "<user id>": "no name",
		"<id..>": "<rest...>", "<a|b>": "<name:a|b>", "<id:integer>": "<id:int>", "<id...:int>": "cannot be narrowed",
		"<s:a|>": "empty choice", "<s:a | b>": "space", `\x0`: "two hex digits", `\xzz`: "two hex digits", "<h:hex129>": "limit of 128",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gives %v, want %q", text, err, says)
		}
	}
}

func TestEarlierPlaceholdersCaptureTheMost(t *testing.T) {
	values, _ := mustParse(t, "<a...>:<b>-<n:int>").Capture([]byte("x:y:p-q--7"))
	if got := string(mustParse(t, "<a> <b> <n>").Fill(values)); got != "x:y p-q- 7" {
		t.Errorf("got %s", got)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("bull:{<queue>}:<rest...>", "<id:int>", "bull:{a}:wait")
	f.Add(`<q>\x06\x16<n:int>`, "<s:a|b><u:uuid>", "mail\x06\x16-3")
	f.Add("<h:hex2><h:hex>", `\<<a>`, `<\xff`+"\xff")
	f.Fuzz(func(t *testing.T, first, second, key string) {
		if quoted := Quote(key); key != "" && len(quoted) <= MaxLength && setOf(t, quoted).Match(0, []byte(key)) != 0 {
			t.Errorf("%s does not match %q", quoted, key)
		}
		var entries []Entry
		want := -1
		for _, text := range []string{first, second} {
			parsed, err := Parse(text)
			if err != nil {
				continue
			}
			matches := reference(parsed).MatchString(widen(key))
			if _, captured := parsed.Capture([]byte(key)); captured != matches {
				t.Errorf("%s captures from %q: %v", text, key, captured)
			}
			if matches && want < 0 {
				want = len(entries)
			}
			entries = append(entries, Entry{parsed, AnyDB})
		}
		set := NewSet(entries)
		if got := set.Match(0, []byte(key)); got != want {
			t.Errorf("%q matches %d, want %d", key, got, want)
		}
		if shadows := set.Shadowed(); len(shadows) > 0 && shadows[0].Entry == want {
			t.Errorf("%q reaches an entry that is called shadowed", key)
		}
	})
}
