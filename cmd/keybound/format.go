package main

import "github.com/keybound/keybound/internal/render"

type formatFlag struct {
	Format render.Format `placeholder:"FORMAT" help:"table (default), json or markdown." enum:"table,json,markdown" default:"table"`
}
