package launcher

import (
	"context"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/run/contract"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/workdir"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// DryRun runs preflight and renders the sandbox, as it would be in the user's
// checkout. It claims, starts and records nothing. Before it reads a task, it recovers
// the files of dead runs nearby. If the launch would be refused, the Summary is nil and
// the Result says why.
func DryRun(ctx context.Context, o Options) (*Summary, Result) {
	s := session.New(o.Task, o.Progress)
	summary, err := describeLaunch(ctx, s, o)
	if err != nil {
		s.Refuse(ctx, err, o.plain())
		return nil, s.End()
	}
	return &summary, s.End()
}

func describeLaunch(ctx context.Context, s *session.Session, o Options) (summary Summary, err error) {
	project, err := preflight.Open(o.Request)
	if err == nil && o.Task != "" {
		// The tracker must not obey a store that a dead run's worker has left.
		project, err = recoverNearby(ctx, s, o.Request, project, nil)
	}
	if err != nil {
		return summary, err
	}
	selected, err := selectTask(ctx, o, project.Workspace())
	if err != nil {
		return summary, err
	}
	p, err := makePlan(ctx, o, project, selected)
	if err != nil {
		return summary, err
	}
	summary = p.summary(p.Job.Place)
	spec := p.workerSpec(workdir.Layout{Place: p.Job.Place}, run.Dir(p.Job.State, "RUN"))
	addWatch(s, p.Job, &spec, workdir.ForWorker)
	summary.Profile, err = sandbox.Describe(spec)
	return summary, err
}

// summary describes the launch. place is the copy of the workspace in which the worker runs.
func (p plan) summary(place *job.Place) Summary {
	j := p.Job
	s := Summary{
		Version: 1, Task: p.Task, Workspace: j.Workspace, Manifest: j.Manifest, Worktree: p.workspaceRequest().InWorktree(),
		Private: p.workspaceRequest().InCopy(), Backend: j.Backend, Role: string(j.Role), Provider: "command", Command: j.Command,
		Write: append([]string{}, place.Write...), Scratch: append([]string{}, place.Scratch...),
		Network: j.NetworkEntries(), LocalServers: j.LocalServers, Image: p.image(),
		Digests: map[string]string{}, Checks: append([]string{}, j.Checks...), Attempts: j.Attempts, Limits: p.limits(),
	}
	describeContract(&s, j.Contract)
	if p.task != nil {
		s.Title = p.task.Title
		if p.series() != p.Task {
			s.Line = p.series()
		}
	}
	if j.Agent != nil {
		s.Provider = j.Agent.Name
	}
	for _, variable := range j.WorkerEnv {
		name, _, _ := strings.Cut(variable, "=")
		s.Env = append(s.Env, name)
	}
	for _, file := range slices.Concat(j.Settings, j.Inputs) {
		s.Digests[file.Path] = fsutil.Digest(file.Sum)
	}
	for _, a := range j.Assets() {
		s.Digests[a.Path] = string(a.Digest)
	}
	return s
}

func describeContract(s *Summary, c contract.Contract) {
	s.Silence, s.Deadline, s.Cleanup = c.Silence.String(), c.Deadline.String(), c.Cleanup
	s.Progress, s.Success, s.Failure = contract.Spell(c.Progress), contract.Spell(c.Success), contract.Spell(c.Failure)
}
