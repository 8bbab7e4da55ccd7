// Package state loads and saves the versioned JSON files that agentflow keeps between runs. It also
// names the entries of the state folder.
//
// Several releases of agentflow may share these files. So a failed load always says, through
// [ProblemOf], whether the file is absent, newer than this program, damaged or unreadable. Each
// caller turns that into its own finding.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"agentflow/internal/base/fsutil"
)

// A Format is how a file's JSON is laid out when it is saved.
type Format int

const (
	// Compact is one line, with no newline at its end.
	Compact Format = iota
	// Line is one line that ends in a newline.
	Line
	// Indented is for files that people read.
	Indented
)

// A File describes a private file that holds one T as a JSON object. T has an integer field with
// the key "version", which the caller sets. Only Path and Version are required.
type File[T any] struct {
	Path string
	// Version is the one version that this program reads.
	Version int
	Format  Format
	// Default is the value of an absent file.
	Default T
	// Validate returns an error for a value that counts as damaged. It never sees a newer file. It
	// runs before the check for a missing version, so it can report that in the caller's words.
	Validate func(T) error
	// MaxMiB limits the size of the file, when loading and when saving.
	MaxMiB int64
	// TempPath is a fixed name for the temporary file, so that crashes cannot pile such files up.
	// The caller must then make sure that only one process writes at a time.
	TempPath string
}

// Load reads the file. Every error has a Problem. For an absent file, Load also returns Default.
// For a newer or damaged file, Load also returns the fields that it could decode, unchecked.
func (f File[T]) Load() (T, error) {
	var value T
	data, err := f.read()
	if ProblemOf(err) == Absent {
		return f.Default, err
	} else if err != nil {
		return value, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // Some editors add a byte order mark.

	// The version is decoded on its own, since the rest of a newer file may not fit T.
	var header struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal(data, &header) // Decoding the value reports any error.
	err = json.Unmarshal(data, &value)
	if header.Version > f.Version {
		return value, loadError{f.wrongVersion(header.Version), Newer, header.Version}
	}
	if err == nil && f.Validate != nil {
		err = f.Validate(value)
	}
	if err == nil && header.Version != f.Version {
		err = f.wrongVersion(header.Version)
	}
	if err != nil {
		return value, loadError{error: err, problem: Damaged}
	}
	return value, nil
}

func (f File[T]) wrongVersion(found int) error {
	return fmt.Errorf("it has version %d, and this agentflow knows version %d", found, f.Version)
}

// read returns the file's content. It never blocks on a named pipe.
func (f File[T]) read() ([]byte, error) {
	// Not following a link at first tells an absent file from a dangling link in one system call.
	file, info, err := fsutil.OpenRegular(func(name string, flag int, mode fs.FileMode) (*os.File, error) {
		return os.OpenFile(name, flag|syscall.O_NOFOLLOW, mode)
	}, f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, loadError{error: err, problem: Absent}
	} else if errors.Is(err, syscall.ELOOP) {
		file, info, err = fsutil.OpenRegular(os.OpenFile, f.Path)
	}
	if err != nil {
		return nil, loadError{error: err, problem: Unreadable}
	}
	defer file.Close()
	if f.tooLarge(info.Size()) {
		return nil, loadError{error: fmt.Errorf("%s is larger than %d MiB", f.Path, f.MaxMiB), problem: Unreadable}
	}
	data, err := io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return nil, loadError{error: err, problem: Unreadable}
	}
	return data, nil
}

func (f File[T]) tooLarge(size int64) bool { return f.MaxMiB > 0 && size > f.MaxMiB<<20 }

// Save replaces the file atomically and syncs it, creating its folder if needed. Save replaces a
// damaged file, but returns the Problem Newer for a newer one. It takes no lock.
func (f File[T]) Save(value T) error {
	if _, err := f.Load(); ProblemOf(err) == Newer {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	return f.replace(value)
}

// Update loads the file, calls change and saves the result, all under a lock on the file's folder.
// An absent file starts as Default. For any other Problem, Update leaves the file as it is.
func (f File[T]) Update(change func(*T)) error {
	dir := filepath.Dir(f.Path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := fsutil.LockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	value, err := f.Load()
	if err != nil && ProblemOf(err) != Absent {
		return err
	}
	change(&value)
	return f.replace(value)
}

// Create writes the file into a folder that this run made, where no other release's file can be.
// To keep a launch fast, Create does not sync, and is atomic only if TempPath is set.
func (f File[T]) Create(value T) error {
	data, err := f.encode(value)
	if err != nil {
		return err
	}
	if f.TempPath == "" {
		return os.WriteFile(f.Path, data, 0o600)
	}
	if err := os.WriteFile(f.TempPath, data, 0o600); err != nil {
		return err
	}
	return os.Rename(f.TempPath, f.Path)
}

// replace writes a temporary file, syncs it and renames it to Path.
func (f File[T]) replace(value T) error {
	data, err := f.encode(value)
	if err != nil {
		return err
	}
	if f.TempPath == "" {
		return renameio.WriteFile(f.Path, data, 0o600,
			renameio.WithTempDir(filepath.Dir(f.Path)), renameio.WithStaticPermissions(0o600))
	}
	temp, err := os.OpenFile(f.TempPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(f.TempPath, f.Path)
}

func (f File[T]) encode(value T) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	if f.Format == Indented {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if f.Format == Compact {
		buffer.Truncate(buffer.Len() - 1) // The encoder always ends with a newline.
	}
	if f.tooLarge(int64(buffer.Len())) {
		return nil, fmt.Errorf("the record would pass its limit of %d MiB", f.MaxMiB)
	}
	return buffer.Bytes(), nil
}
