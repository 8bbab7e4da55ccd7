package worktree

import (
	"context"
	"os"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/task"
)

// A SeriesState is the present state of one series' work.
type SeriesState struct {
	// Work is the local branch, or else a remote-tracking branch, or else the proved commit. Review
	// commits at a branch's tip are skipped. It is empty if the repository has none of them. For work
	// that was done in place, it holds digests.
	Work task.Work
	// Ref is the short name of the branch that Work was read from, if any.
	Ref string
	// Missing says that the proved commit is not in this repository.
	Missing bool
	// Merged says that HEAD has the work. It is never true of work that was done in place.
	Merged bool
}

// Current returns the state of each subject, by the id of its series. It changes nothing, and the
// number of git calls does not grow with the number of subjects.
func Current(ctx context.Context, workspace string, subjects []task.Series) (map[string]SeriesState, error) {
	states := map[string]SeriesState{}
	var committed []task.Work
	for _, s := range subjects {
		if len(s.Work.Files) > 0 {
			states[s.ID] = SeriesState{Work: task.Work{Series: s.ID, Files: Digests(workspace, s.Work.Files)}}
			continue
		}
		s.Work.Series = s.ID
		committed = append(committed, s.Work)
		states[s.ID] = SeriesState{Work: task.Work{Series: s.ID}, Missing: s.Work.Commit != ""}
	}
	if len(committed) == 0 {
		return states, nil
	}
	repo, err := git.Discover(workspace)
	if err != nil || repo == nil {
		return states, err
	}
	g, err := repo.Runner(ctx)
	if err != nil {
		return states, err
	}
	found, err := readSeries(ctx, g, committed)
	if err != nil {
		return states, err
	}
	ranges := make([]git.Range, len(found))
	for at, s := range found {
		ranges[at] = git.Range{Base: s.Work.Base, Tip: s.Work.Commit}
	}
	landed, err := g.History().Landed(ctx, ranges)
	for at, s := range found {
		s.Merged = landed[at]
		states[s.Work.Series] = s
	}
	return states, err
}

// readSeries looks up the series of each proved work. It leaves Merged unset.
func readSeries(ctx context.Context, g git.Runner, proved []task.Work) ([]SeriesState, error) {
	refs, err := workRefs(ctx, g, proved)
	if err != nil {
		return nil, err
	}
	var commits []string
	for _, w := range proved {
		commits = append(commits, w.Commit, w.Base, refs[w.Series].tip)
	}
	trees, err := g.Objects().Trees(ctx, commits)
	found := make([]SeriesState, len(proved))
	for at, w := range proved {
		s := SeriesState{Work: task.Work{Series: w.Series}, Ref: refs[w.Series].name, Missing: w.Commit != "" && trees[w.Commit] == ""}
		tip := refs[w.Series].tip
		if tip == "" {
			tip = w.Commit
		}
		if trees[tip] != "" {
			s.Work.Branch, s.Work.Commit, s.Work.Tree = branchPrefix+w.Series, tip, trees[tip]
		}
		if trees[w.Base] != "" {
			s.Work.Base = w.Base
		}
		found[at] = s
	}
	return found, err
}

// Span describes a series' work up to commit. The result has no commit if the repository lacks it.
// base is where the series began according to the task graph, or "" if the graph does not say.
func (s Store) Span(ctx context.Context, series, base, commit string) (task.Work, error) {
	w := task.Work{Series: series}
	slot, err := s.slot(series)
	if err != nil {
		return w, err
	}
	g, err := s.Repo.Runner(ctx)
	if err != nil {
		return w, err
	}
	trees, err := g.Objects().Trees(ctx, []string{commit})
	if err != nil || trees[commit] == "" {
		return w, err
	}
	head, err := headCommit(ctx, g)
	if err != nil {
		return w, err
	}
	if base == "" && slot.load() == nil && !slot.record.Retired {
		base = slot.record.Base
	}
	w.Branch, w.Commit, w.Tree = slot.branch(), commit, trees[commit]
	w.Base, err = baseOf(ctx, g, head, commit, base)
	return w, err
}

// Unreadable takes the place of a digest for a path that exists and cannot be read as a file or link.
const Unreadable = "unreadable"

// Digests returns the present digest of each path in files, or "" for a path at which there is no file.
// It follows no path out of workspace.
func Digests(workspace string, files map[string]string) map[string]string {
	root, err := os.OpenRoot(workspace)
	if err == nil {
		defer root.Close()
	}
	digests := make(map[string]string, len(files))
	for path := range files {
		digests[path] = Unreadable
		if err == nil {
			digests[path] = digest(root, path)
		}
	}
	return digests
}

func digest(root *os.Root, path string) string {
	info, err := root.Lstat(path)
	switch {
	// A folder may stand where a file was deleted.
	case fsutil.Absent(err), err == nil && info.IsDir():
		return ""
	case err != nil:
		return Unreadable
	}
	sum, err := fsutil.HashEntry(root, path, info.Mode())
	if err != nil {
		return Unreadable
	}
	return fsutil.Digest(sum)
}
