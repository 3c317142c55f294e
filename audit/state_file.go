package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// errInUse says that a running keybound saves to the file.
var errInUse = errors.New("in use")

// stateFile is a file that this process alone saves to.
type stateFile struct {
	path string
	// lock is a file of its own, since each save replaces the other. The system
	// unlocks it however the process ends.
	lock *os.File
	// known is the file as it was last read or written.
	known fs.FileInfo
}

// claim locks a file, and returns what it holds, or nil if it is missing or empty.
func claim(path string) (*stateFile, *Snapshot, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("state file %s is not a regular file", path)
	}
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("state file %s cannot be written: %w", path, err)
	}
	file := &stateFile{path: path, lock: lock}
	var snapshot *Snapshot
	switch err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		err = errInUse
	case err != nil:
		err = fmt.Errorf("state file %s cannot be locked: %w", path, err)
	default:
		snapshot, err = file.vet()
	}
	if err != nil {
		_ = lock.Close()
		return nil, nil, err
	}
	return file, snapshot, nil
}

func (f *stateFile) remove() error {
	if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(f.draft())
	_ = os.Remove(f.lock.Name())
	return f.lock.Close()
}

// vet reads the file if it has changed, so that what keybound cannot read is never replaced.
func (f *stateFile) vet() (*Snapshot, error) {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("state file: %w", err)
	case info.Size() == 0, f.known != nil && info.Size() == f.known.Size() && info.ModTime().Equal(f.known.ModTime()):
		return nil, nil
	}
	snapshot, err := LoadState(f.path)
	if err != nil {
		return nil, fmt.Errorf("%w; it was left as it is: move it away, or name another file", err)
	}
	f.known = info
	return snapshot, nil
}

// draft has a fixed name, so that crashes leave at most one behind.
func (f *stateFile) draft() string { return f.path + ".tmp" }

// save replaces the file atomically: a crash or a full disk leaves the old one.
func (f *stateFile) save(snapshot *Snapshot) error {
	if _, err := f.vet(); err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if f.known != nil {
		mode = f.known.Mode().Perm()
	}
	err := writeSynced(f.draft(), mode, snapshot)
	if err == nil {
		err = os.Rename(f.draft(), f.path)
	}
	if err != nil {
		_ = os.Remove(f.draft())
		return fmt.Errorf("state file %s was not saved: %w", f.path, err)
	}
	f.known, err = os.Stat(f.path)
	return err
}

func writeSynced(path string, mode fs.FileMode, snapshot *Snapshot) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(snapshot), file.Sync(), file.Close())
}
