package policy

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/command"
	"github.com/keybound/keybound/policy/internal/document"
	"github.com/keybound/keybound/policy/template"
)

// ruleDraft is a rule while its file is read.
type ruleDraft struct {
	Rule
	whole                 document.Value
	given, retentionGiven document.Given
	// A field that could not be read contradicts nothing.
	badTTL, badType bool
}

var ruleFields = document.Fields[ruleDraft]{
	"key":    (*ruleDraft).readKey,
	"name":   func(r *ruleDraft, v document.Value) { r.Name = readLabel(v, "sessions") },
	"owner":  func(r *ruleDraft, v document.Value) { r.Owner = readLabel(v, "payments") },
	"reason": func(r *ruleDraft, v document.Value) { r.Reason = readLabel(v, "drained by its workers") },
	"db":     func(r *ruleDraft, v document.Value) { r.DB = int(v.Number(0)) },
	"mode":   func(r *ruleDraft, v document.Value) { r.MaxMode = readWord[Mode](v, modeNames) },
	"type":   (*ruleDraft).readType,

	"ttl":      (*ruleDraft).readTTL,
	"jitter":   func(r *ruleDraft, v document.Value) { r.Jitter = readShare(v) },
	"sliding":  func(r *ruleDraft, v document.Value) { r.Sliding = v.Bool() },
	"min_ttl":  func(r *ruleDraft, v document.Value) { r.MinTTL = readSpan(v) },
	"max_ttl":  func(r *ruleDraft, v document.Value) { r.MaxTTL = readSpan(v) },
	"clamp":    func(r *ruleDraft, v document.Value) { r.Clamp = v.Bool() },
	"on_value": (*ruleDraft).readOnValue,

	"cap":               func(r *ruleDraft, v document.Value) { r.Cap = v.Number(1) },
	"overflow":          func(r *ruleDraft, v document.Value) { r.Overflow = readWord[Overflow](v, overflowNames) },
	"newest":            func(r *ruleDraft, v document.Value) { r.Newest = command.Head + readWord[command.End](v, endNames) },
	"delete_when_empty": func(r *ruleDraft, v document.Value) { r.DeleteWhenEmpty = v.Bool() },
	"max_value_bytes":   func(r *ruleDraft, v document.Value) { r.MaxValueBytes = v.Number(1) },
	"max_keys":          func(r *ruleDraft, v document.Value) { r.MaxKeys = v.Number(1) },

	"repair":    func(r *ruleDraft, v document.Value) { r.Deferred = v.Word("inline", "deferred") == 1 },
	"grace":     func(r *ruleDraft, v document.Value) { r.Grace, _ = readDuration(v) },
	"ignore":    (*ruleDraft).readIgnore,
	"retention": (*ruleDraft).readRetention,
	"deny":      func(r *ruleDraft, v document.Value) { r.Deny = v.Bool() },
}

var onValueFields = document.Fields[OnValue]{
	"contains": func(o *OnValue, v document.Value) {
		text, _ := v.Text(`'"status":"done"'`)
		o.Contains = []byte(text)
	},
	"ttl": func(o *OnValue, v document.Value) { o.TTL = readSpan(v) },
}

var retentionFields = document.Fields[Retention]{
	"max_age":         func(r *Retention, v document.Value) { r.MaxAge = readSpan(v) },
	"consumer_window": func(r *Retention, v document.Value) { r.ConsumerWindow = readSpan(v) },
	"keep_newest":     func(r *Retention, v document.Value) { r.KeepNewest = v.Number(1) },
	"score": func(r *Retention, v document.Value) {
		r.ScoreUnit = []time.Duration{time.Millisecond, time.Second}[readWord[uint8](v, scoreNames)]
	},
	"keep_while": func(r *Retention, v document.Value) {
		if r.keepWhile = readTemplate(v); r.keepWhile != nil {
			r.KeepWhile = r.keepWhile.Text
		}
	},
}

var (
	endNames   = []string{"head", "tail"}
	scoreNames = []string{"unix_ms", "unix_s"}
	// typeNicknames are what people call the types.
	typeNicknames = map[string]string{
		"sortedset": "zset", "sorted-set": "zset", "sorted_set": "zset", "sorted set": "zset", "geo": "zset",
		"hashtable": "hash", "map": "hash", "queue": "list", "json": "ReJSON-RL", "timeseries": "TSDB-TYPE",
		"counter": "string", "int": "string", "integer": "string", "bitmap": "string", "hyperloglog": "string",
	}
	// Redis gives each type of a module a name of exactly nine such characters.
	moduleType = regexp.MustCompile(`^[A-Za-z0-9_-]{9}$`)
)

func readRules(rules *[]*ruleDraft, list document.Value) {
	for _, v := range list.Items() {
		v.Name = "a rule"
		r := &ruleDraft{Rule: Rule{DB: AnyDB, MaxMode: Enforce}, whole: v}
		if r.given = ruleFields.Read(v, r, "- {key: user:<id>, ttl: 1h}"); r.given == nil {
			continue
		}
		if r.Newest != command.NoEnd && !r.given.Has("type") {
			r.Type = "list"
		}
		r.checkContradictions()
		*rules = append(*rules, r)
	}
}

func (r *ruleDraft) readKey(v document.Value) {
	items := v.Items()
	if len(items) == 0 {
		v.Problem("key has no template; write one such as user:<id>")
	}
	for _, item := range items {
		if parsed := readTemplate(item); parsed != nil {
			r.Templates = append(r.Templates, parsed.Text)
			r.keys = append(r.keys, placedTemplate{parsed, item.At})
		}
	}
}

func (r *ruleDraft) readType(v document.Value) {
	text, ok := v.Text("hash")
	switch lower := strings.ToLower(text); {
	case !ok:
	case command.ParseType(text) != command.AnyType:
		r.Type = command.ParseType(text).String()
	case typeNicknames[lower] != "":
		v.Problem("TYPE never answers %q; did you mean %q?", text, typeNicknames[lower])
	case moduleType.MatchString(text):
		r.Type = text
	default:
		var names []string
		for _, known := range command.Types() {
			names = append(names, known.String())
		}
		v.Problem("TYPE never answers %q; %s", text, document.Suggest(text, names))
	}
	r.badType = r.Type == ""
}

func (r *ruleDraft) readTTL(v document.Value) {
	text, ok := v.Text("24h, required or none")
	switch word := strings.ToLower(strings.TrimSpace(text)); {
	case !ok:
		r.badTTL = true
	case word == "none":
		r.Lifetime = Persistent
	case word == "required":
		r.Lifetime = Required
	case !strings.ContainsAny(word, "0123456789") || word == "-1":
		r.badTTL = true
		v.Problem("ttl cannot be %q; %s", text, document.Suggest(text, []string{"required", "none", "a duration such as 24h"}))
	default:
		r.Lifetime, r.TTL = Added, readSpan(v)
		r.badTTL = r.TTL == 0
	}
}

func (r *ruleDraft) readOnValue(v document.Value) {
	const example = "{contains: done, ttl: 1h}"
	for _, item := range v.Items() {
		var on OnValue
		given := onValueFields.Read(item, &on, example)
		if given != nil && (!given.Has("contains") || !given.Has("ttl")) {
			item.Problem("on_value needs both contains and ttl; write %s", example)
		}
		r.OnValue = append(r.OnValue, on)
	}
}

func (r *ruleDraft) readIgnore(v document.Value) {
	for _, item := range v.Items() {
		if i := item.Word(kindNames...); i >= 0 && 1<<i == Unmatched {
			item.Problem("a key under a rule is never unmatched; write `unmatched: allow` at the top of the file")
		} else if i >= 0 {
			r.Ignore |= 1 << i
		}
	}
}

func (r *ruleDraft) readRetention(v document.Value) {
	retention := &Retention{}
	if r.retentionGiven = retentionFields.Read(v, retention, "{max_age: 30d, score: unix_ms}"); r.retentionGiven != nil {
		r.Retention = retention
	}
}

// readWord reads the name of a constant, giving the first for a wrong name.
func readWord[T ~uint8](v document.Value, names []string) T { return T(max(v.Word(names...), 0)) }

// readLabel reads text for reports, on one line.
func readLabel(v document.Value, example string) string {
	text, ok := v.Text(example)
	label := strings.Join(strings.Fields(text), " ")
	if ok && label == "" {
		v.Problem("%s is blank; write one such as %s", v.Name, example)
	}
	return label
}

func readTemplate(v document.Value) *template.Template {
	text, ok := v.Text("user:<id>")
	if !ok {
		return nil
	}
	parsed, err := template.Parse(text)
	if err != nil {
		v.Problem("%s: %v", v.Name, err)
	}
	return parsed
}

func readDuration(v document.Value) (time.Duration, bool) {
	text, ok := v.Text("5m")
	if !ok {
		return 0, false
	}
	d, err := ParseDuration(text)
	if err != nil {
		v.Problem("%s: %v", v.Name, err)
	}
	return d, err == nil
}

// readSpan reads a duration above zero.
func readSpan(v document.Value) time.Duration {
	d, ok := readDuration(v)
	if ok && d == 0 {
		v.Problem("%s cannot be zero; write at least 1ms", v.Name)
	}
	return d
}

func readShare(v document.Value) float64 {
	text, ok := v.Text("10%")
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number = strings.TrimSpace(number)
	share, _ := strconv.ParseFloat(number, 64)
	switch {
	case !ok:
	case !bareNumber.MatchString(number) || !percent && share != 0:
		v.Problem("%s must be a percentage, not %q; write one such as 10%%", v.Name, text)
	case share >= 100:
		v.Problem("%s of %s could take a TTL to zero; write less than 100%%", v.Name, text)
	default:
		return share / 100
	}
	return 0
}
