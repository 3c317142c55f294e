// Package completions holds the scripts that make a shell ask keybound for completions.
package completions

import "embed"

// Scripts has a file for each shell: keybound.bash, keybound.zsh and keybound.fish.
//
//go:embed keybound.*
var Scripts embed.FS
