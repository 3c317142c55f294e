// Command keybound is a Redis proxy that keeps every key bounded.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type commands struct {
	Serve      serveCmd      `cmd:"" help:"Run the proxy."`
	Demo       demoCmd       `cmd:"" help:"Show audit and enforce mode on an embedded Redis."`
	Check      checkCmd      `cmd:"" help:"Validate and lint policy files."`
	Presets    presetsCmd    `cmd:"" help:"List the built-in rules for libraries, or print one set."`
	Explain    explainCmd    `cmd:"" help:"Show what keybound would do with one command."`
	Scan       scanCmd       `cmd:"" help:"Audit the keys that are already there, changing nothing."`
	Sweep      sweepCmd      `cmd:"" help:"Backfill TTLs, trim and prune the keys that are already there."`
	Report     reportCmd     `cmd:"" help:"Print the keyspace matrix and the ranked risks."`
	Learn      learnCmd      `cmd:"" help:"Draft a policy from keys and traffic."`
	Run        runCmd        `cmd:"" help:"Run a command against a private proxy, and fail on new findings."`
	Health     healthCmd     `cmd:"" help:"Ask a running keybound whether it is ready."`
	Completion completionCmd `cmd:"" help:"Print the script that completes commands and flags in a shell."`
	Version    versionCmd    `cmd:"" help:"Print the version."`
}

// The exit codes besides 0.
const (
	exitFailed = 1 // findings, or a failed check
	exitUsage  = 2 // wrong use, or input that cannot be read
)

// exitCode ends the program with that code, its command having said why. Any
// other error is printed, and ends it with exitUsage.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	os.Exit(execute(os.Args[1:]))
}

func execute(args []string) int {
	parser := kong.Must(&commands{},
		kong.Name("keybound"),
		kong.Description("A Redis proxy that gives every key an end and every list a cap."),
		kong.DefaultEnvars("KEYBOUND"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
	kongplete.Complete(parser)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	ctx, err := parser.Parse(args)
	if err != nil {
		help := "keybound"
		if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
			help += " " + parse.Context.Selected().Name
		}
		fmt.Fprintf(os.Stderr, "keybound: %v (see %s --help)\n", err, help)
		return exitUsage
	}
	if err = ctx.Run(); err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintf(os.Stderr, "keybound: %v\n", err)
	return exitUsage
}
