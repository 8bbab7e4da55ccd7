package preflight

import (
	"cmp"
	"context"
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/network/hosts"
	"agentflow/internal/task"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/sandbox"
)

// facts is everything that the checks look at. Gathering does all the I/O.
type facts struct {
	project job.Project
	request Request
	task    Task
	// backendNamed is set if the request's back end is the operator's choice.
	backendNamed bool

	manifest *manifest.Manifest
	// manifestName is the manifest's path as findings show it.
	manifestName string
	// trial is as in Project.
	trial  []entry
	policy *policies.Policy
	// failures are files that could not be read or parsed.
	failures finding.List

	boundary boundaryFacts
	reads    []resolved
	// systemDirs are the real paths that the policy shows to every worker.
	systemDirs []string
	// home is HOME's real path.
	home   string
	inputs []inputFacts
	assets assetFacts
	// ci is set when the host is not to be looked at, and base when a base
	// branch's lock file stands in for the operator.
	ci   bool
	base *assets.Lock
	// adapter is nil for a plain command.
	adapter                           *agent.Adapter
	keyPassedIn, stageChangesProvider bool
	// tools are paths that the agent and the toolchains need, within the ceiling.
	tools []resolved
	// hosts are those that the repository asks for.
	hosts hosts.List

	ungranted  []policies.Request
	consentErr error

	// job is nil if too little could be read to describe a sandbox.
	job *job.Job
}

// gatherStages gathers for a launch without a task, and for each stage.
func (p *Project) gatherStages(ctx context.Context) []*facts {
	all := []*facts{p.gather(ctx, nil)}
	if m := all[0].manifest; m != nil {
		for _, stage := range m.Stages() {
			all = append(all, p.gather(ctx, &Task{Stage: stage}))
		}
	}
	return all
}

func (p *Project) gather(ctx context.Context, narrowing *Task) *facts {
	f := &facts{project: p.project, request: p.request, home: resolve("/", "~").real, ci: p.ci, base: p.base, backendNamed: p.backendNamed, trial: p.trial}
	j := &job.Job{Project: p.project, Backend: p.request.Backend, Start: "."}
	if narrowing != nil {
		f.task = *narrowing
	} else if rel, inside := fsutil.Rel(j.Workspace, j.Dir); inside && len(p.request.Command) > 0 {
		j.Start = rel
	}
	if !f.gatherSettings(j) || !f.gatherImage(j) || !f.gatherRuntime(j) {
		return f
	}
	m := f.manifest
	j.Role, j.Checks, j.Limits, j.Attempts = task.Role(m.Role), m.Checks, f.policy.Limits, m.Budget.Attempts
	j.Class = cmp.Or(m.Class, strings.ToLower(strings.TrimSpace(f.task.Stage)), "none")
	if role := task.Role(f.task.ReadOnly); role != "" && !role.Traits().Writes {
		j.Role = role
	}
	if !j.Role.Traits().RunsChecks {
		j.Checks = nil // It changes nothing that they could prove.
	}
	f.gatherWait(j)
	j.Command = p.request.Command
	if len(j.Command) == 0 {
		j.Command = m.Command
	}
	f.gatherAgent(ctx, j)
	j.Programs = slices.Concat(j.Command[:min(1, len(j.Command))], slices.DeleteFunc(slices.Clone(m.Requires), capability))
	f.gatherEnv(j)
	applyImage(j)
	if !f.gatherBoundary(ctx, j) {
		return f
	}
	j.Programs = distinct(j.Programs)
	f.gatherInstructions(j)
	f.gatherNetwork(j)
	f.gatherInputs(j)
	if f.ci {
		f.gatherWithoutHost(j)
	} else {
		f.gatherOutside(j)
		f.gatherConsent(j)
	}
	f.job = j
	return f
}

// fail records err, and reports whether there was one.
func (f *facts) fail(err error) bool {
	for _, failure := range finding.From(err) {
		failure.Path = f.show(failure.Path)
		f.failures = append(f.failures, failure)
	}
	return err != nil
}

// show shortens a path to how the operator would type it.
func (f *facts) show(p string) string {
	if rel, err := filepath.Rel(f.project.Dir, p); err == nil && fsutil.Within(f.project.Workspace, p) {
		return rel
	}
	return p
}

func (f *facts) gatherSettings(j *job.Job) bool {
	m := manifest.Default()
	if j.Manifest != "" {
		loaded, data, err := manifest.Load(j.Manifest)
		if f.fail(err) {
			return false
		}
		m, f.manifestName = loaded, f.show(j.Manifest)
		addSetting(j, j.Manifest, data)
	}
	f.manifest = m
	if f.task.Stage != "" {
		f.manifest = m.ForStage(f.task.Stage)
		f.stageChangesProvider = f.manifest.Provider != m.Provider
	}
	f.amend()
	var err error
	f.policy, err = policies.Load(f.manifest.Policy, j.Workspace, f.system())
	return !f.fail(err)
}

// system is the one that the back end runs on, which a dry run need not be.
func (f *facts) system() string {
	if f.request.Backend == sandbox.Seatbelt {
		return "darwin"
	}
	return "linux"
}

func addSetting(j *job.Job, file string, data []byte) {
	if rel, inside := fsutil.Rel(j.Workspace, file); inside {
		file = rel
	}
	j.Settings = append(j.Settings, job.File{Path: file, Size: int64(len(data)), Sum: sha256.Sum256(data)})
}
