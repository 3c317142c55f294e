package main

import "github.com/keybound/keybound/internal/render"

type formatFlag struct {
	Format render.Format `help:"Output format: table, json or markdown." enum:"table,json,markdown" default:"table"`
}
