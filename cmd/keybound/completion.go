package main

import (
	"os"

	"github.com/keybound/keybound/deploy/completions"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Examples:

  keybound completion bash
  keybound completion fish > keybound.fish`
}

func (c completionCmd) Run() error {
	script, err := completions.Scripts.ReadFile("keybound." + c.Shell)
	if err == nil {
		_, err = os.Stdout.Write(script)
	}
	return err
}
