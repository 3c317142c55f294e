package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// LoadState reads a state file.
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

// State is a file in which findings and the matrix outlive a restart.
type State struct {
	path     string
	restored *Snapshot
	// known is the file as it was last read or written.
	known fs.FileInfo
}

// OpenState reads the file, which may be missing or empty, and makes sure that
// its directory can be written to. A damaged or newer file is an error.
func OpenState(path string) (*State, error) {
	// Renaming onto a link would replace the link and leave its target behind.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	state := &State{path: path}
	var err error
	if state.restored, err = state.vet(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(state.draft(), nil, 0o600); err != nil && !errors.Is(err, syscall.ENOSPC) {
		return nil, fmt.Errorf("state file %s cannot be written: %w", path, err)
	}
	_ = os.Remove(state.draft())
	return state, nil
}

// vet reads the file if it has changed, so that what keybound cannot read is never replaced.
func (s *State) vet() (*Snapshot, error) {
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("state file: %w", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("state file %s is not a regular file", s.path)
	case info.Size() == 0, s.known != nil && info.Size() == s.known.Size() && info.ModTime().Equal(s.known.ModTime()):
		return nil, nil
	}
	snapshot, err := LoadState(s.path)
	if err != nil {
		return nil, fmt.Errorf("%w; it was left as it is: move it away, or name another file", err)
	}
	s.known = info
	return snapshot, nil
}

// draft has a fixed name, so that crashes leave at most one behind.
func (s *State) draft() string { return s.path + ".tmp" }

// Save replaces the file atomically: a crash or a full disk leaves the old one.
func (s *State) Save(snapshot *Snapshot) error {
	if _, err := s.vet(); err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if s.known != nil {
		mode = s.known.Mode().Perm()
	}
	err := writeSynced(s.draft(), mode, snapshot)
	if err == nil {
		err = os.Rename(s.draft(), s.path)
	}
	if err != nil {
		_ = os.Remove(s.draft())
		return fmt.Errorf("state file %s was not saved: %w", s.path, err)
	}
	s.known, err = os.Stat(s.path)
	return err
}

func writeSynced(path string, mode fs.FileMode, snapshot *Snapshot) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(snapshot), file.Sync(), file.Close())
}
