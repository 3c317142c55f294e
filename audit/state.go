package audit

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ReadSnapshot decodes what /report serves or a state file holds.
func ReadSnapshot(r io.Reader) (*Snapshot, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a newer format may not fit this one's types.
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("damaged, or not written by keybound: %w", err)
	}
	if head.Version > Version {
		return nil, fmt.Errorf("written by a newer keybound (format %d; this one reads up to %d)", head.Version, Version)
	}
	snapshot := new(Snapshot)
	if err := json.Unmarshal(data, snapshot); err != nil {
		return nil, fmt.Errorf("damaged: %w", err)
	}
	if snapshot.Version < 1 || snapshot.Findings == nil || snapshot.Rows == nil {
		return nil, errors.New("damaged, or not written by keybound: it lacks a version, findings or rows")
	}
	return snapshot, nil
}

// LoadState reads one file. LoadStates reads its shares too.
func LoadState(path string) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("state file: %w", err)
	}
	defer file.Close()
	snapshot, err := ReadSnapshot(file)
	if err != nil {
		return nil, fmt.Errorf("state file %s: %w", path, err)
	}
	return snapshot, nil
}

// LoadStates reads a state file and its shares, for Merge. It takes no lock.
func LoadStates(path string) ([]*Snapshot, error) {
	// The shares come first: one that is gone meanwhile is in the file by then.
	var snapshots []*Snapshot
	for _, share := range shares(resolve(path)) {
		if snapshot, err := LoadState(share); err == nil {
			snapshots = append(snapshots, snapshot)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	snapshot, err := LoadState(path)
	return append(snapshots, snapshot), err
}

// State is a file in which findings and the matrix outlive a restart.
//
// One process at a time holds the file. Any other, as the new one in a rolling
// restart, saves to a share beside it. Whoever holds the file, then or later,
// adds to it the shares that nobody else saves to.
type State struct {
	path     string
	restored *Snapshot
	// With both of these, the share is part of the next save to main, and then removed.
	main, share *stateFile
}

const shareMark = ".share-"

// OpenState reads the file, which may be missing or empty, and makes sure that
// its directory can be written to. A damaged or newer file is an error.
func OpenState(path string) (state *State, err error) {
	state = &State{path: resolve(path)}
	state.main, state.restored, err = claim(state.path)
	if errors.Is(err, errInUse) {
		state.share, _, err = claim(state.path + shareMark + rand.Text())
	}
	if err != nil {
		return nil, err
	}
	draft := cmp.Or(state.main, state.share).draft()
	if err := os.WriteFile(draft, nil, 0o600); err != nil && !errors.Is(err, syscall.ENOSPC) {
		state.Close()
		return nil, fmt.Errorf("state file %s cannot be written: %w", path, err)
	}
	_ = os.Remove(draft)
	return state, nil
}

// resolve follows links, as renaming onto one would replace it and leave its target behind.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// shares leaves out their locks and drafts.
func shares(path string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if id, ok := strings.CutPrefix(entry.Name(), filepath.Base(path)+shareMark); ok && !strings.Contains(id, ".") {
			paths = append(paths, path+shareMark+id)
		}
	}
	return paths
}

// inherit claims a file that another process has left, and returns what it
// holds. Until the share is removed, main is saved under the share's Instance,
// so that a reader or a restart that finds both counts only the later.
func (s *State) inherit(instance string) (left *Snapshot, saveAs string, err error) {
	switch {
	case s.main == nil:
		if s.main, left, err = claim(s.path); !errors.Is(err, errInUse) {
			return left, instance, err
		}
	case s.share == nil:
		for _, path := range shares(s.path) {
			if s.share, left, err = claim(path); errors.Is(err, errInUse) {
				continue
			}
			if left == nil || left.Instance == instance {
				return nil, instance, err
			}
			return left, left.Instance, nil
		}
	}
	return nil, instance, nil
}

// merging reports whether a share waits for the next save to take its place.
func (s *State) merging() bool { return s.main != nil && s.share != nil }

// Save replaces the file atomically: a crash or a full disk leaves the old one.
func (s *State) Save(snapshot *Snapshot) error {
	err := cmp.Or(s.main, s.share).save(snapshot)
	if err == nil && s.merging() {
		if err = s.share.remove(); err == nil {
			s.share = nil
		}
	}
	return err
}

// Close leaves the file to other processes. It does not save.
func (s *State) Close() {
	for _, file := range []*stateFile{s.main, s.share} {
		if file != nil {
			_ = file.lock.Close()
		}
	}
}
