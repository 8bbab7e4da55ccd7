package inplace

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/diff"
)

// A Trace is what a sequence of runs did to one path. If someone else changed the path between two of the
// runs, that version is theirs, and the trace starts from it.
type Trace struct {
	before, after state
	// copies is the folder that holds the copy of before.
	copies string
}

// Traces returns what the runs did in root, by path. runDirs are their folders, the oldest first.
func Traces(root string, runDirs []string) (map[string]Trace, error) {
	traces := map[string]Trace{}
	for _, runDir := range runDirs {
		l, err := load(backupDir(runDir))
		switch {
		case err != nil:
			return nil, err
		case l == nil || l.Root != root:
			continue
		case !l.Sealed:
			return nil, finding.Finding{
				Code: finding.RecordFailed, Path: runDir, Problem: "the record does not say what the run changed",
				Next: "remove the cause that the run reported, such as a full disk, and run: agentflow runs restore " + filepath.Base(runDir),
			}
		}
		for rel, after := range l.After {
			t, known := traces[rel]
			if !known || !t.after.same(l.Before[rel]) {
				t = Trace{before: l.Before[rel], copies: backupDir(runDir)}
			}
			t.after = after
			traces[rel] = t
		}
		// Those paths were changed by someone else, after the launcher had died.
		maps.DeleteFunc(traces, func(rel string, _ Trace) bool { return l.Later[rel] })
	}
	return traces, nil
}

// Before returns the stamp of the path before the runs. Zero means that nothing was there.
func (t Trace) Before() fsutil.Stamp { return t.before.Stamp }

// After returns the stamp that the last of the runs left.
func (t Trace) After() fsutil.Stamp { return t.after.Stamp }

// Applies reports whether the runs changed rel, and it is still in root as they left it.
func (t Trace) Applies(root *os.Root, rel string) bool {
	if t.before.same(t.after) {
		return false
	}
	now, err := (&restorer{root: root, ledger: &ledger{After: map[string]state{rel: t.after}}}).stateAt(rel)
	return err != nil || now.same(t.after)
}

// Original returns the file as it was before the runs.
func (t Trace) Original(budget *diff.Budget) diff.Side {
	copies, err := os.OpenRoot(t.copies)
	if err != nil {
		return diff.Side{Omitted: diff.NoCopy}
	}
	defer copies.Close()
	return t.before.side(copies, budget)
}

// HasCopy reports whether there was a file or link before the runs, and a copy of it was kept.
func (t Trace) HasCopy() bool {
	return t.before.Kept && (t.before.Stamp.Mode.Type() == fs.ModeSymlink || fsutil.Exists(filepath.Join(t.copies, t.before.Sum)))
}

// CopyTo makes the new file or link p from that copy.
func (t Trace) CopyTo(p string) error {
	if t.before.Stamp.Mode.Type() == fs.ModeSymlink {
		return os.Symlink(t.before.Target, p)
	}
	return t.before.copyTo(os.OpenFile, p, t.copies)
}

// Blocked reports whether a file or a link in root is where rel needs a folder.
func Blocked(root *os.Root, rel string) bool { return (&restorer{root: root}).obstacle(rel) != "" }
