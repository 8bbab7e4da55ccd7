package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/job"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/inplace"
	"agentflow/sandbox"
)

// A sharedDiff is a file that the worker can read.
type sharedDiff struct {
	file           string
	paths, omitted []string
}

// diffsDir is the one part of a run's record that its worker sees.
func (l *launch) diffsDir() string { return filepath.Join(l.record.Dir, "diffs") }

// shareDiffs comes once the place, and so what is hidden, is known.
func (l *launch) shareDiffs(ctx context.Context) (err error) {
	if len(l.given) == 0 {
		return nil
	}
	if err := os.Mkdir(l.diffsDir(), 0o700); err != nil {
		return err
	}
	l.place.Extra = append(l.place.Extra, sandbox.Rule{Path: l.diffsDir(), Access: sandbox.Read})
	for at := range l.given {
		g := &l.given[at]
		if g.diff, err = l.shareDiff(ctx, *g, task.Work{Commit: g.work.Base}, ".diff"); err != nil {
			return err
		}
		if reviewed := l.task.Flow.Reviewed; !reviewed.Empty() {
			if g.since, err = l.shareDiff(ctx, *g, reviewed, ".since.diff"); err != nil {
				return err
			}
		}
	}
	return nil
}

// shareDiff returns nil if the commit to compare with is not here.
func (l *launch) shareDiff(ctx context.Context, g given, from task.Work, suffix string) (_ *sharedDiff, err error) {
	var files []diff.File
	known := true
	if g.work.Commit != "" {
		files, known, err = l.view.Compare(ctx, from.Commit, g.work.Commit, l.hidden)
	} else {
		files, err = l.compareInPlace(g, from)
	}
	if err != nil || !known {
		return nil, err
	}
	diff := diff.Write(files)
	shared := &sharedDiff{filepath.Join(l.diffsDir(), url.PathEscape(g.work.Line)+suffix), diff.Paths, diff.Omitted}
	return shared, os.WriteFile(shared.file, diff.Text, 0o400)
}

// hidden also asks the patterns, since a diff may name files that are not there.
func (l *launch) hidden(rel string) bool {
	if !filepath.IsLocal(rel) || job.Under(l.place.Hidden, rel) != "" || job.Under(l.job.Place.Hidden, rel) != "" {
		return true
	}
	for name := rel; name != "."; name = path.Dir(name) {
		if workspace.Private(name) || l.job.Hides(name, name != rel) {
			return true
		}
	}
	return false
}

// compareInPlace compares the files as they are with what the line's runs found
// there: all of its runs, or those after the one that left from.
func (l *launch) compareInPlace(g given, from task.Work) (files []diff.File, err error) {
	root, err := os.OpenRoot(l.job.Workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	tasks := slices.SortedFunc(slices.Values(g.subject.Tasks), func(a, b task.Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) })
	originals := map[string]diff.Side{}
	for _, task := range slices.Backward(tasks) {
		if task.Evidence.Work.Same(from) {
			break
		}
		maps.Copy(originals, l.originalsOf(task.Evidence.Run))
	}
	var budget diff.Budget
	for _, rel := range slices.Sorted(maps.Keys(g.work.Files)) {
		if was, seen := from.Files[rel]; seen && was == g.work.Files[rel] {
			continue
		}
		f := diff.File{Path: rel, Old: diff.Side{Omitted: diff.Hidden}}
		if old, kept := originals[rel]; !l.hidden(rel) && !throughLink(root, rel) {
			f.Old, f.New = old, budget.Read(root, rel)
			if !kept {
				f.Old.Omitted = diff.NoCopy
			}
		}
		files = append(files, f)
	}
	return files, nil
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

// originalsFile holds, in the record of a writer in place, the files as its task
// found them. The copies for undoing do not outlive a run that is done.
const originalsFile = "originals.json"

type storedOriginals struct {
	Version int                  `json:"version"`
	Files   map[string]diff.Side `json:"files"`
}

func (l *launch) keepOriginals(changed []string) error {
	if l.task == nil || len(changed) == 0 {
		return nil
	}
	var budget diff.Budget
	stored := storedOriginals{1, map[string]diff.Side{}}
	maps.Copy(stored.Files, inplace.Originals(l.record.Dir, l.place.Root, changed, &budget))
	for past := range l.earlierRuns() {
		maps.Copy(stored.Files, inplace.Originals(past.Dir, l.place.Root, changed, &budget))
	}
	// A task that was reopened goes on from its last work.
	maps.Copy(stored.Files, l.originalsOf(l.task.Flow.Item.Evidence.Run))
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(l.record.Dir, originalsFile), data, 0o600)
}

// originalsOf returns none for a run whose record is not here. The diff says so.
func (l *launch) originalsOf(r string) map[string]diff.Side {
	if !runid.Valid(r) {
		return nil
	}
	var stored storedOriginals
	data, err := os.ReadFile(filepath.Join(filepath.Dir(l.record.Dir), r, originalsFile))
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Version != 1 {
		return nil
	}
	return stored.Files
}
