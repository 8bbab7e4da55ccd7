package observe

import (
	"slices"
	"strings"
	"sync"

	"agentflow/internal/run/denials"
)

// Each action has a limit of its own, and so has each folder, so that a flood of one kind hides no other.
const (
	maxPerAction = 10
	maxPerFolder = 4
	// maxTarget is the length of the longest target that is listed.
	maxTarget = 400
)

// A Found is a denial, with what preflight must be asked in order to find its fixes.
type Found struct {
	denials.Denied
	// Ask is a path in the user's checkout or outside it, or a network entry. It is empty if Unfixable is set.
	Ask string
	// NotInWorktree is set for a file that the user's checkout has, and the worker's worktree lacks.
	NotInWorktree bool
	// NotInHome is set for a file of the operator's HOME that was looked for in the private one.
	NotInHome bool
}

// A ledger is a bounded list of denials without repeats.
type ledger struct {
	mu      sync.Mutex
	found   []Found
	told    map[string]bool
	omitted map[string]bool
}

func (l *ledger) add(f Found) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A hidden file gives the same error to a write as to a read.
	if f.Action == denials.ActionWrite {
		l.drop(denials.ActionRead, f.Target)
	}
	alike, nearby := 0, 0
	for _, other := range l.found {
		if other.Target == f.Target {
			return
		}
		if other.Action == f.Action {
			alike++
			if folder := folderOf(f.Denied); folder != "" && folder == folderOf(other.Denied) {
				nearby++
			}
		}
	}
	switch {
	case alike < maxPerAction && nearby < maxPerFolder && len(f.Target) <= maxTarget:
		l.found = append(l.found, f)
	case l.omitted == nil:
		l.omitted = map[string]bool{f.Target: true}
	case len(l.omitted) < maxSeen:
		l.omitted[f.Target] = true
	}
}

// folderOf returns the project's top folder that holds a file, or the parent of a file outside the project.
func folderOf(d denials.Denied) string {
	if d.Outside() {
		return d.Target[:strings.LastIndexByte(d.Target, '/')+1]
	}
	return d.Target[:strings.IndexByte(d.Target, '/')+1]
}

// withdraw takes back a denial that has turned out to be none.
func (l *ledger) withdraw(action, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(action, target)
}

func (l *ledger) drop(action, target string) {
	l.found = slices.DeleteFunc(l.found, func(f Found) bool { return f.Action == action && f.Target == target })
}

// untold returns the denials that it has not returned before.
func (l *ledger) untold() (fresh []denials.Denied) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.found {
		if l.told == nil {
			l.told = map[string]bool{}
		}
		if key := f.String(); !l.told[key] && len(l.told) < 4*maxPerAction {
			l.told[key], fresh = true, append(fresh, f.Denied)
		}
	}
	return fresh
}

func (l *ledger) result() (found []Found, omitted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.found), len(l.omitted)
}
