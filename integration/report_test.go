package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/hubserver"
	"github.com/keybound/keybound/internal/redistest"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/render/rendertest"
)

type reportJSON struct {
	Pending int `json:"pending"`
	Rows    []struct {
		Name     string           `json:"name"`
		Commands map[string]int64 `json:"commands"`
	} `json:"rows"`
	Findings []harness.Finding `json:"findings"`
	Risks    []struct {
		Severity string   `json:"severity"`
		Kind     string   `json:"kind"`
		Rule     string   `json:"rule"`
		Evidence []string `json:"evidence"`
		Fixes    []string `json:"fixes"`
	} `json:"risks"`
}

func parseReport(t *testing.T, result harness.Result) (report reportJSON) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	return report
}

// settledReport waits until the report has that many risks and nothing in grace.
func settledReport(t *testing.T, risks int, sources ...string) (report reportJSON) {
	t.Helper()
	redistest.Eventually(t, func() error {
		report = parseReport(t, harness.Run(t, append([]string{"report", "--format", "json"}, sources...)...))
		if report.Pending > 0 || len(report.Risks) < risks {
			return fmt.Errorf("%d in grace, and the risks are %v", report.Pending, report.Risks)
		}
		return nil
	})
	return report
}

func wantEnding(t *testing.T, result harness.Result, code int, parts ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(result.Stdout+" "+result.Stderr), " ")
	if result.Code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		t.Errorf("got code %d, want %d with %q\n%s%s", result.Code, code, parts, result.Stdout, result.Stderr)
	}
}

func TestReportMakesHubServersAuditFromItsTraffic(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, harness.Options{Upstream: redistest.Start(t).URL(), PolicyFile: harness.Path("configs/hub-server.yaml")})
	client := redis.NewClient(hubserver.Options(proxy.Addr))
	defer client.Close()
	if _, err := (hubserver.Traffic{}).Play(t.Context(), client); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"P1 missing-ttl migration:legacy-seq-sync:v1",
		"P1 over-cap pending_tasks:<userID>:device:<deviceID>:target:<targetID>",
		"P1 over-cap pending_tasks:<userID>:device:<deviceID>:target_order",
		"P1 wrong-end-trim pending_tasks:<userID>",
		"P2 dead-invalidation session:meta:<sessionID>",
		"P2 dead-invalidation user:friends:<userID>",
		"P2 dead-invalidation user:profile:<userID>",
		"P2 ttl-too-long relay:cmd:<id>",
	}
	report := settledReport(t, len(want), "--admin", proxy.AdminAddr)
	var got []string
	for _, risk := range report.Risks {
		got = append(got, risk.Severity+" "+risk.Kind+" "+risk.Rule)
		if len(risk.Fixes) == 0 || !strings.Contains(risk.Evidence[0], hubserver.ClientName) {
			t.Errorf("%+v lacks a fix or its writer", risk)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the risks are\n%s", strings.Join(got, "\n"))
	}

	table := harness.Run(t, "report", "--admin", proxy.AdminAddr)
	wantEnding(t, table, 0, "LTRIM 0 255", "script call")
	page := rendertest.HTML(t, harness.Run(t, "report", "--admin", proxy.AdminAddr, "--format", "markdown").Stdout)
	if rows := strings.Count(page, "<tr>") - 1; len(report.Rows) != 19 || rows != 19 {
		t.Errorf("the JSON has %d rows and the Markdown %d, want 19", len(report.Rows), rows)
	}
	for _, row := range report.Rows {
		if len(row.Commands) == 0 || !strings.Contains(table.Stdout, " "+row.Name+"\n") {
			t.Errorf("%s saw no command, or is not in the table", row.Name)
		}
	}

	baseline := filepath.Join(t.TempDir(), "baseline.json")
	wantEnding(t, harness.Run(t, "report", "--admin", proxy.AdminAddr, "--fail-on", "P1"), 1, "Gate failed: 4 new findings at P1.")
	wantEnding(t, harness.Run(t, "report", "--admin", proxy.AdminAddr, "--write-baseline", baseline), 0)
	wantEnding(t, harness.Run(t, "report", "--admin", proxy.AdminAddr, "--fail-on", "P3", "--baseline", baseline), 0, "accepts 8 findings")
}

const jobsPolicy = `
version: 1
grace: 200ms
rules:
  - {key: "job:<id>", ttl: 1h, max_ttl: 1h}
`

func TestReportMergesKeyboundsAndCountsEachOnce(t *testing.T) {
	t.Parallel()
	server, state := redistest.Start(t), filepath.Join(t.TempDir(), "a,b.state")
	first := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: jobsPolicy, Flags: []string{"--state", state}})
	second := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: jobsPolicy})
	for i, proxy := range []*harness.Proxy{first, second} {
		if err := proxy.Client().Set(t.Context(), fmt.Sprint("job:", i), "v", 0).Err(); err != nil {
			t.Fatal(err)
		}
		settledReport(t, 1, "--admin", proxy.AdminAddr)
	}
	if err := first.Process().Signal(syscall.SIGTERM); err != nil || first.Wait() != 0 {
		t.Fatal("the first keybound did not stop well: ", err)
	}
	wantEnding(t, harness.Run(t, "report", "--state", state, "--admin", second.AdminAddr), 0, "2 times")
	first.Restart()
	all := harness.Run(t, "report", "--state", state, "--admin", first.AdminAddr, "--admin", second.AdminAddr, "--admin", second.AdminURL)
	wantEnding(t, all, 0, "2 times")
}

func TestReportKeepsKeysAndClientNamesText(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: jobsPolicy, Flags: []string{"--show-keys"}})
	// A report names only the most frequent writers, which this makes sure to be one of.
	const loud = "\x1b[31m<b>@red|"
	for _, name := range append([]string{loud, loud, loud}, rendertest.Awkward...) {
		// An ACL user's name may hold what CLIENT SETNAME refuses: all but white space.
		user := strings.Join(strings.Fields(name), "_")
		if err := server.Client().Do(t.Context(), "ACL", "SETUSER", user, "on", ">pw", "~*", "+@all").Err(); err != nil {
			t.Fatal(err)
		}
		client := redis.NewClient(&redis.Options{Addr: proxy.Addr, Username: user, Password: "pw", MaxRetries: -1})
		err := client.MSet(t.Context(), name, "v", "job:"+name, "v").Err()
		if _ = client.Close(); err != nil {
			t.Fatal(err)
		}
	}
	settledReport(t, 2, "--admin", proxy.AdminAddr)
	for _, format := range []string{"table", "json", "markdown"} {
		out := harness.Run(t, "report", "--admin", proxy.AdminAddr, "--format", format).Stdout
		rendertest.Printable(t, out)
		if format == "markdown" {
			out = rendertest.TextOf(rendertest.HTML(t, out))
		}
		if want := render.Text(loud); format != "json" && !strings.Contains(out, want) {
			t.Errorf("the %s lacks %s:\n%s", format, want, out)
		}
	}
	_, page := proxy.Get("/?q=script")
	if rendertest.Printable(t, page); strings.Contains(page, "<script>") || !strings.Contains(page, "&lt;script&gt;") {
		t.Errorf("the dashboard is\n%s", page)
	}
}

func TestReportOnTheDashboardHasMemoryAfterAScan(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	if err := server.Client().Set(t.Context(), "job:1", strings.Repeat("v", 3<<20), 0).Err(); err != nil {
		t.Fatal(err)
	}
	proxy := harness.Serve(t, harness.Options{Upstream: server.URL(), Policy: jobsPolicy, Flags: []string{"--sweep-every", "1h"}})
	redistest.Eventually(t, func() error {
		_, page := proxy.Get("/")
		if text := rendertest.TextOf(page); !strings.Contains(text, "MiB in 1 key") || !strings.Contains(text, "A scan found 1 key.") {
			return fmt.Errorf("the dashboard says %q", strings.Fields(text))
		}
		return nil
	})
}

func TestReportRefusesWrongUse(t *testing.T) {
	t.Parallel()
	damaged, silent := harness.WriteFile(t, "damaged", "{"), harness.FreeAddr(t)
	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"no source":           {nil, "give --admin"},
		"a damaged state":     {[]string{"--state", damaged}, "damaged"},
		"a damaged baseline":  {[]string{"--state", damaged, "--baseline", damaged}, "baseline"},
		"no such severity":    {[]string{"--state", damaged, "--fail-on", "P4"}, "P1, P2, P3 or never"},
		"nothing on the port": {[]string{"--admin", silent}, "admin port " + silent},
	} {
		t.Run(name, func(t *testing.T) { wantEnding(t, harness.Run(t, append([]string{"report"}, c.args...)...), 2, c.want) })
	}
}
