package main

import (
	"errors"
	"os"

	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/policy/check"
)

type checkCmd struct {
	Files   []string `arg:"" name:"file" help:"Policy files."`
	Strict  bool     `help:"Fail on warnings too."`
	Cluster bool     `help:"Also warn of what Redis Cluster cannot serve, such as keys that need a hash tag."`
	formatFlag
}

func (*checkCmd) Help() string {
	return `Exits with 0 if every file is valid, 1 if one is not, and 2 if one cannot be read.

Examples:

  keybound check policy.yaml
  keybound check --strict --format json configs/hub-server.yaml configs/retention.yaml
  keybound check --cluster policy.yaml`
}

func (c *checkCmd) Run() error {
	results, unreadable := check.Files(c.Files, policy.LintOptions{Cluster: c.Cluster})
	if err := errors.Join(results.Write(os.Stdout, c.Format), unreadable); err != nil {
		return err
	}
	if !results.Pass(c.Strict) {
		return exitCode(exitFailed)
	}
	return nil
}
