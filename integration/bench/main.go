// Command bench measures keybound beside Redis and other proxies, on Linux.
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/keybound/keybound/integration/harness"
	"github.com/keybound/keybound/internal/render"
)

type options struct {
	Suites   []string      `arg:"" optional:"" default:"headline" help:"Suites to run, or all."`
	Cell     string        `placeholder:"REGEXP" help:"Run only the cells whose name matches."`
	List     bool          `help:"List the chosen suites' cells, and run nothing."`
	Rounds   int           `default:"5" help:"Runs of each contender; the median counts."`
	Duration time.Duration `default:"1s" help:"Length of one run."`

	Keybound  string   `type:"existingfile" help:"Measure this binary instead of building the checkout."`
	ServeFlag []string `sep:"none" placeholder:"FLAG" help:"One more flag for keybound serve, as in --serve-flag=--share=false."`
	Baseline  string   `type:"existingfile" help:"Another keybound binary to measure beside it."`
	Redis     string   `default:"redis-server" help:"The server to measure against."`
	Predixy   string   `env:"PREDIXY" type:"existingfile" help:"predixy's binary, to add it to the peers."`

	Markdown string `type:"path" placeholder:"FILE" help:"Also write the results as Markdown."`
	Chart    string `type:"path" placeholder:"FILE" help:"Draw the first suite as an SVG chart."`
}

func main() {
	var o options
	parser := kong.Parse(&o, kong.Name("go run ./integration/bench"), kong.Description(describeSuites()))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	parser.FatalIfErrorf(err)
}

// run fails if a cell could not be measured. A missed goal is only a result.
func (o *options) run(ctx context.Context) error {
	if o.Rounds < 1 || o.Duration <= 0 {
		return errors.New("--rounds and --duration must be above zero")
	}
	pattern, err := regexp.Compile(o.Cell)
	if err != nil {
		return err
	}
	chosen, err := choose(o.Suites, pattern)
	if err != nil {
		return err
	}
	if o.List {
		for _, s := range chosen {
			for _, c := range s.cells {
				fmt.Printf("%-10s %s\n", s.name, c.name)
			}
		}
		return nil
	}

	if o.Keybound == "" {
		dir, err := os.MkdirTemp("", "keybound-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if o.Keybound, err = harness.Build(dir); err != nil {
			return err
		}
	}
	return o.measure(ctx, chosen)
}

func (o *options) measure(ctx context.Context, chosen []suite) error {
	var failures []error
	var markdown strings.Builder
	setting := o.describeSetting()
	fmt.Println(setting)
	fmt.Fprintln(&markdown, setting)
	for i, s := range chosen {
		var results []result
		for _, c := range s.cells {
			fmt.Fprintf(os.Stderr, "measuring %s %s\n", s.name, c.name)
			r, err := runCell(ctx, o, c)
			if ctx.Err() != nil {
				// What has been measured is still written.
				break
			}
			if err != nil {
				fmt.Fprintln(os.Stderr, err)
				failures = append(failures, fmt.Errorf("%s %s could not be measured", s.name, c.name))
				continue
			}
			results = append(results, r)
		}
		failures = append(failures,
			writeSuite(os.Stdout, render.Plain, s, results), writeSuite(&markdown, render.Markdown, s, results))
		if o.Markdown != "" {
			failures = append(failures, os.WriteFile(o.Markdown, []byte(markdown.String()), 0o644))
		}
		if o.Chart != "" && i == 0 {
			failures = append(failures, os.WriteFile(o.Chart, chart(results), 0o644))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(append(failures, ctx.Err())...)
}
