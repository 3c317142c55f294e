package learn

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/hubserver"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/policy"
)

func TestMain(m *testing.M) { harness.Main(m) }

// learnt runs learn, and returns a draft that has passed check.
func learnt(t *testing.T, flags ...string) (*policy.Policy, string) {
	t.Helper()
	result := harness.Run(t, append([]string{"learn"}, flags...)...)
	if result.Code != 0 {
		t.Fatalf("learn: %+v", result)
	}
	if checked := harness.Run(t, "check", harness.WriteFile(t, "draft.yaml", result.Stdout)); checked.Code != 0 {
		t.Fatalf("check: %+v\n%s", checked, result.Stdout)
	}
	p, err := policy.Parse("draft.yaml", []byte(result.Stdout))
	if err != nil {
		t.Fatal(err)
	}
	return p, result.Stdout
}

// awaitWrite waits until the proxy's report shows a key that is written last.
func awaitWrite(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	proxy.Client().Set(t.Context(), "marker:done", "", time.Minute)
	redistest.Eventually(t, func() error {
		if _, body := proxy.Get("/report"); !strings.Contains(body, "marker:done") || !regexp.MustCompile(`"pending": ?0`).MatchString(body) {
			return fmt.Errorf("the report is behind")
		}
		return nil
	})
}

func playHub(t *testing.T, addr string) *hubserver.Transcript {
	t.Helper()
	client := redis.NewClient(hubserver.Options(addr))
	defer client.Close()
	transcript, err := hubserver.Traffic{Users: 20}.Play(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	return transcript
}

func TestHubServersTrafficGivesItsTemplatesBack(t *testing.T) {
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL()})
	transcript := playHub(t, proxy.Addr)
	awaitWrite(t, proxy)
	written, err := policy.Load(harness.Path("configs/hub-server.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for name, flags := range map[string][]string{
		"traffic": {"--admin", proxy.AdminAddr}, "traffic and keys": {"--admin", proxy.AdminAddr, "--upstream", server.URL()},
	} {
		t.Run(name, func(t *testing.T) {
			draft, text := learnt(t, flags...)
			stands := map[*policy.Rule]*policy.Rule{}
			for _, exchange := range transcript.Exchanges {
				want, got := written.Match(0, []byte(exchange.Key)), draft.Match(0, []byte(exchange.Key))
				if want == nil {
					continue
				}
				if got == nil || (stands[got] != nil && stands[got] != want) {
					t.Fatalf("%s, of %s, has no rule of its own", exchange.Key, want.Name)
				}
				stands[got] = want
			}
			// Where the written template has an open tail, the draft may spell out what it saw there.
			placeholder := regexp.MustCompile(`<[^>]+>`)
			for got, want := range stands {
				prefix, _, open := strings.Cut(placeholder.ReplaceAllString(strings.ReplaceAll(want.Templates[0], "...>", ">…"), "*"), "*…")
				if outline := placeholder.ReplaceAllString(got.Templates[0], "*"); outline != prefix && (!open || !strings.HasPrefix(outline, prefix)) {
					t.Errorf("%s came back as %s", want.Templates[0], got.Templates[0])
				}
			}
			if id := regexp.MustCompile(`[0-9a-f]{8}|10\.0\.|2001:`).FindString(text); id != "" {
				t.Errorf("the draft shows %s", id)
			}
			enforcing := harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), Policy: text, Mode: "enforce"})
			if err := playHub(t, enforcing.Addr).Diff(transcript); err != nil {
				t.Errorf("under its draft: %v", err)
			}
		})
	}
}

func TestADraftRefusesNoneOfItsTraffic(t *testing.T) {
	play := func(proxy *harness.Proxy) {
		client := proxy.Client()
		for i := 1; i <= 5; i++ {
			for _, line := range []string{
				"SET late:%d v", "EXPIRE late:%d %d00", "SET pinned:%d v EX 60", "PERSIST pinned:%d", "SET mixed:1%d v EX 60",
				"HSET mixed:2%d f v", "EXPIRE mixed:2%d 60", "MSET plain:%d v plain:9%d v", "SET gone:%d v", "EXPIRE gone:%d 0",
				"SET kept:%d v EX %d00", "SET kept:%d w KEEPTTL", "GETSET kept:%d x", "SET temp:%d v EX 60", "RENAME temp:%d final:%d",
			} {
				var words []any
				for word := range strings.FieldsSeq(strings.ReplaceAll(line, "%d", fmt.Sprint(i))) {
					words = append(words, word)
				}
				if err := client.Do(t.Context(), words...).Err(); err != nil {
					t.Errorf("%v: %v", words, err)
				}
			}
		}
	}
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL()})
	play(proxy)
	awaitWrite(t, proxy)
	for _, flags := range [][]string{{"--admin", proxy.AdminAddr}, {"--upstream", server.URL()}} {
		_, text := learnt(t, flags...)
		play(harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), Policy: text, Mode: "enforce"}))
	}
}

func TestStateFilesGiveTheTrafficOfProxiesThatHaveStopped(t *testing.T) {
	var flags []string
	for prefix, ttl := range map[string]time.Duration{"cart": time.Hour, "session": time.Minute} {
		state := filepath.Join(t.TempDir(), "state")
		proxy := harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), Flags: []string{"--state", state}})
		client := proxy.Client()
		for i := range 5 {
			if err := client.Set(t.Context(), fmt.Sprint(prefix, ":", i), "v", ttl).Err(); err != nil {
				t.Fatal(err)
			}
		}
		if err := proxy.Process().Signal(syscall.SIGTERM); err != nil || proxy.Wait() != 0 {
			t.Fatalf("serve did not stop cleanly: %v", err)
		}
		flags = append(flags, "--state", state)
	}
	draft, text := learnt(t, flags...)
	for key, ttl := range map[string]time.Duration{"cart:99": time.Hour, "session:99": time.Minute} {
		if rule := draft.Match(0, []byte(key)); rule == nil || rule.TTL != ttl {
			t.Errorf("%s has no rule with a TTL of %v:\n%s", key, ttl, text)
		}
	}
}

func TestKeysComeFromTheWholeCluster(t *testing.T) {
	cluster := redistest.StartCluster(t, 0)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Primaries[0].Addr}})
	defer client.Close()
	for i := range 300 {
		if err := client.Set(t.Context(), fmt.Sprint("cart:", i), "v", 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	draft, text := learnt(t, "--upstream", cluster.URL())
	if !slices.Equal(draft.Rules[0].Templates, []string{"cart:<cartID>"}) || !strings.Contains(text, "300 keys stored") {
		t.Errorf("got\n%s", text)
	}
}

func TestAnEmptyRedisGivesAValidDraftAndAMissingSourceNone(t *testing.T) {
	if draft, text := learnt(t, "--upstream", redistest.Start(t).URL()); len(draft.Rules) > 0 {
		t.Errorf("got\n%s", text)
	}
	for _, flags := range [][]string{{"--upstream", "redis://" + harness.FreeAddr(t)}, {"--admin", harness.FreeAddr(t)}, {"--state", "missing"}} {
		if result := harness.Run(t, append([]string{"learn"}, flags...)...); result.Code != 2 || result.Stdout != "" || result.Stderr == "" {
			t.Errorf("%v: %+v", flags, result)
		}
	}
}
