package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/keybound/keybound/internal/render"
	"github.com/keybound/keybound/policy"
)

type presetsCmd struct {
	Name   string  `arg:"" optional:"" help:"The preset to print."`
	Prefix *string `help:"The prefix that the library is set to, in place of its default."`
	formatFlag
}

func (*presetsCmd) Help() string {
	return `A policy takes presets with "use: [bullmq, {preset: celery, db: 1}]".

Examples:

  keybound presets
  keybound presets bullmq --prefix jobs > policy.yaml`
}

func (c *presetsCmd) Run() error {
	if c.Name == "" {
		return c.list()
	}
	preset, err := policy.FindPreset(c.Name)
	if err != nil {
		return err
	}
	if c.Prefix == nil {
		c.Prefix = &preset.Prefix
	}
	source, err := preset.Source(*c.Prefix)
	switch {
	case err != nil:
	case c.Format == render.JSON:
		err = render.WriteJSON(os.Stdout, map[string]string{"name": preset.Name, "policy": source})
	case c.Format == render.Markdown:
		_, err = fmt.Printf("```yaml\n%s```\n", source)
	default:
		_, err = fmt.Print(source)
	}
	return err
}

func (c *presetsCmd) list() error {
	if c.Prefix != nil {
		return errors.New("--prefix needs the name of a preset")
	}
	if c.Format == render.JSON {
		return render.WriteJSON(os.Stdout, map[string][]*policy.Preset{"presets": policy.Presets()})
	}
	var rows [][]string
	for _, p := range policy.Presets() {
		rows = append(rows, []string{p.Name, p.Library, p.Prefix, p.Setting})
	}
	return c.Format.Table(os.Stdout, []string{"Preset", "Library", "Default prefix", "Set by"}, rows)
}
