package infer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/keybound/keybound/policy/template"
)

// applications are modelled on the keys of open-source programs, with made-up values.
var applications = map[string][]string{
	"GitLab": {
		"cache:gitlab:branch_names:<project>:<small>", "cache:gitlab:tag_count:<project>:<small>", "cache:gitlab:root_ref:<project>:<small>",
		"cache:gitlab:readme_path:<project>:<small>", "cache:gitlab:avatar:<project>:<small>", "cache:gitlab:exists?:<project>:<small>",
		"cache:gitlab:commit_count_<branch>:<project>:<small>", "etag:/<project>/-/issues/<int>/realtime_changes",
		"etag:/<project>/pipelines.json", "etag:/<project>/commit/<sha>/pipelines.json", "session:gitlab:<sha>", "projects:<int>:pushes_since_gc",
	},
	"a container registry": {
		"blobs::sha256:<sha>", "repository::<project>::blobs", "repository::<project>::blobs::sha256:<sha>",
	},
	"NodeBB": {
		"group:<title>", "group:<title>:members", "group:<title>:owners", "group:<title>:member:pids", "tag:<word>:topics",
		"cid:<small>:tag:<word>:topics", "cid:<small>:tids:votes", "uid:<int>:followed_tids", "groups:createtime", "groups:visible:name",
	},
	"Traefik": {
		"traefik/http/routers/<repo>/rule", "traefik/http/routers/<repo>/service", "traefik/http/routers/<repo>/entrypoints/<small>",
		"traefik/http/routers/<repo>/tls", "traefik/http/routers/<repo>/tls/certresolver", "traefik/http/services/<repo>/loadbalancer/servers/<small>/url",
	},
	"Etherpad": {
		"pad:<repo>", "pad:<repo>:revs:<int>", "pad:<repo>:chat:<small>", "globalAuthor:<nanoid>", "session:<sha>", "groups",
	},
}

const (
	plainWords = `api web docs admin test server client core data search billing mobile tools config platform auth deploy blog shop
		monitor backend frontend service gateway report chart image feed game home open fast blue red page market team`
	rareWords = `falcon tundra maple orbit zephyr quartz nimbus lantern harbor sprocket walrus cobalt juniper mosaic pebble tango
		ember fjord glacier kestrel lagoon nebula otter prairie saffron thistle velvet willow yarrow dotfiles`
)

// member is a generator for one of so many things, of which a few are much busier than the rest.
func (g generator) member(population int) generator {
	at := g.Float64()
	return generator{rand.New(rand.NewPCG(uint64(at*at*at*float64(population)), uint64(population)))}
}

func (g generator) word() string { return g.pick(plainWords + " " + plainWords + " " + rareWords) }

func (g generator) several(most int, separator string, one func() string) string {
	all := make([]string, 1+g.IntN(most))
	for i := range all {
		all[i] = one()
	}
	return strings.Join(all, separator)
}

func (g generator) slug() string { return g.several(3, g.pick("- - - _"), g.word) }

func (g generator) owner() string {
	if g = g.member(300); g.IntN(4) == 0 {
		return g.several(2, "-", g.word)
	}
	return g.user()
}

func (g generator) freeText(kind string) string {
	switch kind {
	case "owner":
		return g.owner()
	case "word":
		return g.word()
	case "repo":
		return g.member(900).slug()
	case "title":
		g = g.member(200)
		return g.several(3, " ", func() string { word := g.word(); return strings.ToUpper(word[:1]) + word[1:] })
	case "project":
		g = g.member(2000)
		return g.owner() + "/" + g.several(1+g.IntN(3), "/", g.slug)
	case "branch":
		return g.pick(fmt.Sprintf("main main master develop feature/%[1]s fix/%[1]s %[2]d-%[1]s %[3]s/%[1]s release/%[4]s",
			g.slug(), g.IntN(9000), g.owner(), g.value("semver")))
	case "file":
		return g.several(4, "/", g.slug) + g.pick(".jpg .png .pdf .md .go .txt .html .json .css .js")
	case "host":
		g = g.member(60)
		return g.pick("www. cdn. git. app.") + g.several(2, "-", g.word) + g.pick(".com .org .io .example")
	}
	panic("no generator for " + kind)
}

func TestFreeTextOfAnyDepthGivesOneVariable(t *testing.T) {
	for name, templates := range applications {
		for _, each := range []int{40, 2000} {
			t.Run(fmt.Sprintf("%s, %d keys each", name, each), func(t *testing.T) {
				first := resolve(t, DefaultLimit/2, keysOf(templates, each, 1))
				got, want := outlines(first), outlines(templates)
				// A tenth of the branches are "release/<version>", which is as good as a template.
				got = slices.DeleteFunc(got, func(s string) bool { return strings.Contains(s, "_release/*:") })
				if !slices.Equal(got, want) {
					t.Errorf("got %q\nwant %q", got, want)
				}
				again := New(DefaultLimit)
				for _, text := range first {
					parsed, _ := template.Parse(text)
					again.AddTemplate(parsed)
				}
				if second := again.Resolve(); len(second) != len(first) {
					t.Errorf("inferred anew, as from traffic, %q became %v", first, second)
				}
			})
		}
	}
}
