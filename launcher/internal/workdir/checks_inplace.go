package workdir

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/inplace"
)

// CheckLayout keeps from a task's checks what its workers left that is not work. The user's folder
// does not change. Without a task nothing is recorded as work, so the checks see all that was written.
func (w *inPlace) CheckLayout(ctx context.Context, replace map[string]diff.Side) (Layout, func(), error) {
	return w.checkLayout(replace, func(_ *Layout, r *replacements) error {
		if w.request.Task == nil {
			return nil
		}
		h, err := w.history(ctx)
		if err != nil {
			return err
		}
		if unseen := slices.DeleteFunc(slices.Clone(h.ignored), workspace.IsBytecode); len(unseen) > 0 && replace == nil {
			w.s.Say("the checks do not see what workers did to these ignored files: " + ui.Summarize(unseen))
		}
		return errors.Join(w.undoIgnored(h, r), w.undoScratch(h, r), w.correctTimes(h, r), w.removeEmptyFolders(h, r))
	})
}

// undoIgnored shows each ignored file as it was before the workers. One that has no copy is removed.
func (w *inPlace) undoIgnored(h *history, r *replacements) (err error) {
	for _, rel := range h.ignored {
		switch t := h.traces[rel]; {
		case h.beneathWork(rel):
		case t.HasCopy():
			err = errors.Join(err, r.add(rel, time.Unix(0, t.Before().Modified), t.CopyTo))
		default:
			r.remove(rel)
		}
	}
	return err
}

// beneathWork reports whether the work has put a file or a link in place of a folder above rel.
func (h *history) beneathWork(rel string) bool {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if h.isWork(dir) && isFile(h.traces[dir].After()) {
			return true
		}
	}
	return false
}

// undoScratch is for a back end without mounts, where a scratch path that exists is written on the disk.
// In a private copy, the checks get the user's version of each file. In place that version is
// gone, so the files that workers wrote are removed.
func (w *inPlace) undoScratch(h *history, r *replacements) error {
	j, place := w.request.Job, w.layout.Place
	if j.Backend.Mounts() {
		return nil
	}
	now, err := exposedScratch(place, j.Backend).Snapshot()
	if err != nil {
		return err
	}
	if place.Root == j.Workspace {
		for rel, stamp := range now.Entries() {
			if isFile(stamp) && (stamp != w.before.scratch.Stamp(rel) || h.duringEarlierRun(stamp)) {
				r.remove(rel)
			}
		}
		return nil
	}
	users, err := exposedScratch(j.Place, j.Backend).Snapshot()
	for rel, d := range now.Differences(users) {
		switch was := d.Before; {
		case !isFile(was) && isFile(d.After):
			r.remove(rel)
		case !isFile(was), was.Mode == d.After.Mode && was.Size == d.After.Size && was.Modified == d.After.Modified:
		default:
			err = errors.Join(err, r.copy(rel, j.Place.Abs(rel), time.Unix(0, was.Modified)))
		}
	}
	return err
}

// correctTimes keeps a worker from making an old build look newer than its work.
func (w *inPlace) correctTimes(h *history, r *replacements) (err error) {
	began := w.s.Started
	if len(h.earlier) > 0 {
		began = h.earlier[0].began
	}
	for rel, now := range w.after.Entries() {
		if !now.Mode.IsRegular() {
			continue
		}
		wanted, future := now.Modified, now.Modified > now.Changed
		if _, changed := h.traces[rel]; changed {
			// Work that is dated outside its runs gets its change time (ctime), which no worker can set.
			if h.isWork(rel) && (future || now.Modified < began.UnixNano()) {
				wanted = now.Changed
			}
		} else if was := w.before.files.Stamp(rel); isFile(was) {
			// The file was at most touched. Of an earlier run's touch, only the result is known.
			wanted = was.Modified
			if len(h.earlier) > 0 && (h.duringEarlierRun(was) || was.Modified > was.Changed) {
				wanted = min(wanted, began.UnixNano())
			}
		}
		if wanted != now.Modified {
			err = errors.Join(err, r.copy(rel, w.layout.Place.OnHost(rel), time.Unix(0, wanted)))
		}
	}
	return err
}

// removeEmptyFolders removes the folders that workers made or emptied, and that hold nothing for the
// checks. Outside Git a folder is work, unless it was made only for files that are not.
func (w *inPlace) removeEmptyFolders(h *history, r *replacements) error {
	inGit := w.request.Job.Repo != nil
	var emptied []string
	for rel, t := range h.traces {
		switch {
		case t.After().Mode.IsDir() && !t.Before().Mode.IsDir() && (inGit || path.Base(rel) == "__pycache__"):
			emptied = append(emptied, rel)
		case inGit && h.isWork(rel) && t.After() == fsutil.Stamp{}:
			emptied = slices.AppendSeq(emptied, maps.Keys(fsutil.Lineage([]string{path.Dir(rel)})))
		}
	}
	var placed []string
	for rel, source := range r.sources {
		if source != "" {
			placed = append(placed, rel)
		}
	}
	needed := fsutil.Lineage(append(placed, "."))
	emptied = union(emptied, nil)
	slices.Reverse(emptied) // What a folder holds comes first.
	return w.eachVisible(emptied, func(root *os.Root, dir string) {
		if info, err := root.Lstat(dir); err != nil || !info.IsDir() || needed[dir] || inplace.Blocked(root, dir) {
			return
		}
		listing, err := os.ReadDir(filepath.Join(root.Name(), dir))
		stays := func(d os.DirEntry) bool {
			source, replaced := r.sources[path.Join(dir, d.Name())]
			return !replaced || source != ""
		}
		if err != nil || slices.ContainsFunc(listing, stays) {
			return
		}
		for _, d := range listing {
			delete(r.sources, path.Join(dir, d.Name()))
		}
		r.remove(dir)
	})
}
