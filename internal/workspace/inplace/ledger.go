package inplace

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// The versions of a ledger. Once its copies are taken, every ledger has the first.
const (
	version = 1
	// packedVersion adds Stamps and Packed. Only earlier releases write it.
	packedVersion = 2
	// indexedVersion adds Stamps, Store and Checkout. An index beside it says where the copies are.
	indexedVersion = 3
)

const (
	ledgerName = "ledger"
	// packName is the file that holds the small copies of a ledger of packedVersion.
	packName = "pack"
)

// A span is a part of a file.
type span struct{ Offset, Size int64 }

// A state is what was at one path. The zero state means that nothing was there.
type state struct {
	Stamp fsutil.Stamp
	// Sum is the SHA-256 of the content, or of a link's target, if it is known.
	Sum string
	// Kept says that the content was backed up. For a link, the content is Target.
	Kept   bool
	Target string
}

func (s state) exists() bool { return s.Stamp != fsutil.Stamp{} }

// same reports whether two states have equal kind, permissions and content. A folder has no
// content.
func (s state) same(other state) bool {
	return s.Stamp == other.Stamp ||
		s.exists() && s.Stamp.Mode == other.Stamp.Mode && (s.Stamp.Mode.IsDir() || s.Sum != "" && s.Sum == other.Sum)
}

// A ledger is the index of a backup. It is stored with gob, which preserves names that are not
// UTF-8. Renaming a field changes the stored format.
type ledger struct {
	Version int
	Root    string
	// Write, Skipped and Protected let Recover repeat the snapshot of the same paths.
	Write, Skipped, Protected []string
	// Began is when the first snapshot was complete, in Unix nanoseconds.
	Began int64
	// Before holds every file, link and folder. After sealing, it holds only those that changed.
	Before map[string]state
	// Stamps holds the encoded stamps of all entries. fill adds those that Before lacks.
	Stamps []byte
	// Packed says where in the pack each small copy is, by its Sum.
	Packed map[string]span
	// Store is the path of the workspace's store, from the ledger's folder.
	Store string
	// Checkout is the top of the Git checkout that holds the other copies.
	Checkout string
	Sealed   bool
	// After holds each path that changed, as the run left it.
	After map[string]state
	// Later holds the paths that were changed after the launcher died.
	Later map[string]bool
}

// fill decodes Stamps into Before, and reports whether Stamps was valid. Decoding is put off
// because most runs succeed and never need it.
func (l *ledger) fill() bool {
	all, ok := decodeStamps(l.Stamps)
	if ok {
		maps.Copy(all, l.Before)
		l.Before, l.Stamps = all, nil
	}
	return ok
}

func backupDir(runDir string) string { return filepath.Join(runDir, "undo") }

func (l *ledger) boundary() workspace.Boundary {
	return workspace.Boundary{Survey: &workspace.Survey{Root: l.Root, Hidden: l.Skipped, Protected: l.Protected}, Write: l.Write}
}

func (l *ledger) save(dir string) error {
	temp := filepath.Join(dir, "ledger.new")
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(f).Encode(l), f.Close()); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return os.Rename(temp, filepath.Join(dir, ledgerName))
}

// load returns nil if the run has no ledger.
func load(dir string) (*ledger, error) {
	f, err := os.Open(filepath.Join(dir, ledgerName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	var l ledger
	if err := gob.NewDecoder(f).Decode(&l); err != nil || l.Version < version || l.Version > indexedVersion || !l.fill() {
		return nil, finding.Finding{
			Code: finding.RecordUnreadable, Path: f.Name(), Problem: fmt.Sprintf("is damaged, or newer than version %d", indexedVersion),
			Next: "upgrade agentflow, or take what you need from the copies beside it",
		}
	}
	return &l, nil
}
