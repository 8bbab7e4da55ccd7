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

// A sealed ledger has the first version. The second adds Stamps and Packed.
const version, packedVersion = 1, 2

// A state is what was at one path. The zero state is nothing.
type state struct {
	Stamp fsutil.Stamp
	// Sum is the SHA-256 of the content, or of a link's target, if it is known.
	Sum string
	// Kept says that the content is among the copies. A link's is its Target.
	Kept   bool
	Target string
}

func (s state) exists() bool { return s.Stamp != fsutil.Stamp{} }

// same compares kind, permissions and content. A folder has no content.
func (s state) same(other state) bool {
	return s.Stamp == other.Stamp ||
		s.exists() && s.Stamp.Mode == other.Stamp.Mode && (s.Stamp.Mode.IsDir() || s.Sum != "" && s.Sum == other.Sum)
}

// A ledger is stored with gob, which keeps names that are not UTF-8.
type ledger struct {
	Version int
	Root    string
	// Write, Skipped and Protected describe the walk.
	Write, Skipped, Protected []string
	// Began is when the walk was over, in Unix nanoseconds.
	Began int64
	// Before holds every file, link and folder, and once sealed only those that changed.
	Before map[string]state
	// Stamps stands in, until fill, for the part of Before that has only a stamp.
	Stamps []byte
	// Packed says where in the pack each small copy is, by its Sum.
	Packed map[string]span
	Sealed bool
	// After holds each path that changed, as the run left it.
	After map[string]state
	// Later holds the paths that were changed after the launcher died.
	Later map[string]bool
}

// fill completes Before, and reports whether Stamps was whole. Most runs end
// well, and never need it.
func (l *ledger) fill() bool {
	all, ok := decodeStamps(l.Stamps)
	if ok {
		maps.Copy(all, l.Before)
		l.Before, l.Stamps = all, nil
	}
	return ok
}

func dirIn(runDir string) string { return filepath.Join(runDir, "undo") }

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
		return err
	}
	return os.Rename(temp, filepath.Join(dir, "ledger"))
}

// load returns nil if the run has no ledger.
func load(dir string) (*ledger, error) {
	f, err := os.Open(filepath.Join(dir, "ledger"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	var l ledger
	if err := gob.NewDecoder(f).Decode(&l); err != nil || l.Version != version && l.Version != packedVersion || !l.fill() {
		return nil, finding.Finding{
			Code: finding.RecordUnreadable, Path: f.Name(), Problem: fmt.Sprintf("is damaged, or newer than version %d", packedVersion),
			Next: "upgrade agentflow, or take what you need from the copies beside it",
		}
	}
	return &l, nil
}
