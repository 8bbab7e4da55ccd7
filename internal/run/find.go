package run

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/run/runid"
)

// Near reports whether the run's workspace is dir, or lies above or below it.
func (o Origin) Near(dir string) bool {
	return o.Workspace != "" && (fsutil.Within(o.Workspace, dir) || fsutil.Within(dir, o.Workspace))
}

// Started is when the run began.
func (r *Record) Started() time.Time {
	if len(r.Events) > 0 {
		return r.Events[0].Time
	}
	return runid.Time(r.ID)
}

// Heads reads only the first event of each run, and returns the latest run
// first. A run whose journal cannot be read has no origin.
func Heads(stateDir string, ids []string) []*Record {
	heads := make([]*Record, len(ids))
	for i, id := range ids {
		heads[i], _ = read(stateDir, id, true)
		heads[i] = cmp.Or(heads[i], &Record{ID: id})
	}
	// An id tells the time only to the second.
	slices.SortStableFunc(heads, func(a, b *Record) int { return b.Started().Compare(a.Started()) })
	return heads
}

// Find reads the run that a person in dir means by name: the latest near dir
// that has that task, or any task if name is empty; or else as Open does. A run
// that fits one of prefer goes before later ones, in that order.
func Find(stateDir, dir, name string, prefer ...func(*Record) bool) (*Record, error) {
	if runid.Valid(name) {
		return Open(stateDir, name)
	}
	ids, err := List(stateDir)
	if err != nil {
		return nil, err
	}
	near := slices.DeleteFunc(Heads(stateDir, ids), func(r *Record) bool { return !r.Near(dir) || name != "" && r.Task != name })
	switch {
	case len(near) == 0 && name == "":
		return nil, notFound(fmt.Sprintf("no run is kept for %s", dir))
	case len(near) == 0:
		return Open(stateDir, name)
	}
	for _, fits := range prefer {
		for _, head := range near {
			if r, err := read(stateDir, head.ID, false); err == nil && fits(r) {
				return r, nil
			}
		}
	}
	return read(stateDir, near[0].ID, false)
}

// IsLive is Live for Find.
func (r *Record) IsLive() bool {
	live, _ := fsutil.Locked(filepath.Join(r.Dir, journalName)) // Whoever acts on the run asks again.
	return live
}

// Began is false for a run that was refused.
func (r *Record) Began() bool { return !r.State().Refused() }

// CouldWrite reports whether the run got as far as a worker with a task or write paths.
func (r *Record) CouldWrite() bool {
	state := r.State()
	return !state.Refused() && state.Scope != nil
}
