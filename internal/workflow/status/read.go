package status

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/workflow/beads"
	"agentflow/internal/workflow/scheduler/pause"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workflow/swept"
	"agentflow/internal/workspace/quarantine"
	"agentflow/preflight"
)

// Options say what to read.
type Options struct {
	StateDir, Root string
	// Request says where the project is.
	Request preflight.Request
	Opener  swept.Opener
}

// Read returns the status. It changes nothing, except that it sweeps dead runs before it runs git or
// bd. It returns an error if this folder's store fails. In a folder without a store, it reads every
// project that has run on this machine.
func Read(ctx context.Context, o Options) (*Status, error) {
	s, now := newStatus(o.Root), time.Now()
	inQuarantine, err := quarantine.In(o.StateDir).List()
	s.addUnknown("The quarantine", err)
	workspace, err := s.readProject(ctx, o, inQuarantine, now)
	if err == nil && s.NoStore != "" {
		err = s.readProjects(ctx, o, workspace, inQuarantine, now)
	}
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

func (s *Status) readProject(ctx context.Context, o Options, inQuarantine []quarantine.Item, now time.Time) (workspace string, err error) {
	project, err := preflight.Open(o.Request)
	if err == nil {
		workspace = project.Workspace()
		_, err = beads.FindStore(workspace)
	}
	// A missing store is an error only if a root or BEADS_DIR asked for one.
	absent := finding.Has(err, finding.WorkspaceUnsafe) || finding.Has(err, finding.BeadsStoreMissing)
	if err != nil && (!absent || o.Root != "" || os.Getenv("BEADS_DIR") != "") {
		return "", err
	}
	if absent {
		s.NoStore = finding.From(err)[0].Problem
	}
	suspect := mayHold(workspace, inQuarantine)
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
	return workspace, s.addGraph(ctx, tasks, checkoutOf(opened), now)
}

// mayHold reports whether the workspace may have an asset with quarantined content.
func mayHold(workspace string, inQuarantine []quarantine.Item) bool {
	return slices.ContainsFunc(inQuarantine, func(r quarantine.Item) bool { return r.Barred || r.Workspace == workspace })
}

// readAssets adds the assets that are quarantined now. It asks the asset gate, because a quarantine
// record remains after its asset has been repaired.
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
