package review

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/inplace"
	"agentflow/launcher/internal/testchange"
)

// A Diff is a file that the worker can read.
type Diff struct {
	File string
	// Paths are the files that differ. Omitted are those whose content the diff leaves out.
	Paths, Omitted []string
	// Tests are the existing tests that the diff deletes or changes.
	Tests run.TestChanges
}

// A Comparer returns the files that differ between from and an item's work. known
// is false if from is not on this machine.
type Comparer func(item Item, from task.Work) (files []diff.File, known bool, err error)

// WriteDiffs writes each item's diff into a new folder in runDir, and returns the
// input with those diffs. reviewed is the work as an earlier review saw it, or empty.
func (in Input) WriteDiffs(runDir string, reviewed task.Work, compare Comparer) (_ Input, err error) {
	if len(in.Items) == 0 {
		return in, nil
	}
	in.Items, in.DiffsDir = slices.Clone(in.Items), filepath.Join(runDir, "diffs")
	if err := os.Mkdir(in.DiffsDir, 0o700); err != nil {
		return in, err
	}
	write := func(item Item, from task.Work, suffix string) (*Diff, error) {
		files, known, err := compare(item, from)
		if err != nil || !known {
			return nil, err
		}
		text := diff.Write(files)
		d := &Diff{filepath.Join(in.DiffsDir, url.PathEscape(item.Work.Series)+suffix), text.Paths, text.Omitted, testchange.Compare(files, in.secrets.Redact)}
		return d, os.WriteFile(d.File, []byte(in.secrets.Redact(string(text.Text))), 0o400)
	}
	for i, item := range in.Items {
		if in.Items[i].Diff, err = write(item, task.Work{Commit: item.Work.Base}, ".diff"); err != nil {
			return in, err
		}
		if reviewed.Empty() {
			continue
		}
		if in.Items[i].Since, err = write(item, reviewed, ".since.diff"); err != nil {
			return in, err
		}
	}
	return in, nil
}

// InPlaceComparer returns the Comparer for work that was done in workspace. It compares
// the files as they are now with what the series' runs found there: all of its runs,
// or those after the run that left from. It reads no file that is hidden.
func InPlaceComparer(stateDir, workspace string, hidden func(rel string) bool) Comparer {
	return func(item Item, from task.Work) (files []diff.File, known bool, err error) {
		root, err := os.OpenRoot(workspace)
		if err != nil {
			return nil, false, err
		}
		defer root.Close()
		originals := originalsSince(stateDir, item.Subject, from)
		var budget diff.Budget
		for _, rel := range slices.Sorted(maps.Keys(item.Work.Files)) {
			if was, seen := from.Files[rel]; seen && was == item.Work.Files[rel] {
				continue
			}
			f := diff.File{Path: rel, Old: diff.Side{Omitted: diff.Hidden}}
			if !hidden(rel) && !throughLink(root, rel) {
				old, kept := originals[rel]
				if !kept {
					old.Omitted = diff.NoCopy
				}
				f.Old, f.New = old, budget.Read(root, rel)
			}
			files = append(files, f)
		}
		return files, true, nil
	}
}

// originalsSince returns each file as it was before the first run after from changed it.
func originalsSince(stateDir string, s task.Series, from task.Work) map[string]diff.Side {
	byRun := func(a, b task.Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) }
	originals := map[string]diff.Side{}
	for _, t := range slices.Backward(slices.SortedFunc(slices.Values(s.Tasks), byRun)) {
		if t.Evidence.Work.Same(from) {
			break
		}
		maps.Copy(originals, inplace.LoadOriginals(stateDir, t.Evidence.Run))
	}
	return originals
}

// throughLink reports whether rel may be another name for a hidden file.
func throughLink(root *os.Root, rel string) bool {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && info.Mode().Type() == os.ModeSymlink {
			return true
		}
	}
	return false
}
