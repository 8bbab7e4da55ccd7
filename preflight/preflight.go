// Package preflight decides whether a launch may go ahead. It gathers facts from the disk,
// checks them, and reports every finding at once. Only this package can make a [Plan], and
// the launcher runs nothing else. It changes nothing in the workspace.
//
// The work is done in three packages under internal:
//
//   - facts gathers and checks. Start at its function Gather, which lists the steps in order.
//   - access answers [Project.Can].
//   - widen finds what a branch allows beyond its base, for [CheckCI].
//
// # Where a file gets hidden
//
// In the workspace, surveyCheckout in internal/facts/rules.go compiles the hide patterns of
// the policy and the manifest. workspace.Take then walks the folder, and lists each match
// in Survey.Hidden. The job's WorkerSpec turns that list into rules, which the sandbox enforces.
//
// Outside the workspace, every file is hidden unless a rule shows it. showOutside in
// internal/facts/outside.go makes those rules.
package preflight

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"agentflow/assets"
	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/oci/image"
	"agentflow/internal/verify"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight/internal/facts"
	"agentflow/sandbox"
)

// A Finding is one problem: its stable Code, the Problem, the Next step, and
// its Path and Line where they are known.
type Finding = finding.Finding

// A Request is what the operator asks for, as with flags. What it grants needs no consent.
type Request struct {
	// Dir is the operator's working folder. Empty means the current directory.
	Dir string
	// Manifest names the manifest. Empty means the nearest agentflow.yaml.
	Manifest string
	// Command replaces the manifest's command or agent.
	Command []string
	// Provider replaces the manifest's provider, and Model its model. The manifest's model and
	// command do not apply to another provider.
	Provider, Model string
	// NoChecks leaves out the manifest's checks.
	NoChecks bool
	// ChecksOnly plans the checks with no worker, so that it needs no command, agent or login.
	ChecksOnly bool
	// Write and Read add paths, relative to Dir.
	Write, Read []string
	// Env adds variables, each NAME or NAME=value.
	Env []string
	// AllowHosts adds network entries.
	AllowHosts []string
	// LocalServers has the effect of the manifest's local_servers.
	LocalServers bool
	// Each term of Wait that is set replaces the manifest's.
	Wait manifest.Wait
	// Backend is the kind of sandbox. Empty means this system's own.
	Backend sandbox.Backend
	// Runtime is the oci back end's program, by name or path. It implies that back end.
	Runtime string
}

// A Task is what a task adds to a launch. A task can narrow the worker's grants, and never widen them.
type Task struct {
	Stage        string
	Owns, Inputs []string
	// ReadOnly, if set, is a role other than "writer" that replaces the manifest's.
	ReadOnly string
}

// A Plan is a launch in which preflight found nothing wrong.
type Plan struct{ job *job.Job }

// Job returns the checked job, for the launcher. Its contents are internal, and may change.
func (p *Plan) Job() *job.Job { return p.job }

// Plan checks one launch. task is nil for a launch without a task. If Plan succeeds, the
// caller must still check that the job's programs run inside the worker's own sandbox.
func (p *Project) Plan(ctx context.Context, task *Task) (*Plan, error) {
	f := p.gather(ctx, task)
	f.AskVersion(ctx)
	findings := f.Check()
	if len(findings) == 0 {
		findings = f.OpenLogin(ctx)
	}
	j := f.Job()
	if len(findings) == 0 {
		return &Plan{j}, nil
	}
	if j != nil && j.Backend.RunsHere() && !j.Unpulled() {
		findings = append(findings, facts.LookUpPrograms(ctx, j)...)
	}
	return nil, job.Refusal{Findings: findings, Gate: f.Assets.Admission}
}

// Check reports everything that would refuse a launch, in any stage of the manifest.
// It builds and probes a sandbox for each stage, and starts no worker.
func Check(ctx context.Context, request Request) []Finding {
	p, err := Open(request)
	if err != nil {
		return finding.From(err)
	}
	var all finding.List
	for _, f := range p.gatherStages(ctx) {
		f.AskVersion(ctx)
		findings := append(f.Check(), f.OpenLogin(ctx)...)
		j := f.Job()
		if j != nil {
			findings = append(findings, facts.LookUpPrograms(ctx, j)...)
			findings = append(findings, facts.CheckRepository(ctx, j)...)
		}
		if len(findings) == 0 {
			// Some grants are refused only when the worker's own sandbox is laid out.
			_, err := sandbox.Describe(j.WorkerSpec(j.Place, filepath.Join(j.State, "box")))
			findings = finding.From(err)
		}
		all = append(all, findings...)
	}
	return facts.Distinct(all)
}

func (p *Project) gather(ctx context.Context, task *Task) *facts.Facts {
	var stage string
	var narrowing *facts.Task
	if task != nil {
		stage, narrowing = task.Stage, &facts.Task{Owns: task.Owns, Inputs: task.Inputs, ReadOnly: task.ReadOnly}
	}
	return facts.Gather(ctx, facts.LoadSettings(p.project, p.flags.Backend, stage), p.flags, narrowing)
}

// gatherStages gathers for a launch without a task, and then for a task of each stage.
func (p *Project) gatherStages(ctx context.Context) []*facts.Facts {
	stages := facts.LoadStages(p.project, p.flags.Backend)
	all := []*facts.Facts{facts.Gather(ctx, stages[0], p.flags, nil)}
	for _, s := range stages[1:] {
		all = append(all, facts.Gather(ctx, s, p.flags, &facts.Task{}))
	}
	return all
}

// Requests returns what the project asks for beyond the default policy, in any
// stage, and the operator has not yet granted.
func (p *Project) Requests(ctx context.Context) ([]policies.Request, error) {
	var all []policies.Request
	for _, f := range p.gatherStages(ctx) {
		if !f.Complete || f.Consent.Err != nil {
			return nil, append(f.Failures, finding.From(f.Consent.Err)...)
		}
		all = append(all, f.Consent.Ungranted...)
		if f.Assets.Admission != nil {
			all = append(all, f.Assets.Admission.Requests()...)
		}
	}
	keys, err := verify.OperatorKeys(p.project.Workspace, p.project.Config)
	if err != nil {
		return nil, err
	}
	return facts.Distinct(append(all, keys.Requests...)), nil
}

// Grant records the operator's consent to requests, for this workspace.
func (p *Project) Grant(requests []policies.Request) error {
	return policies.Grant(p.project.Config, p.project.Workspace, requests)
}

// Assets opens the project's asset gate for the assets commands. The gate's contents are internal, and may change.
func (p *Project) Assets() (*assets.Gate, error) { return facts.OpenGate(p.project, p.flags.Backend) }

// Images returns the container image of each stage that has one. It fails unless the
// operator has consented to all of them.
func (p *Project) Images(context.Context) ([]image.Want, error) {
	return facts.Images(p.project, p.flags)
}

// Provider returns the provider that would run a task of this stage. It checks only the manifest's form.
func (p *Project) Provider(stage string) (string, error) {
	if p.project.Manifest == "" || len(p.flags.Command) > 0 {
		return manifest.Default().Provider, nil
	}
	m, _, err := manifest.Load(p.project.Manifest)
	if err != nil {
		return "", err
	}
	return cmp.Or(p.flags.Provider, m.ForStage(stage).Provider), nil
}

// AgentStatus describes a provider's CLI on this machine.
type AgentStatus struct{ File, Version, Login string }

// Agent checks one provider's CLI, its version and its login, with no project.
// It does not read a login that is in the macOS Keychain: Login is then "keychain".
func Agent(ctx context.Context, name string) (status AgentStatus, findings []Finding) {
	if _, known := agent.For(name); !known {
		return status, finding.From(fmt.Errorf("there is no provider called %q", name))
	}
	state, err := StateDir()
	if err != nil {
		return status, finding.From(err)
	}
	a, findings := facts.Agent(ctx, state, name)
	if a == nil {
		return status, findings
	}
	status = AgentStatus{File: a.Install.File, Version: a.Version}
	if a.Login != nil {
		status.Login = a.Login.Kind
	}
	return status, findings
}
