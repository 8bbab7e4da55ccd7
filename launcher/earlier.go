package launcher

import (
	"iter"
	"slices"

	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/inplace"
)

// earlierWork is to a task in place what its branch is to one in a worktree: the
// files that its attempts changed since it last closed, and that are still as
// those left them.
func (l *launch) earlierWork(now *workspace.Snapshot) (files []string) {
	if l.task == nil {
		return nil
	}
	net := map[string]inplace.Change{}
	for past := range l.earlierRuns() {
		var work keptWork
		past.Last(past.Latest("worked", "swept"), &work)
		for rel, change := range inplace.Changes(past.Dir, l.place.Root, work.Changed) {
			if later, ok := net[rel]; ok {
				change.After = later.After
			}
			net[rel] = change
		}
	}
	for rel, change := range net {
		if l.place.Writable(rel) && change.Stands(rel, now) {
			files = append(files, rel)
		}
	}
	return files
}

// earlierRuns yields, newest first, the task's attempts since it last closed. One
// whose record is not here ends the search.
func (l *launch) earlierRuns() iter.Seq[*run.Record] {
	return func(yield func(*run.Record) bool) {
		seen := map[string]bool{}
		for id := l.task.LastRun; runid.Valid(id) && !seen[id]; {
			var claimed claimRecord
			var outcome Outcome
			past, err := run.Open(l.stateDir, id)
			if err != nil || !past.Last("claiming", &claimed) || claimed.Task != l.Task || past.Last("finishing", &outcome) && outcome.Status == StatusClosed || !yield(past) {
				return
			}
			seen[id], id = true, claimed.PreviousRun
		}
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
