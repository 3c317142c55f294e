package report

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/internal/render/rendertest"
)

// tab is the dashboard in a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
	// snapshot is what the server shows. While it is nil, the server fails.
	snapshot atomic.Pointer[audit.Snapshot]
}

func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("KEYBOUND_TEST_CHROMIUM"), "chromium")), chromedp.WindowSize(1360, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("the dashboard's tests need chromium on PATH, or its path in KEYBOUND_TEST_CHROMIUM: %v", err)
	}
	return ctx
}

// open fails the test if the page throws, breaks its content policy, or asks another server for anything.
func open(t *testing.T, browser context.Context, s *audit.Snapshot) *tab {
	page := &tab{t: t}
	page.snapshot.Store(s)
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s := page.snapshot.Load(); s != nil {
			showing(s).ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	var mu sync.Mutex
	var faults []string
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprint(e.ExceptionDetails))
		case *log.EventEntryAdded:
			faults = append(faults, e.Entry.Text)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, server.URL+"/") {
				faults = append(faults, "fetched "+e.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			t.Errorf("the browser reports %q", faults)
		}
	})
	page.ctx = ctx
	page.do(chromedp.Navigate(server.URL))
	return page
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *tab) press(keys string) { p.t.Helper(); p.do(chromedp.KeyEvent(keys)) }

func (p *tab) eval(expression string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// await polls until the expression's value holds want.
func (p *tab) await(expression, want string) {
	p.t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !strings.Contains(p.eval(expression), want); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s is %q, want %q", expression, p.eval(expression), want)
		}
	}
}

// tabTo presses Tab until the selector has the focus.
func (p *tab) tabTo(selector string) {
	p.t.Helper()
	for range 40 {
		if p.press(kb.Tab); p.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	p.t.Fatalf("Tab never reaches %s", selector)
}

const (
	focused    = "document.activeElement.outerHTML"
	matrixText = `document.getElementById("matrix").innerText`
	background = "getComputedStyle(document.body).backgroundColor"
)

func TestDashboardInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"it refreshes itself and leaves focus and selection alone": refreshesInPlace,
		"it says when keybound is gone, and recovers":              survivesAnOutage,
		"the keyboard alone finds one rule in 10,000":              worksByKeyboard,
		"it follows the system's theme until told otherwise":       hasTwoThemes,
		"names stay text, on load and on refresh":                  keepsNamesText,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func refreshesInPlace(t *testing.T, browser context.Context) {
	page := open(t, browser, shop())
	page.tabTo(`#matrix a[data-key="writes"]`)
	page.eval(`getSelection().selectAllChildren(document.querySelector('[data-key="cart:<id>"] th'))`)
	later := shop()
	later.Rows = append([]audit.Row{{Name: "fresh:<id>", Writes: 1}}, later.Rows[:3]...)
	later.Findings, later.Scan = later.Findings[:1], nil
	page.snapshot.Store(later)
	page.await(matrixText, "fresh:<id>")
	wantText(t, page.eval(focused), ">writes<")
	wantText(t, page.eval("getSelection()"), "cart:<id>")

	patched := page.eval("document.body.innerText")
	page.do(chromedp.Reload())
	if loaded := page.eval("document.body.innerText"); patched != loaded {
		t.Errorf("a refresh gives\n%s\nand a reload\n%s", patched, loaded)
	}
}

func survivesAnOutage(t *testing.T, browser context.Context) {
	page := open(t, browser, shop())
	page.snapshot.Store(nil)
	page.tabTo("#pause")
	page.press(kb.Enter)
	page.await(focused, "Paused")
	page.press(kb.Enter)
	page.await(`document.getElementById("status").innerText`, "does not answer")
	wantText(t, page.eval(matrixText), "cart:<id>")
	page.snapshot.Store(empty())
	page.press(kb.Enter + kb.Enter)
	page.await(matrixText, "No keys written yet")
	page.await(`document.getElementById("status").innerText === ""`, "true")
}

func worksByKeyboard(t *testing.T, browser context.Context) {
	page := open(t, browser, large(10_000))
	page.tabTo("#matrix a[rel=next]")
	page.press(kb.Enter)
	page.await(matrixText, "51–100 of 10,000")
	page.press(kb.Enter)
	page.await(matrixText, "101–150 of 10,000")
	// press sends the character apart from its key, where the page cannot hold it back.
	if _, err := chromedp.Call(page.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}); err != nil {
		t.Fatal(err)
	}
	page.press("service09876")
	page.await(matrixText, "1 row")
	wantText(t, page.eval(matrixText), "service09876:<id>")
	if got := page.eval("document.activeElement.value + location.search"); got != "service09876?q=service09876" {
		t.Errorf("the filter and the address are %q", got)
	}
}

func hasTwoThemes(t *testing.T, browser context.Context) {
	const light, dark = "rgb(244, 245, 247)", "rgb(13, 16, 21)"
	page := open(t, browser, shop())
	for _, system := range [][2]string{{"light", light}, {"dark", dark}} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: system[0]}}
		if _, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			t.Fatal(err)
		}
		page.await(background, system[1])
	}
	page.tabTo("#theme")
	page.press(kb.Enter)
	page.await(background, light)
	page.do(chromedp.Reload())
	page.await(background, light)
}

func keepsNamesText(t *testing.T, browser context.Context) {
	const tags = `[...new Set([...document.querySelectorAll("body *")].map(e => e.localName))].sort()`
	page := open(t, browser, named("plain:<id>"))
	own := page.eval(tags)
	check := func(names []string) {
		for _, name := range names {
			for _, panel := range []string{"matrix", "risks", "enforce", "memory"} {
				page.await(fmt.Sprintf("document.getElementById(%q).textContent", panel), render.Text(name))
			}
		}
		for tag := range strings.SplitSeq(page.eval(tags), ",") {
			if !slices.Contains(strings.Split(own, ","), tag) {
				t.Errorf("%q made a <%s>", names, tag)
			}
		}
		if got := page.eval(`[document.title.endsWith("keybound"), document.images.length, document.scripts.length, document.body.scrollWidth <= innerWidth]`); got != "true,1,1,true" {
			t.Errorf("with %q, the title, images, scripts and width are %s", names, got)
		}
	}
	page.do(chromedp.EmulateViewport(390, 800))
	for names := range slices.Chunk(rendertest.Awkward, refusalsOnPage) {
		page.snapshot.Store(named(names...))
		page.eval("refresh()")
		check(names)
		page.do(chromedp.Reload())
		check(names)
	}
}
