package report

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"sync"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
)

//go:embed dashboard
var dashboardFiles embed.FS

// pageTemplate is parsed on first use, which most commands never come to.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"number": render.Number[uint64], "text": render.Text, "pieces": pieces,
	}).ParseFS(dashboardFiles, "dashboard/*.html"))
})

// contentPolicy lets the page use its own script, style and icon, and nothing else.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the snapshot at /report, and the dashboard at /.
func Handler(snapshot func() *audit.Snapshot) http.Handler {
	mux := http.NewServeMux()
	// A write fails only if the client has gone, so none is checked.
	mux.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = render.WriteJSON(w, snapshot())
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		var out bytes.Buffer
		if err := pageTemplate().Execute(&out, newPage(New(snapshot()), r.URL.Query())); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = out.WriteTo(w)
	})
	for _, name := range []string{"dashboard/app.js", "dashboard/style.css", "dashboard/panels.css", "dashboard/icon.svg"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, dashboardFiles, name) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}
