package infer

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// keyspaces spell their templates with the name of a generator in each placeholder.
var keyspaces = map[string][]string{
	"a shop, with colons": {
		"shop:cart:<uuid>", "shop:cart:<uuid>:coupons", "shop:product:<int>", "shop:product:<int>:reviews:page:<small>",
		"shop:stock:<sku>:warehouse:<small>", "shop:search:<phrase>", "shop:page:<slug>", "shop:fx:<currency>:<currency>",
		"shop:wishlist:<user>", "shop:pwreset:<email>", "shop:csrf:<base64>", "shop:stripe:customer:<stripe>",
		"shop:sales:<date>", "shop:bestsellers", "shop:upsell:<int>", "shop:throttle:<ip>:checkout",
		"shop:i18n:<locale>:messages", "shop:feature_flags",
	},
	"a fleet of devices, with dots and slashes": {
		"telemetry.<mac>.temperature", "telemetry.<mac>.humidity", "telemetry.<mac>.rssi", "fleet/<user>/vehicles/<ulid>",
		"fleet/<user>/geofences", "firmware/<semver>/manifest", "ota/<ulid>/chunks/<small>", "metrics.<date>.<small>.p99",
		"mqtt.retained.<hex8>", "gateway.<ipv4>.heartbeat", "alarm|<uuid>|snoozed", "tiles/<small>/<int>/<int>.png",
		"s3/presigned/<sha>", "oauth2.refresh.<base64>",
	},
	"a game, with dashes, underscores and hash tags": {
		"player_<int>_inventory", "player_<int>_xp", "lb-weekly-<date>", "lb-overall", "{match-<hex8>}-state", "{match-<hex8>}-moves",
		"guild-<user>-roster", "presence_<user>", "mmr_<int>", "invite-<nanoid>", "banhammer_<email>", "questProgress_<int>_<small>",
		"spring:session:sessions:<uuid>", "spring:session:sessions:expires:<uuid>", "spring:session:expirations:<millis>",
		"laravel_database_cache:<sha>:timer",
	},
}

type generator struct{ *rand.Rand }

func (g generator) pick(words string) string {
	list := strings.Fields(words)
	return list[g.IntN(len(list))]
}

func (g generator) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g generator) hex(digits int) string { return g.text("0123456789abcdef", digits) }

func (g generator) user() string {
	first := g.pick("olaf marek zoltan yusuf ingrid kwame thiago noor hunter sunny dark pixel ana li")
	last := g.pick("kowalski okafor nguyen silva berg haddad wolf storm page knight tanaka rossi")
	return g.pick(fmt.Sprintf("%[1]s%[2]s %[1]s.%[2]s %[1]s_%[2]s %[1]s%[3]d %.1[1]s%[2]s %[1]s", first, last, g.IntN(99)))
}

func (g generator) words(separator string) string {
	words := make([]string, 1+g.IntN(4))
	for i := range words {
		words[i] = g.pick("red blue leather wool shoes jacket kids garden lamp table best new cheap for winter sale steel kettle 2026")
	}
	return strings.Join(words, separator)
}

func (g generator) value(kind string) string {
	const alnum = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	switch kind {
	case "int":
		return fmt.Sprint(g.IntN(1e7))
	case "small":
		return fmt.Sprint(g.IntN(24))
	case "millis":
		return fmt.Sprint(1786e9 + g.Int64N(1e9))
	case "uuid":
		return strings.Join([]string{g.hex(8), g.hex(4), g.hex(4), g.hex(4), g.hex(12)}, "-")
	case "ulid":
		return "01J" + g.text("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 23)
	case "hex8":
		return g.hex(8)
	case "sha":
		return g.hex(40)
	case "base64":
		raw := make([]byte, 32)
		for i := range raw {
			raw[i] = byte(g.Uint32())
		}
		return base64.StdEncoding.EncodeToString(raw)
	case "nanoid":
		return g.text(alnum+"-_", 21)
	case "stripe":
		return "cus_" + g.text(alnum, 14)
	case "sku":
		return g.text(alnum[:26], 3) + "-" + g.text(alnum[52:], 5)
	case "mac":
		return strings.Join([]string{g.hex(2), g.hex(2), g.hex(2), g.hex(2), g.hex(2), g.hex(2)}, ":")
	case "ip":
		if g.IntN(3) == 0 {
			return netip.MustParseAddr("2001:db8:" + g.hex(4) + "::" + g.hex(4)).String()
		}
		return g.value("ipv4")
	case "ipv4":
		return fmt.Sprintf("10.%d.%d.%d", g.IntN(256), g.IntN(256), g.IntN(256))
	case "date":
		return time.Date(2026, 1, 1+g.IntN(365), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	case "semver":
		return fmt.Sprintf("%d.%d.%d", g.IntN(4), g.IntN(20), g.IntN(9))
	case "user":
		return g.user()
	case "email":
		return g.user() + "@" + g.pick("example.com mail.example.org example.co.uk posteo.example")
	case "phrase":
		return g.words(" ")
	case "slug":
		return g.words("-")
	case "currency":
		return g.pick("USD EUR GBP JPY CHF SEK PLN BRL")
	case "locale":
		return g.pick("en-US en-GB de-DE fr-FR pt-BR ja-JP")
	}
	return g.freeText(kind)
}

var placeholder = regexp.MustCompile(`<[^>]+>`)

// keysOf makes so many keys of each template, in random order.
func keysOf(templates []string, each int, seed uint64) (keys []string) {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	for _, template := range templates {
		for range each {
			keys = append(keys, placeholder.ReplaceAllStringFunc(template, func(kind string) string { return g.value(strings.Trim(kind, "<>")) }))
		}
	}
	g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return keys
}

// outlines leaves out the placeholders' names.
func outlines(templates []string) (plain []string) {
	for _, template := range templates {
		plain = append(plain, placeholder.ReplaceAllString(template, "*"))
	}
	slices.Sort(plain)
	return plain
}

func TestKeyspacesGiveTheirTemplatesBack(t *testing.T) {
	for name, templates := range keyspaces {
		for _, each := range []int{40, 2000} {
			t.Run(fmt.Sprintf("%s, %d keys each", name, each), func(t *testing.T) {
				got, want := outlines(resolve(t, DefaultLimit, keysOf(templates, each, 1))), outlines(templates)
				missed := slices.DeleteFunc(slices.Clone(want), func(s string) bool { return slices.Contains(got, s) })
				extra := slices.DeleteFunc(slices.Clone(got), func(s string) bool { return slices.Contains(want, s) })
				if len(missed)+len(extra) > 0 {
					t.Errorf("found %d of %d\nmissed %q\nextra %q", len(want)-len(missed), len(want), missed, extra)
				}
			})
		}
	}
}
