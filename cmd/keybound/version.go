package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker where the build has no Git checkout to tell.
var release string

type versionCmd struct{}

func (versionCmd) Help() string {
	return `Examples:

  keybound version`
}

func (versionCmd) Run() error {
	_, err := fmt.Printf("keybound %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
