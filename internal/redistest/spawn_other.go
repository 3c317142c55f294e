//go:build !linux

package redistest

import "os/exec"

// Spawn starts a process. Only Linux can tie its life to this one's.
func Spawn(cmd *exec.Cmd) error { return cmd.Start() }
