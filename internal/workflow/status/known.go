package status

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/state"
	"agentflow/internal/run"
	"agentflow/internal/run/ledger"
)

// A knownProject is a workspace in which something has run on this machine.
type knownProject struct {
	workspace string
	// last is when its latest run began.
	last time.Time
	// taskRuns holds the ids of its runs that worked on a task.
	taskRuns []string
	// store is the Beads folder of its latest claim. It is "" once that run's record is pruned.
	store string
}

// knownProjects lists the workspaces that the runs' records and the usage ledger name, the latest
// first. The ledger outlasts the records. With an error, it still returns all that it could read.
func knownProjects(stateDir string) ([]*knownProject, error) {
	byPath := map[string]*knownProject{}
	note := func(workspace string, began time.Time) *knownProject {
		key := string([]rune(workspace)) // The ledger has lost any bytes that are not valid UTF-8.
		p := cmp.Or(byPath[key], &knownProject{workspace: workspace})
		if byPath[key] = p; began.After(p.last) {
			p.last = began
		}
		return p
	}
	ids, listErr := run.List(stateDir)
	for _, head := range run.Heads(stateDir, ids) {
		if p := note(head.Workspace, head.Started()); head.Task != "" && p.store == "" {
			if r, err := run.Open(stateDir, head.ID); err == nil && r.State().Claim != nil {
				p.store, p.taskRuns = r.State().Claim.Store, append(p.taskRuns, r.ID)
			}
		}
	}
	entries, skipped, ledgerErr := ledger.Read(stateDir)
	for _, e := range entries {
		if p := note(e.Workspace, e.Started); e.Task != "" {
			p.taskRuns = append(p.taskRuns, e.Run)
		}
	}
	all := slices.DeleteFunc(slices.Collect(maps.Values(byPath)), func(p *knownProject) bool { return !filepath.IsAbs(p.workspace) })
	slices.SortFunc(all, func(a, b *knownProject) int {
		return cmp.Or(b.last.Compare(a.last), cmp.Compare(a.workspace, b.workspace))
	})
	return all, errors.Join(listErr, ledgerErr, skipped.Err())
}

// clearedProjects is the stored list of the projects whose entries a person has cleared.
type clearedProjects struct {
	Version int `json:"version"`
	// Cleared maps a workspace to the start of its latest run when it was cleared.
	Cleared map[string]time.Time `json:"cleared"`
}

func clearedFile(stateDir string) state.File[clearedProjects] {
	return state.File[clearedProjects]{
		Path: filepath.Join(stateDir, state.ProjectsFile), Version: 1, Format: state.Indented, MaxMiB: 16,
		Default: clearedProjects{Version: 1},
	}
}

// unusable turns an error about the file of cleared projects into a finding.
func unusable(file string, err error) error {
	switch state.ProblemOf(err) {
	case state.Newer:
		return finding.Finding{Code: finding.RecordUnreadable, Path: file, Problem: err.Error(), Next: "upgrade agentflow"}
	case state.Damaged, state.Unreadable:
		return finding.Finding{Code: finding.RecordUnreadable, Path: file, Problem: err.Error(), Next: "delete the file, and clear the entries again"}
	case state.Absent:
		return nil
	}
	return err
}

func loadCleared(stateDir string) (clearedProjects, error) {
	file := clearedFile(stateDir)
	c, err := file.Load()
	if err != nil {
		return clearedProjects{}, unusable(file.Path, err)
	}
	return c, nil
}

// has reports whether p was cleared, and nothing has run in it since.
func (c clearedProjects) has(p *knownProject) bool {
	at, ok := c.Cleared[string([]rune(p.workspace))]
	return ok && !p.last.After(at)
}

// clearProject stops status from reporting that a project is gone, until something runs there again.
func clearProject(stateDir, workspace string) error {
	known, err := knownProjects(stateDir)
	at := slices.IndexFunc(known, func(p *knownProject) bool { return p.workspace == workspace })
	if at < 0 {
		return errors.Join(err, finding.Finding{
			Code: finding.CleanupNone, Problem: fmt.Sprintf("nothing is known to have run in %q", workspace),
			Next: "see the entries by running this outside a project: agentflow status",
		})
	}
	file := clearedFile(stateDir)
	return unusable(file.Path, file.Update(func(c *clearedProjects) {
		if c.Cleared == nil {
			c.Cleared = map[string]time.Time{}
		}
		c.Cleared[string([]rune(workspace))] = known[at].last
	}))
}
