package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/keybound/keybound/audit"
	"github.com/keybound/keybound/policy"
	"github.com/keybound/keybound/report"
)

type reportCmd struct {
	Admin []string `placeholder:"ADDR" help:"The admin port of a running keybound. Repeat it to merge several."`
	State []string `placeholder:"FILE" sep:"none" help:"A file that serve --state wrote. Repeat it to merge several."`
	gateFlags
	formatFlag
}

func (reportCmd) Help() string {
	return `Findings fail it only if --fail-on or --baseline is given.

Examples:

  keybound report --admin 127.0.0.1:9380
  keybound report --admin web-1:9380 --admin web-2:9380 --format markdown
  keybound report --state keybound.state --write-baseline keybound.baseline.json
  keybound report --state keybound.state --fail-on P2 --baseline keybound.baseline.json`
}

func (c reportCmd) Run() error {
	if c.FailOn == "" && c.Baseline == "" {
		c.FailOn = failNever
	}
	gate, err := c.gate()
	if err != nil {
		return err
	}
	snapshot, err := report.Load(context.Background(), c.Admin, c.State)
	if err != nil {
		return err
	}
	judged, err := c.judge(gate, snapshot)
	if err != nil {
		return err
	}
	if err := judged.Write(os.Stdout, c.Format); err != nil {
		return err
	}
	if judged.Failed() {
		return exitCode(exitFailed)
	}
	return nil
}

const failNever = "never"

// gateFlags say which findings fail a command.
type gateFlags struct {
	FailOn        string `placeholder:"SEVERITY" help:"Exit 1 on a finding of this severity or worse: P1, P2, P3 or never."`
	Baseline      string `placeholder:"FILE" help:"Accept the findings that this file lists."`
	WriteBaseline string `placeholder:"FILE" help:"Accept all that is found, and list it in this file."`
}

// gate reads the flags, and the baseline unless a new one is to be written.
func (f gateFlags) gate() (gate report.Gate, err error) {
	switch severity := policy.Severity(strings.ToUpper(f.FailOn)); {
	case f.FailOn == "":
		gate.FailOn = policy.P1
	case severity == policy.P1, severity == policy.P2, severity == policy.P3:
		gate.FailOn = severity
	case f.FailOn != failNever:
		return gate, fmt.Errorf("--fail-on takes P1, P2, P3 or never, not %q", f.FailOn)
	}
	if f.Baseline != "" && f.WriteBaseline == "" {
		gate.Baseline, err = report.LoadBaseline(f.Baseline)
	}
	return gate, err
}

// judge writes the baseline if that was asked, and holds the snapshot to the gate.
func (f gateFlags) judge(gate report.Gate, snapshot *audit.Snapshot) (*report.Report, error) {
	if f.WriteBaseline != "" {
		err := report.WriteBaseline(f.WriteBaseline, snapshot.Findings)
		if err == nil {
			gate.Baseline, err = report.LoadBaseline(f.WriteBaseline)
		}
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "keybound: wrote the baseline %s\n", f.WriteBaseline)
	}
	return gate.Judge(snapshot), nil
}
