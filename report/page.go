package report

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/render"
)

// The page holds this much of each list, so its size does not grow with the policy.
const (
	rowsOnPage     = 50
	risksOnPage    = 10
	refusalsOnPage = 5
	usagesOnPage   = 8
)

// page is what the dashboard's template shows. All that a reader chooses is in the query.
type page struct {
	*Report
	query url.Values
	// Filter is the text that templates, clients and kinds are narrowed to.
	Filter, needle string
}

func newPage(r *Report, query url.Values) *page {
	filter := strings.TrimSpace(query.Get("q"))
	return &page{Report: r, query: query, Filter: filter, needle: strings.ToLower(filter)}
}

// link is this page's address with one choice changed.
func (p *page) link(name, value string) string {
	query := maps.Clone(p.query)
	query.Set(name, value)
	return "?" + query.Encode()
}

func (p *page) shows(texts ...string) bool {
	return p.needle == "" || slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ToLower(text), p.needle)
	})
}

// choice is one of a set of links, of which one is current.
type choice struct {
	Label, Link string
	Current     bool
}

// choose returns the links that set name, and the place of the current one.
func (p *page) choose(name, usual string, labels ...string) (choices []choice, current int) {
	if current = slices.Index(labels, p.query.Get(name)); current < 0 {
		current = slices.Index(labels, usual)
	}
	for i, label := range labels {
		choices = append(choices, choice{label, p.link(name, label), i == current})
	}
	return choices, current
}

// pager leads through a list that is longer than a page.
type pager struct {
	Name, Position, Previous, Next string
	First, Last                    bool
}

func paged[T any](p *page, name string, all []T, length int) ([]T, *pager) {
	if len(all) <= length {
		return all, nil
	}
	last := (len(all) + length - 1) / length
	asked, _ := strconv.Atoi(p.query.Get(name)) // anything but a number is the first page
	at := min(max(asked, 1), last)
	from, to := (at-1)*length, min(at*length, len(all))
	return all[from:to], &pager{
		Name: name, Position: fmt.Sprintf("%s–%s of %s", render.Number(from+1), render.Number(to), render.Number(len(all))),
		Previous: p.link(name, strconv.Itoa(max(at-1, 1))), Next: p.link(name, strconv.Itoa(min(at+1, last))),
		First: at == 1, Last: at == last,
	}
}

// Ago tells a time by the snapshot's clock, which spares the reader a time zone.
func (p *page) Ago(t time.Time) string {
	switch age := p.At.Sub(t); {
	case age < 5*time.Second:
		return "just now"
	case age < time.Minute:
		return roughly(age) + " ago"
	default:
		return roughly(age.Truncate(time.Minute)) + " ago"
	}
}

// piece is a run of a template: literal text, or a placeholder.
type piece struct {
	Text        string
	Placeholder bool
}

var templatePiece = regexp.MustCompile(`<[^<>]*>|[^<:]*:|[^<:]+|<`)

// pieces splits a template where it may be coloured or wrapped.
func pieces(template string) []piece {
	var all []piece
	for _, text := range templatePiece.FindAllString(template, -1) {
		all = append(all, piece{text, text[0] == '<' && len(text) > 1})
	}
	return all
}
