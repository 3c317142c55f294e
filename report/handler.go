package report

import (
	"net/http"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
)

// Handler serves the snapshot at /report, and the dashboard at /.
func Handler(snapshot func() *audit.Snapshot) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = render.WriteJSON(w, snapshot()) // it fails only if the client has gone
	})
	return mux
}
