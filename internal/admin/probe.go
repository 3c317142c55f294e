package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/keybound/keybound/internal/listen"
	"github.com/keybound/keybound/internal/render"
)

// Probe asks the admin port at addr for path, and returns why it is not well.
func Probe(addr, path string) error {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			network, address := listen.Split(addr)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	response, err := client.Get("http://localhost" + path)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", addr, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	return fmt.Errorf("%s answers %d: %s", addr, response.StatusCode, render.Text(strings.TrimSpace(string(reason))))
}
