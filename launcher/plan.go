package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/oci/image"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/launcher/internal/brief"
	"agentflow/launcher/internal/review"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// A plan is a launch that preflight has passed. It does not change once it is made.
type plan struct {
	Options
	Job *job.Job
	// task is nil for a launch without one.
	task *selectedTask
}

// makePlan runs preflight, and then the checks that need both the job and the task.
func makePlan(ctx context.Context, o Options, project *preflight.Project, selected *selectedTask) (plan, error) {
	if o.ChecksOnly || o.NoChecks && selected != nil {
		return plan{}, errors.New("a worker cannot be launched with ChecksOnly, nor a task with NoChecks")
	}
	checked, err := project.Plan(ctx, selected.narrowing())
	if err != nil {
		return plan{}, err
	}
	p := plan{Options: o, Job: checked.Job(), task: selected}
	if selected == nil {
		return p, p.checkPrompt()
	}
	return p, errors.Join(p.checkReviewer(), p.checkAttempts())
}

// checkPrompt refuses an agent that would be told nothing.
func (p plan) checkPrompt() error {
	if p.Job.Agent == nil || strings.TrimSpace(p.Prompt) != "" {
		return nil
	}
	return finding.Finding{Code: finding.PromptMissing, Problem: "the agent has been given nothing to do", Next: `name a task, or pass --prompt "TEXT"`}
}

func (p plan) checkReviewer() error {
	if !p.Job.Role.Traits().NeedsVerdict {
		return nil
	}
	return review.CheckReviewer(p.Task, p.Actor, p.task.Flow.Subjects)
}

func (p plan) checkAttempts() error {
	if used := p.task.attemptsUsed; used >= p.Job.Attempts {
		return finding.Finding{
			Code: finding.AttemptsUsed, Problem: fmt.Sprintf("task %s has used %d of %d attempts", p.Task, used, p.Job.Attempts),
			Next: "for fresh attempts, run: agentflow launch " + ui.Word(p.Task) + " --retry",
		}
	}
	return nil
}

// quarantineRefusedAssets keeps a copy of each asset for which preflight refused
// the launch. It returns err with the place of each copy added to its finding.
func quarantineRefusedAssets(s *session.Session, err error) error {
	refusal, ok := errors.AsType[job.Refusal](err)
	if !ok || refusal.Gate == nil {
		return err
	}
	kept, err := refusal.Gate.Enforce(s.Journal.ID)
	where := map[finding.Finding]string{}
	for _, a := range refusal.Gate.Assets {
		if folder := kept[a.Path]; folder != "" {
			where[a.Findings[0]] = "; a copy is in quarantine at " + folder
		}
	}
	findings := slices.Clone(refusal.Findings)
	for i, f := range findings {
		findings[i].Problem += where[f]
	}
	return append(findings, finding.From(err)...)
}

// reserve keeps the job's image in the cache until releaseImage is called, and locks
// the paths that the worker writes in place. It returns errStalePlan after it has
// pulled the image, or if the project may have changed while it waited for the lock.
func reserve(ctx context.Context, s *session.Session, p plan, lock *workdir.Lock) (releaseImage func(), err error) {
	if releaseImage, err = holdImage(ctx, s, p); err != nil {
		return nil, err
	}
	if stale, err := lock.Acquire(ctx, s, p.workspaceRequest()); stale || err != nil {
		releaseImage()
		return nil, cmp.Or(err, errStalePlan)
	}
	return releaseImage, nil
}

// holdImage keeps the job's image, if any, in the cache until release is called. It returns
// errStalePlan after it has pulled the image.
func holdImage(ctx context.Context, s *session.Session, p plan) (release func(), err error) {
	// The pull comes after preflight, so that a refused launch contacts no registry.
	if p.Job.Unpulled() {
		return nil, cmp.Or(pullImage(ctx, s, p), errStalePlan)
	}
	if p.Job.Image == nil {
		return func() {}, nil
	}
	held, err := image.In(p.Job.State).Hold(ctx, p.Job.Image.Ref)
	if err != nil {
		return nil, err
	}
	s.Result.Image = p.image()
	return func() { _ = held.Close() }, nil
}

func pullImage(ctx context.Context, s *session.Session, p plan) error {
	s.Say("pulling " + p.Job.Image.Ref.String())
	meter := p.Meter
	if meter == nil {
		meter = func(string) {}
	}
	pulled, err := image.In(p.Job.State).Pull(ctx, p.Job.Image.Want, meter)
	meter("")
	if err == nil {
		s.Say(pulled.Ready())
	}
	return err
}

func (p plan) image() *Image {
	switch i := p.Job.Image; {
	case i == nil:
		return nil
	case i.Cached == nil:
		return &Image{Reference: i.Ref.Exact(), SignedBy: []string{}, Pending: true}
	default:
		return &Image{Reference: i.Ref.Exact(), SignedBy: i.Cached.SignedBy}
	}
}

func (p plan) workspaceRequest() workdir.Request {
	r := workdir.Request{Job: p.Job, InPlace: p.InPlace, Plain: p.plain(), Typed: len(p.Command) > 0}
	if t := p.task; t != nil {
		r.Task = &workdir.Task{ID: t.ID, Title: t.Title, LastRun: t.LastRun, DependsOn: t.DependsOn, Graph: t.Flow}
	}
	return r
}

// series returns the id of the task on whose branch the work belongs. The plan must have a task.
func (p plan) series() string { return p.workspaceRequest().Task.Series() }

// plansGoal reports whether the tasks that the worker proposes belong below the plan's own task.
func (p plan) plansGoal() bool {
	return p.task != nil && p.Job.Role.Traits().Plans && p.task.Flow.Task.IsGoal()
}

func (p plan) brief(layout workdir.Layout, checkpoint *report.Saved, retry brief.Retry) string {
	in := brief.Input{Job: p.Job, Layout: layout, Prompt: p.Prompt, Checkpoint: checkpoint, Retry: retry}
	if t := p.task; t != nil {
		in.Task = &brief.Task{
			ID: t.ID, Title: t.Title, Description: t.Description, Design: t.Design, Acceptance: t.Acceptance, Notes: t.Notes,
			Exceptions: t.Exceptions, Graph: t.Flow,
		}
	}
	return brief.For(in)
}

func (p plan) rules(runID string) verdict.Rules {
	return verdict.Rules{
		Run: runID, HasTask: p.task != nil, Plain: p.plain(), Private: p.workspaceRequest().InCopy(),
		NoWorker: p.ChecksOnly, Role: p.Job.Role, Checks: len(p.Job.Checks), Limits: p.limits(),
	}
}

func (p plan) limits() Limits {
	l := p.Job.Limits
	return Limits{Processes: l.Processes, Memory: l.Memory, CPUs: l.CPUs, FileSize: l.FileSize}
}

// workerSpec returns the worker's sandbox, before its agent, its cache and its ports are added.
func (p plan) workerSpec(layout workdir.Layout, runDir string) sandbox.Spec {
	spec := p.Job.WorkerSpec(layout.Place, filepath.Join(runDir, workdir.WorkerDir), layout.Mounts...)
	spec.SetAside = filepath.Join(runDir, run.SetAsideDir)
	if place := layout.Place; place.Copy == "" && place.Root == p.Job.Workspace {
		spec.NewScratch = newScratchIn(runDir)
	}
	spec.HostPorts = p.Job.HostPorts()
	return spec
}

// newScratchIn returns the folder for the scratch paths that appear in the user's own folder during a run.
func newScratchIn(runDir string) string { return filepath.Join(runDir, run.SetAsideDir, "(scratch)") }
