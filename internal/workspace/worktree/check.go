package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/base/ui"
)

// Check returns each feature of the repository that would keep a task's work from being checked out
// or committed. writable reports whether the worker may change a file. notes describe the features
// that only change what a worker sees. Check changes nothing.
func (s Store) Check(ctx context.Context, writable func(rel string) bool) (notes []string, err error) {
	if err := s.Repo.CheckBorrowed(ctx); err != nil {
		return nil, err
	}
	prefix, err := s.Repo.Prefix(s.Workspace)
	if err != nil {
		return nil, err
	}
	g, err := s.Repo.Runner(ctx)
	if err != nil {
		return nil, err
	}
	worktrees, _, _ := fsutil.Resolve(filepath.Join(s.StateDir, state.WorktreesDir)) // Open reports a folder that cannot be used.
	_, signingErr := g.Signer(ctx, s.Repo, worktrees)
	unserved, err := g.Filters().UnservedFiles(ctx, prefix)
	var found finding.List
	for _, filter := range slices.Sorted(maps.Keys(unserved)) {
		var all, granted []string
		for _, name := range unserved[filter] {
			rel, _ := filepath.Rel(prefix, name) // Both are clean and relative.
			if all = append(all, rel); writable(rel) {
				granted = append(granted, rel)
			}
		}
		if len(granted) == 0 {
			notes = append(notes, fmt.Sprintf("agentflow does not run the Git filter %q, so the worktree has these files as Git stores them: %s", filter, ui.Summarize(all)))
			continue
		}
		found = append(found, finding.Finding{
			Code:    finding.GitFilter,
			Problem: fmt.Sprintf("Git stores these files through the filter %q, which agentflow does not run, so a task could not commit them: %s", filter, ui.Summarize(granted)),
			Next:    "add them to `hide` in the manifest, or leave them out of `write`; to work on them, launch with --in-place",
		})
	}
	return notes, errors.Join(err, signingErr, found.Err())
}
