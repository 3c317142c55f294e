// Command unobserved is the proxy without findings, matrix or metrics. keybound
// has no switch for them, so the benchmark measures their cost against this.
//
//	unobserved POLICY MODE LISTEN UPSTREAM
package main

import (
	"errors"
	"log"
	"net"
	"os"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/proxy"
	"github.com/keybound/keybound/proxy/route"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: unobserved POLICY MODE LISTEN UPSTREAM")
	}
	log.Fatal(serve(os.Args[1], os.Args[2], os.Args[3], os.Args[4]))
}

func serve(file, modeName, listen, url string) error {
	rules, loadErr := policy.Load(file)
	mode, modeErr := policy.ParseMode(modeName)
	upstream, openErr := route.Open(url, route.Options{})
	listener, listenErr := net.Listen("tcp", listen)
	if err := errors.Join(loadErr, modeErr, openErr, listenErr); err != nil {
		return err
	}
	server, err := proxy.New(proxy.Options{Policy: rules.WithMode(mode), Upstream: upstream})
	if err != nil {
		return err
	}
	return server.Serve(listener)
}
