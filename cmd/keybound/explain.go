package main

import (
	"errors"
	"os"

	"github.com/keybound/keybound/internal/explain"
)

type explainCmd struct {
	policyFlags
	DB      int      `name:"db" help:"The database that the command runs in."`
	Command []string `arg:"" passthrough:"" help:"The Redis command and its arguments."`
	formatFlag
}

func (*explainCmd) Help() string {
	return `Needs no Redis. Prints the rule, the verdict, and the commands that Redis would get.

Examples:

  keybound explain --policy configs/hub-server.yaml --mode enforce -- SET kicked:42 1
  keybound explain --policy configs/hub-server.yaml --mode repair --format json -- LPUSH pending_tasks:7 task`
}

func (c *explainCmd) Run() error {
	loaded, err := c.require()
	if err != nil {
		return err
	}
	words := c.Command
	if words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return errors.New("give a Redis command after --, such as: -- SET key value")
	}
	return explain.Command(loaded, c.DB, words).Write(os.Stdout, c.Format)
}
