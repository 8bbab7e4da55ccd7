package workdir

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/inplace"
)

// A history is what workers have done to the user's folder for one piece of work. It covers this run,
// and the earlier runs of the task, of its series and of the series that it reviews.
type history struct {
	// traces holds the changes that still apply.
	traces map[string]inplace.Trace
	// work lists the changed files and links that count as work, and ignored lists the others. Both are sorted.
	work, ignored []string
	// unrecorded holds the files of earlier work whose run has no record on this machine.
	unrecorded map[string]bool
	// earlier holds the runs before this one, the oldest first.
	earlier []earlierRun
}

func (h *history) isWork(rel string) bool {
	_, found := slices.BinarySearch(h.work, rel)
	return found
}

// duringEarlierRun reports whether a file was last changed while one of the earlier runs lasted.
func (h *history) duringEarlierRun(file fsutil.Stamp) bool {
	return slices.ContainsFunc(h.earlier, func(r earlierRun) bool {
		return file.Changed >= r.began.UnixNano() && file.Changed <= r.ended.UnixNano()
	})
}

// history reads the runs' records. It needs collected work.
func (w *inPlace) history(ctx context.Context) (*history, error) {
	if w.past != nil {
		return w.past, nil
	} else if w.after == nil {
		return nil, errors.New("the worker's changes were not collected")
	}
	h := &history{unrecorded: map[string]bool{}, earlier: w.earlierRuns()}
	var dirs []string
	for _, past := range h.earlier {
		dirs = append(dirs, past.dir)
	}
	var err error
	if h.traces, err = inplace.Traces(w.request.Job.Workspace, append(dirs, w.s.Journal.Dir)); err != nil {
		return nil, err
	}
	for _, series := range w.series() {
		for rel := range series.Last.Files {
			if _, traced := h.traces[rel]; !traced {
				h.unrecorded[rel] = true
			}
		}
	}
	var files []string
	err = w.eachVisible(slices.Sorted(maps.Keys(h.traces)), func(root *os.Root, rel string) {
		if t := h.traces[rel]; !t.Applies(root, rel) {
			delete(h.traces, rel)
		} else if isFile(t.Before()) || isFile(t.After()) {
			files = append(files, rel)
		}
	})
	if err != nil {
		return nil, err
	}
	if h.work, err = w.notIgnored(ctx, files); err != nil {
		return nil, err
	}
	h.ignored = slices.DeleteFunc(files, h.isWork)
	w.past = h
	return h, nil
}

func isFile(s fsutil.Stamp) bool { return s != fsutil.Stamp{} && !s.Mode.IsDir() }

// series returns the series that the task writes to or reviews.
func (w *inPlace) series() []task.Series {
	if t := w.request.Task; t != nil {
		return append(slices.Clone(t.Graph.Subjects), t.Graph.Series)
	}
	return nil
}

// An earlierRun is a run in which a worker started.
type earlierRun struct {
	dir          string
	began, ended time.Time
}

// earlierRuns returns the runs before this one that are on this machine, the oldest first.
func (w *inPlace) earlierRuns() []earlierRun {
	runs := map[string]earlierRun{}
	add := func(taskID, last string) {
		for past, state := range runsOf(w.s.StateDir, taskID, last) {
			if state.Scope != nil && past.ID != w.s.Journal.ID {
				runs[past.ID] = earlierRun{past.Dir, state.Scope.Since, state.EndTime}
			}
		}
	}
	if t := w.request.Task; t != nil {
		add(t.ID, t.LastRun)
	}
	for _, series := range w.series() {
		for _, t := range series.Tasks {
			state, _ := t.State() // Without a state, the run of the evidence is still found.
			add(t.ID, state.Run)
			add(t.ID, t.Evidence.Run)
		}
	}
	return slices.SortedFunc(maps.Values(runs), func(a, b earlierRun) int { return a.began.Compare(b.began) })
}

// notIgnored leaves out Python's bytecode, and the files that Git ignored before this worker
// started, or ignores now. `git add` would pass over the latter.
func (w *inPlace) notIgnored(ctx context.Context, files []string) (work []string, err error) {
	j := w.request.Job
	work = slices.DeleteFunc(slices.Clone(files), workspace.IsBytecode)
	if j.Repo == nil || len(work) == 0 {
		return work, nil
	}
	if w.before.ignorer != nil {
		if work, err = w.before.ignorer.Keep(ctx, work); err != nil {
			return nil, err
		}
	}
	folders := make([]string, len(work))
	for i, rel := range work {
		folders[i] = path.Dir(rel)
	}
	now, err := j.Repo.Ignorer(ctx, j.Workspace, folders)
	if err != nil {
		return nil, err
	}
	return now.Keep(ctx, work)
}

// eachVisible calls use with each of rels, and the host's folder from which the checks get that path.
func (w *inPlace) eachVisible(rels []string, use func(root *os.Root, rel string)) error {
	place := w.layout.Place
	rest, err := os.OpenRoot(place.Root)
	if err != nil {
		return err
	}
	written, err := os.OpenRoot(place.OnHost("."))
	if err != nil {
		return errors.Join(err, rest.Close())
	}
	for _, rel := range rels {
		if job.Under(place.Write, rel) != "" {
			use(written, rel)
		} else {
			use(rest, rel)
		}
	}
	return errors.Join(rest.Close(), written.Close())
}

func (w *inPlace) SinceBase(ctx context.Context) ([]string, error) {
	h, err := w.history(ctx)
	if err != nil {
		return nil, err
	}
	return union(h.work, slices.Collect(maps.Keys(h.unrecorded))), nil
}

func (w *inPlace) Versions(ctx context.Context, rels []string) (files []diff.File, err error) {
	h, err := w.history(ctx)
	if err != nil {
		return nil, err
	}
	var budget diff.Budget
	err = w.eachVisible(rels, func(root *os.Root, rel string) {
		f := diff.File{Path: rel}
		if w.hidden(rel) {
			f.Old.Omitted, f.New.Omitted = diff.Hidden, diff.Hidden
			files = append(files, f)
			return
		}
		if !inplace.Blocked(root, rel) {
			f.New = budget.Read(root, rel)
		}
		f.Old = f.New
		if t, changed := h.traces[rel]; changed {
			f.Old = t.Original(&budget)
		} else if h.unrecorded[rel] {
			f.Old = diff.Side{Omitted: diff.NoCopy}
		}
		// The checks do not see a worker's version of an ignored file.
		if _, ignored := slices.BinarySearch(h.ignored, rel); ignored && w.request.Task != nil {
			f.New = f.Old
		}
		files = append(files, f)
	})
	w.omitHiddenVersions(files)
	return files, err
}
