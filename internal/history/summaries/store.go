// Package summaries stores the part of the history that a refresh cannot rebuild: summaries,
// registered folders, and the list of forgotten sources. Each is a small file of its own, so that
// damage to one file, or to the index, loses no other.
package summaries

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

const (
	version      = 1
	summariesDir = "summaries"
	foldersDir   = "folders"
	forgottenDir = "forgotten"
)

// A Store is the history's folder and its key.
type Store struct {
	Dir string
	Key Key
}

// Open makes the folder and the key if need be, and keeps the folder private.
func Open(stateDir string) (*Store, error) {
	s := &Store{Dir: filepath.Join(stateDir, state.HistoryDir)}
	var err error
	for _, below := range []string{summariesDir, foldersDir, forgottenDir} {
		if err = os.MkdirAll(filepath.Join(s.Dir, below), 0o700); err != nil {
			return nil, s.Unwritable(err)
		}
	}
	if info, err := os.Stat(s.Dir); err != nil || info.Mode().Perm() != 0o700 {
		if err := os.Chmod(s.Dir, 0o700); err != nil {
			return nil, s.Unwritable(err)
		}
	}
	s.Key, err = loadKey(s.Dir)
	return s, err
}

// Unwritable turns the error of a write, if there is one, into a finding.
func (s *Store) Unwritable(err error) error {
	if err == nil {
		return nil
	}
	return finding.Unwritable(finding.HistoryUnwritable, "the history cannot be written", s.Dir, err)
}

// The authors of a summary.
const (
	ByUser      = "user"
	ByAgentflow = "agentflow"
)

// A Note is a stored summary. Of describes the source as it was when the summary was written.
type Note struct {
	Version int       `json:"version"`
	Author  string    `json:"author"`
	Written time.Time `json:"written"`
	Summary Summary   `json:"summary"`
	Of      Entry     `json:"of"`
}

// digest hashes a locator without the key, so that forgotten sessions stay forgotten if the key is
// lost.
func digest(locator string) string {
	sum := sha256.Sum256([]byte(locator))
	return hex.EncodeToString(sum[:16])
}

// NameOf returns the name of the file that holds a source's note.
func NameOf(locator string) string { return digest(locator) + ".json" }

func (s *Store) notePath(name string) string { return filepath.Join(s.Dir, summariesDir, name) }

// Stamps maps the name of each note to a string that changes whenever the note does.
func (s *Store) Stamps() (map[string]string, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, summariesDir))
	stamps := make(map[string]string, len(entries))
	for _, e := range entries {
		if info, err := e.Info(); err == nil && isData(e.Name()) {
			stamps[e.Name()] = fmt.Sprint(fsutil.StampOf(info))
		}
	}
	return stamps, err
}

func isData(name string) bool { return name[0] != '.' && strings.HasSuffix(name, ".json") }

// Read returns the note in the file of that name, or nil if there is none.
func (s *Store) Read(name string) (*Note, error) {
	n, err := fileAt[Note](s.notePath(name)).Load()
	switch {
	case state.ProblemOf(err) == state.Absent:
		return nil, nil
	case err == nil && NameOf(n.Of.Locator) != name:
		err = errors.New("it is not the summary that its name stands for")
	}
	if err != nil {
		return nil, unreadable(s.notePath(name), err)
	}
	return &n, nil
}

// Write stores a summary of a source, unless the source is forgotten. A summary by agentflow never
// replaces a user's.
func (s *Store) Write(of Entry, summary Summary, author string) error {
	lock, err := fsutil.LockFolder(filepath.Join(s.Dir, summariesDir))
	if err != nil {
		return s.Unwritable(err)
	}
	defer lock.Close()
	name := NameOf(of.Locator)
	old, err := s.Read(name)
	if err != nil {
		return err
	}
	if forgotten, err := s.Forgotten(); err != nil || forgotten.Has(of.Locator) {
		return err
	}
	if author == ByAgentflow && old != nil && (old.Author == ByUser || old.Of.Fingerprint == of.Fingerprint) {
		return nil
	}
	return save(s, s.notePath(name), Note{version, author, time.Now().UTC().Truncate(time.Second), summary, of})
}

// ClearParent removes the parent from a source's note.
func (s *Store) ClearParent(locator string) error {
	n, err := s.Read(NameOf(locator))
	if n == nil {
		return err
	}
	n.Of.Parent = ""
	return save(s, s.notePath(NameOf(locator)), *n)
}

// Remove deletes the notes of these sources, and any temporary files for them that a killed writer
// left.
func (s *Store) Remove(locators []string) error {
	dir := filepath.Join(s.Dir, summariesDir)
	lock, err := fsutil.LockFolder(dir)
	if err != nil {
		return s.Unwritable(err)
	}
	defer lock.Close()
	remove := map[string]bool{}
	for _, locator := range locators {
		remove[NameOf(locator)] = true
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		// A file that is being written is called .NAME and some digits.
		if name, _, _ := strings.Cut(strings.TrimPrefix(e.Name(), "."), ".json"); remove[name+".json"] {
			err = errors.Join(err, os.Remove(s.notePath(e.Name())))
		}
	}
	return s.Unwritable(err)
}

// fileAt describes a summary, a registered folder or the marker of a forgotten source.
func fileAt[T any](path string) state.File[T] {
	return state.File[T]{Path: path, Version: version, Format: state.Line}
}

// save stores value at path. It returns a finding if that fails, or if a newer agentflow's file is there.
func save[T any](s *Store, path string, value T) error {
	err := fileAt[T](path).Save(value)
	if state.ProblemOf(err) == state.Newer {
		return unreadable(path, err)
	}
	return s.Unwritable(err)
}

func unreadable(path string, err error) error {
	return finding.Finding{
		Code: finding.HistoryNoteUnreadable, Problem: "this file is passed over and left as it is: " + err.Error(), Path: path,
		Next: "upgrade agentflow if a newer one wrote it; otherwise repair or delete it",
	}
}
