package launcher

import (
	"slices"

	"agentflow/internal/record"
	"agentflow/internal/undo"
	"agentflow/internal/workspace"
)

// earlierWork is to a task in place what its branch is to one in a worktree: the
// files that its attempts changed since it last closed, and that are still as
// those left them. An attempt whose record is not here ends the search.
func (l *launch) earlierWork(now *workspace.Snapshot) (files []string) {
	if l.task == nil {
		return nil
	}
	net, seen := map[string]undo.Change{}, map[string]bool{}
	for id := l.task.LastRun; record.IsID(id) && !seen[id]; {
		var claimed claimRecord
		var outcome Outcome
		var work keptWork
		past, err := record.Open(l.stateDir, id)
		if err != nil || !past.Last("claiming", &claimed) || claimed.Task != l.Task || past.Last("finishing", &outcome) && outcome.Status == StatusClosed {
			break
		}
		past.Last(past.Latest("worked", "swept"), &work)
		for rel, change := range undo.Changes(past.Dir, l.place.Root, work.Changed) {
			if later, ok := net[rel]; ok {
				change.After = later.After
			}
			net[rel] = change
		}
		seen[id], id = true, claimed.PreviousRun
	}
	for rel, change := range net {
		if l.place.Writable(rel) && change.Stands(rel, now) {
			files = append(files, rel)
		}
	}
	return files
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
