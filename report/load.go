package report

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/internal/render"
)

// The limits on one admin port's answer. A policy of 10,000 busy rules makes about 10 MiB.
const (
	fetchTimeout  = 30 * time.Second
	maxFetchBytes = 256 << 20
	fetchesAtOnce = 8
)

// Load reads the snapshots of running keybounds and of state files, and merges
// them. If any cannot be read it fails, since a part would pass for the whole.
func Load(ctx context.Context, admins, states []string) (*audit.Snapshot, error) {
	if len(admins)+len(states) == 0 {
		return nil, errors.New("nothing to read: give --admin ADDR for a running keybound, or --state FILE")
	}
	snapshots := make([][]*audit.Snapshot, len(admins)+len(states))
	errs := make([]error, len(snapshots))
	var group errgroup.Group
	group.SetLimit(fetchesAtOnce)
	for i := range snapshots {
		group.Go(func() error {
			if i < len(admins) {
				snapshots[i] = make([]*audit.Snapshot, 1)
				snapshots[i][0], errs[i] = fetch(ctx, admins[i], fetchTimeout, maxFetchBytes)
			} else {
				snapshots[i], errs[i] = audit.LoadStates(states[i-len(admins)])
			}
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return nil, errors.Join(errs...)
	}
	return audit.Merge(slices.Concat(snapshots...)...), nil
}

func fetch(ctx context.Context, admin string, timeout time.Duration, maxBytes int64) (*audit.Snapshot, error) {
	address, err := reportURL(admin)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	snapshot, err := get(ctx, address, maxBytes)
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		err = fmt.Errorf("the answer is over %s", render.Size(maxBytes))
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no whole answer within %s", timeout)
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("admin port %s: %w (--admin takes the address given to serve --admin)", address.Host, err)
	}
	return snapshot, nil
}

// An admin port never redirects, and another host's answer is not the one asked for.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func get(ctx context.Context, address *url.URL, maxBytes int64) (*audit.Snapshot, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/report answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return audit.ReadSnapshot(http.MaxBytesReader(nil, response.Body, maxBytes))
}

// reportURL takes host:port, :port, or the URL of an admin port behind a web server.
func reportURL(admin string) (*url.URL, error) {
	if strings.HasPrefix(admin, ":") {
		admin = "localhost" + admin
	}
	if !strings.Contains(admin, "://") {
		admin = "http://" + admin
	}
	address, err := url.Parse(admin)
	// The address is not repeated, since it may hold a password.
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("--admin takes host:port, or an http:// or https:// URL")
	}
	address.Path = strings.TrimSuffix(address.Path, "/report")
	return address.JoinPath("report"), nil
}
