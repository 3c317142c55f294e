package main

import (
	"fmt"
	"os"

	"github.com/keybound/keybound/internal/admin"
)

type healthCmd struct {
	Admin string `required:"" placeholder:"ADDR" help:"The admin port of a running keybound."`
	Live  bool   `help:"Ask only whether keybound runs, whatever the state of Redis."`
}

func (healthCmd) Help() string {
	return `It is the health check of an image that has no shell and no curl.

Examples:

  keybound health --admin 127.0.0.1:9380`
}

func (c healthCmd) Run() error {
	path := "/readyz"
	if c.Live {
		path = "/healthz"
	}
	if err := admin.Probe(c.Admin, path); err != nil {
		fmt.Fprintf(os.Stderr, "keybound: %v\n", err)
		return exitCode(exitFailed)
	}
	fmt.Println("ok")
	return nil
}
