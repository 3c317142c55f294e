package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"time"
)

// Finding is an entry of /findings. It is declared here, apart from the code
// that writes it, so that a renamed field fails the tests.
type Finding struct {
	Kind      string    `json:"kind"`
	Rule      string    `json:"rule"`
	Command   string    `json:"command"`
	Client    string    `json:"client"`
	Addr      string    `json:"addr"`
	Action    string    `json:"action"`
	Would     string    `json:"would"`
	Severity  string    `json:"severity"`
	Count     int64     `json:"count"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	Fix       string    `json:"fix"`
}

// admin keeps no connection open, so that tests can count keybound's descriptors.
var admin = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a path from the admin port.
func (p *Proxy) Get(path string) (status int, body string) {
	p.tb.Helper()
	status, body, err := p.get(path)
	if err != nil {
		p.tb.Fatal(err)
	}
	return status, body
}

func (p *Proxy) get(path string) (int, string, error) {
	response, err := admin.Get(p.AdminURL + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

// Findings is what /findings lists now. Those that wait for grace come later:
// poll with redistest.Eventually.
func (p *Proxy) Findings() []Finding {
	p.tb.Helper()
	var page struct {
		Findings []Finding `json:"findings"`
	}
	status, body := p.Get("/findings")
	if err := json.Unmarshal([]byte(body), &page); err != nil || status != http.StatusOK {
		p.tb.Fatalf("/findings answers %d: %s (%v)", status, body, err)
	}
	return page.Findings
}
