package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// A launcher that is killed cannot sweep. Recovery does it instead, so that a
// dead worker's control files are not taken for the project's own.

const leftBehind = "appeared during an earlier run whose launcher died"

// sweepWorktree holds even if that run's record was deleted: whatever Git does
// not know is new.
func (l *launch) sweepWorktree() error {
	all := workspace.Boundary{Survey: &workspace.Survey{Root: l.tree.Dir}, Write: []string{"."}}
	snapshot, _ := all.Snapshot() // The sweep walks again, and reports what it cannot read.
	snapshot.Forget(func(rel string) bool {
		return l.tree.Committed(rel) || fsutil.WithinAny(l.tree.Submodules, rel) || rel == ".git" && l.tree.Dir == l.tree.Top
	})
	_, err := l.sweep(l.tree.Dir, snapshot, leftBehind)
	return err
}

// An owedSweep is the data of the event "working": what recovery needs in order
// to sweep after a worker, and to keep its work.
type owedSweep struct {
	Root      pathList `json:"root"`
	Write     pathList `json:"write"`
	Scratch   pathList `json:"scratch"`
	Hidden    pathList `json:"hidden"`
	Protected pathList `json:"protected"`
	Requested pathList `json:"requested"`
	// Exposed lists the scratch paths that are written on the host's disk.
	Exposed pathList `json:"exposed,omitempty"`
	// Control lists the control files that were there before.
	Control pathList `json:"control"`
	// Until is when the worker was certainly dead.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`

	// inWorktree is taken from the event "planned".
	inWorktree bool
}

// A pathList is paths joined by NUL. As bytes, they survive JSON whatever their encoding.
type pathList []byte

func joinPaths(paths []string) pathList { return pathList(strings.Join(paths, "\x00")) }

func (p pathList) split() []string {
	return slices.DeleteFunc(strings.Split(string(p), "\x00"), func(rel string) bool { return rel == "" })
}

func newOwedSweep(b workspace.Boundary, longest time.Duration, before ...*workspace.Snapshot) owedSweep {
	var control []string
	for _, snapshot := range before {
		snapshot.Forget(func(rel string) bool {
			control = append(control, rel)
			return true
		})
	}
	return owedSweep{
		Root: pathList(b.Root), Write: joinPaths(b.Write), Scratch: joinPaths(b.Scratch), Hidden: joinPaths(b.Hidden),
		Protected: joinPaths(b.Protected), Requested: joinPaths(b.Requested), Control: joinPaths(control),
		Since: time.Now().Add(-workspace.ClockLag), Until: time.Now().Add(longest + time.Minute),
	}
}

func (o owedSweep) boundary() workspace.Boundary {
	return workspace.Boundary{
		Survey: &workspace.Survey{Root: string(o.Root), Hidden: o.Hidden.split(), Protected: o.Protected.split()},
		Write:  o.Write.split(), Scratch: o.Scratch.split(), Requested: o.Requested.split(),
	}
}

// oweSweep must succeed before a worker starts.
func (l *launch) oweSweep(before baseline, exposed []string) error {
	journal := l.record.Note
	switch {
	case l.task != nil:
		journal = l.record.Intend
	case len(l.place.Write)+len(exposed) == 0:
		return nil
	}
	owed := newOwedSweep(l.place.Boundary, l.job.Deadline, before.files, before.scratch)
	owed.Exposed = joinPaths(exposed)
	err := journal("working", owed)
	l.owesSweep = err == nil
	return err
}

// ended is when the sandbox saw the worker's last process gone, or zero if it
// did not say. Nothing else can have stamped the run while the worker could live.
func (l *launch) ended(owed owedSweep) time.Time {
	if stamped := l.record.Stamped(); stamped.After(owed.Since.Add(workspace.ClockLag)) && stamped.Before(owed.Until) {
		return stamped
	}
	return time.Time{}
}

// sweepOwed also returns the files that were written while the worker could live.
func (l *launch) sweepOwed(owed owedSweep) ([]string, error) {
	if ended := l.ended(owed); !ended.IsZero() {
		owed.Until = ended.Add(workspace.ClockLag)
	}
	boundary := owed.boundary()
	_, scratchErr := l.sweepLate(workspace.Boundary{Survey: boundary.Survey, Write: owed.Exposed.split()}, owed)
	changed, err := l.sweepLate(boundary, owed)
	return changed, errors.Join(err, scratchErr)
}

func (l *launch) sweepLate(boundary workspace.Boundary, owed owedSweep) ([]string, error) {
	known := owed.Control.split()
	boundary.InWorktree = owed.inWorktree
	snapshot, _ := boundary.Snapshot() // The sweep walks again, and reports what it cannot read.
	snapshot.Rewind(owed.Since, owed.Until)
	snapshot.Forget(func(rel string) bool {
		if slices.Contains(known, rel) {
			return true
		}
		// No worker can set this time. A later one shows a person's hand, as
		// in a repository made since, which must not be taken away.
		info, err := os.Lstat(filepath.Join(boundary.Root, rel))
		if err != nil || fsutil.StampOf(info).Changed <= owed.Until.UnixNano() {
			return false
		}
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.ControlFileChanged, Path: rel, Problem: "is new since a run whose launcher died, and was changed after that run",
			Next: "make sure that it holds only your own change",
		})
		return true
	})
	swept, err := l.sweep(boundary.Root, snapshot, leftBehind)
	return swept.After.Changed(snapshot), err
}
