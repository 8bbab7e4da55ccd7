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

// Near reports whether the run's workspace is dir, contains dir, or is inside dir.
func (o Origin) Near(dir string) bool {
	return o.Workspace != "" && (fsutil.Within(o.Workspace, dir) || fsutil.Within(dir, o.Workspace))
}

// Started returns the time at which the run began.
func (r *Record) Started() time.Time {
	if len(r.Events) > 0 {
		return r.Events[0].Time
	}
	return runid.Time(r.ID)
}

// Heads returns a Record for each run that holds only the run's first event. The latest run comes
// first. If a journal cannot be read, its Record has an empty Origin.
func Heads(stateDir string, ids []string) []*Record {
	heads := make([]*Record, len(ids))
	for i, id := range ids {
		heads[i], _ = read(stateDir, id, true)
		heads[i] = cmp.Or(heads[i], &Record{ID: id})
	}
	// Sort by the first event's time, because an id from an earlier release gives the time only to the second.
	slices.SortStableFunc(heads, func(a, b *Record) int { return b.Started().Compare(a.Started()) })
	return heads
}

// Find reads the run that name refers to, for a user whose working folder is dir.
//
// If name is a task's id, the candidates are that task's runs near dir. If name is empty, they are
// all runs near dir. Any other name is a run's id or the start of one, as for Open.
//
// Find returns the latest candidate that satisfies prefer[0], or else the latest that satisfies
// prefer[1], and so on. If no candidate satisfies any, it returns the latest.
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

// IsLive reports whether the run's launcher is running. It is Live in the form that Find accepts.
func (r *Record) IsLive() bool {
	live, _ := fsutil.Locked(filepath.Join(r.Dir, journalName)) // A caller that acts on the run calls Live, and sees the error.
	return live
}

// Began reports whether the run was not refused.
func (r *Record) Began() bool { return !r.State().Refused() }

// CouldWrite reports whether the run got as far as a worker with a task or write paths.
func (r *Record) CouldWrite() bool {
	state := r.State()
	return !state.Refused() && state.Scope != nil
}
