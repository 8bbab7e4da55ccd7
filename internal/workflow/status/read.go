package status

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/beads"
	"agentflow/internal/workflow/holder"
	"agentflow/internal/workflow/scheduler/pause"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workflow/swept"
	"agentflow/internal/workspace/quarantine"
	"agentflow/internal/workspace/worktree"
	"agentflow/manifest"
	"agentflow/preflight"
)

// Options say what to read.
type Options struct {
	StateDir, Root string
	// Request says where the project is.
	Request preflight.Request
	Opener  swept.Opener
}

// Read changes nothing, beyond the sweep that is due before git or bd runs. A store that fails is an error.
func Read(ctx context.Context, o Options) (*Status, error) {
	s, now := newStatus(o.Root), time.Now()
	workspace, err := s.readProject(ctx, o, now)
	if err != nil {
		return nil, err
	}
	if err := s.readRuns(o.StateDir); err != nil {
		return nil, err
	}
	s.addRuns(workspace)
	pauses, err := pause.Active(o.StateDir, now)
	s.addPauses(pauses)
	s.addUnknown("Paused providers", err)
	s.sortNeeds()
	return s, nil
}

func (s *Status) readProject(ctx context.Context, o Options, now time.Time) (workspace string, err error) {
	project, err := preflight.Open(o.Request)
	if err == nil {
		workspace = project.Workspace()
		_, err = beads.FindStore(workspace)
	}
	// A store that was asked for, by a root or by the variable, may not be missing.
	absent := finding.Has(err, finding.WorkspaceUnsafe) || finding.Has(err, finding.BeadsStoreMissing)
	if err != nil && (!absent || o.Root != "" || os.Getenv("BEADS_DIR") != "") {
		return "", err
	}
	if absent {
		s.NoStore = finding.From(err)[0].Problem
	}
	records, err := quarantine.In(o.StateDir).List()
	s.addUnknown("The quarantine", err)
	suspect := slices.ContainsFunc(records, func(i quarantine.Item) bool { return i.Barred || i.Workspace == workspace })
	if project == nil || absent && !suspect {
		return workspace, nil
	}
	opened, err := o.Opener.Project(ctx, o.Request)
	if err != nil {
		return "", err
	}
	project, workspace = opened.Project, opened.Workspace()
	if suspect {
		s.readAssets(project)
	}
	if absent {
		return workspace, nil
	}
	tasks, err := opened.Tracker().Tasks(ctx)
	if err != nil {
		return "", err
	}
	return workspace, s.addGraph(ctx, tasks, checkout{project, o.StateDir}, now)
}

// readAssets asks the gate, since a record outlasts the fault that it tells of.
func (s *Status) readAssets(project *preflight.Project) {
	g, err := project.Assets()
	s.addUnknown("The project's assets", err)
	if err != nil {
		return
	}
	for _, a := range g.List() {
		if a.State == assets.Quarantined && !a.Hidden && len(a.Findings) > 0 {
			s.addAsset(a)
		}
	}
}

// A checkout is the workplace of a real project.
type checkout struct {
	project  *preflight.Project
	stateDir string
}

func (c checkout) holder(i task.Task) (holder.Run, error) { return holder.Find(c.stateDir, i) }

func (c checkout) present(ctx context.Context, subjects []task.Series) (map[string]worktree.SeriesState, error) {
	return worktree.Current(ctx, c.project.Workspace(), subjects)
}

func (c checkout) holds(ctx context.Context, commit string) (bool, error) {
	repo, err := git.Discover(c.project.Workspace())
	if err != nil || repo == nil {
		return false, err
	}
	return repo.Contains(ctx, commit)
}

func (c checkout) reviewStages() (stages []string, err error) {
	if c.project.Manifest() == "" {
		return nil, nil
	}
	m, _, err := manifest.Load(c.project.Manifest())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(m.Stages(), func(stage string) bool { return !task.Role(m.ForStage(stage).Role).Traits().NeedsVerdict }), nil
}

func (s *Status) addUnknown(what string, err error) {
	for _, f := range finding.From(err) {
		s.need(Entry{Kind: unknown, Title: what, Owner: thisMachine, Reason: f.Error()}, explain.Request(finding.RemedyOf(f, err)))
	}
}

func unknownRoot(root string) error {
	return finding.Finding{
		Code: finding.TaskNotFound, Problem: fmt.Sprintf("no task has the id %.255q", root),
		Next: "give a whole id; `agentflow status` without one shows all the work",
	}
}
