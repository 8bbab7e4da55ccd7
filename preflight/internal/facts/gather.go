// Package facts reads what a launch depends on, checks it, and builds the job.
//
// [Gather] is the whole sequence for a launch, and [GatherCI] is the shorter one that
// leaves the host alone. Each step takes the parts that it needs and returns a part of
// its own. [Facts.Check] judges the parts without any I/O, and [Facts.Job] assembles them.
package facts

import (
	"context"
	"slices"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// Flags are what the operator asked for on the command line. preflight.Request describes each.
type Flags struct {
	Command, Write, Read, Env, AllowHosts []string
	Provider, Model                       string
	LocalServers, NoChecks, ChecksOnly    bool
	Wait                                  manifest.Wait
	Runtime                               string
	Backend                               sandbox.Backend
	// BackendNamed is set if the operator chose Backend, and unset if it is the default.
	BackendNamed bool
}

// A Task is how a task narrows a launch. preflight.Task describes each field.
type Task struct {
	Owns, Inputs []string
	ReadOnly     string
}

// Facts are the parts that the steps returned.
type Facts struct {
	Settings Settings
	Flags    Flags
	Task     Task
	// Failures are the errors of the steps, in order.
	Failures finding.List
	// Complete is unset if a failure stopped the steps early. The parts below are then unusable.
	Complete bool

	Boundary *Boundary
	Assets   Assets
	// Reads are the inputs and read paths, including those that the checks will refuse.
	Reads   []paths.Resolved
	System  System
	Consent Consent

	backend      backend
	wait         wait
	agent        agentCLI
	worker       worker
	skills       skills
	toolchains   toolchains
	dependencies dependencyMounts
	env          env
	programs     []string
	network      network
	inputs       inputs
	outside      outside
}

// Gather reads everything that one launch depends on. task is nil for a launch without
// a task. A step that fails ends the sequence only if later steps cannot do without it.
func Gather(ctx context.Context, s Settings, flags Flags, task *Task) *Facts {
	s = s.withFlags(flags)
	f := &Facts{Settings: s, Flags: flags}
	if task != nil {
		f.Task = *task
	}
	if f.fail(s.Err) {
		return f
	}

	// 1. What runs, and on which back end.
	var err error
	if f.backend, err = findBackend(s, flags); f.fail(err) {
		return f
	}
	f.wait, err = readWait(s, flags.Wait)
	f.fail(err)
	f.agent, err = chooseAgent(s.Manifest, flags.Command).find(ctx, s, flags.Env)
	f.fail(err)
	f.worker = describeWorker(s, flags.Command, task, f.agent)

	// 2. What is hidden, protected and writable in the workspace.
	grants := listGrants(s, f.worker.role, flags.Write, f.Task.Owns)
	control, err := findControlFiles(ctx, s.Project, grants)
	if f.fail(err) {
		return f
	}
	var opening *assets.Opening
	if f.Boundary, opening, err = surveyCheckout(s, grants, control); f.fail(err) {
		return f
	}
	survey := f.Boundary.survey

	// 3. The assets and the toolchains. Both add to the boundary.
	f.Assets, err = verifyAssets(opening, gateOptions(s.Project, survey))
	f.fail(err)
	f.Boundary.protectAssets(f.Assets.Admission, !f.backend.kind.Mounts())
	f.skills = findSkills(s, f.Assets, f.worker.start, survey.Hidden)
	f.fail(checkPackages(s).Err())
	f.toolchains, err = f.findToolchains(ctx, survey.Dependencies)
	f.fail(err)
	f.dependencies = f.Boundary.addToolchains(s, f.toolchains.setups, f.backend.kind)

	// 4. What the worker is given.
	f.env = buildEnv(s, flags.Env, f.backend.image, f.toolchains)
	f.programs = listPrograms(f.worker, f.backend.image, f.agent.serverPrograms(f.Assets), f.toolchains.setups)
	f.network, err = listHosts(s.Manifest, flags, f.toolchains.setups)
	f.fail(err)
	f.inputs = readInputs(s, listInputs(s, f.Task.Inputs))

	// 5. What the worker sees outside the workspace.
	f.System = findSystem(s.Policy, f.backend, s.Project.Workspace)
	f.Reads = slices.Concat(f.inputs.reads, resolveReads(s, flags.Read))
	var programs installations
	if f.backend.image == nil {
		programs, err = f.findInstallations()
		f.fail(err)
	}
	tools := slices.Concat(f.agent.reads, f.toolchains.reads, programs.shown)
	f.outside = showOutside(s.Project, f.System, allowedReads(s.Project, survey.Hidden, f.Reads), tools)
	secrets, err := f.Boundary.rules.secretsIn(programs.personal, s.Project)
	f.fail(err)
	f.outside.rules = hidePrivate(s.Project, f.outside.rules, slices.Concat(f.System.private, f.toolchains.private(), programs.private, secrets))
	f.fail(f.hideInReads())
	f.fail(f.addInstructions())
	f.outside.shared = sharedDependencies(s, f.Reads)
	f.outside.rules = discardWritesIn(f.outside.shared, s.Project, f.backend.kind, f.outside.rules)

	// 6. What still needs the operator's consent.
	if !f.backend.kind.RunsHere() {
		programs.requested = nil // A dry run for another system cannot tell which programs are that system's own.
	}
	toRun, err := programRequests(programs.requested, f.Reads)
	f.fail(err)
	f.Consent = askConsent(s.Project, slices.Concat(
		settingRequests(s, flags.Env), imageRequests(f.backend.image),
		f.network.requests, f.toolchains.requests, readRequests(s.Project, f.System, f.Reads), toRun))
	f.Complete = true
	return f
}

// GatherCI reads only the project's own files. It looks for no program, login or consent, so
// the result can be checked but not made into a job. base is the base branch's lock file, or nil.
func GatherCI(s Settings, command []string, base *assets.Lock) *Facts {
	f := &Facts{Settings: s, Flags: Flags{Command: command}}
	if f.fail(s.Err) {
		return f
	}
	var err error
	if f.backend, err = backendInCI(s); f.fail(err) {
		return f
	}
	f.wait, err = readWait(s, manifest.Wait{})
	f.fail(err)
	f.agent = chooseAgent(s.Manifest, command)
	f.worker = describeWorker(s, command, nil, f.agent)

	var opening *assets.Opening
	if f.Boundary, opening, err = surveyCheckout(s, listGrants(s, f.worker.role, nil, nil), controlFiles{}); f.fail(err) {
		return f
	}
	survey := f.Boundary.survey

	options := gateOptions(s.Project, survey)
	options.CI, options.Base = true, base
	f.Assets, err = verifyAssets(opening, options)
	f.fail(err)
	f.Boundary.protectAssets(f.Assets.Admission, false)
	f.skills = findSkills(s, f.Assets, f.worker.start, survey.Hidden)
	f.fail(checkPackages(s).Err())

	if f.agent.chosen() {
		_, err = readInstructions(f.agent.cli.Name, survey)
		f.fail(err)
	}
	f.network, err = listHosts(s.Manifest, f.Flags, nil)
	f.fail(err)
	onHost := func(in input) bool { return leavesWorkspace(s.Project.Workspace, in.Resolved) }
	f.inputs = readInputs(s, slices.DeleteFunc(listInputs(s, nil), onHost))
	f.Reads = readsInCI(s, f.inputs.reads)
	f.Complete = true
	return f
}

// fail adds err to the failures, and reports whether there was an error.
func (f *Facts) fail(err error) bool {
	f.Failures = append(f.Failures, f.Settings.findings(err)...)
	return err != nil
}

// Job builds the job from the parts that Gather returned. It returns nil if they are incomplete.
func (f *Facts) Job() *job.Job {
	if !f.Complete {
		return nil
	}
	s := f.Settings
	return &job.Job{
		Project: s.Project,
		Backend: f.backend.kind, Runtime: f.backend.runtime, Image: f.backend.image,

		Role: f.worker.role, Class: f.worker.class, Command: f.worker.command, Start: f.worker.start,
		Checks: f.worker.checks, Programs: f.programs, WorkerEnv: f.env.worker, CheckEnv: f.env.checks,
		CommitMessage: s.Manifest.CommitMessage, Variables: s.Manifest.Variables, HomeLinks: homeLinks(s),

		Outside:        f.outside.rules,
		Checkout:       slices.Concat(f.outside.checkout, f.dependencies.rules),
		CheckoutMounts: slices.Concat(f.dependencies.folders, f.outside.checkoutMounts),
		RepoReads:      f.outside.repoReads, SharedDependencies: f.outside.shared,

		Settings: slices.Concat(s.files, f.Assets.files), Inputs: f.inputs.files,
		Gate: f.Assets.Admission, Skills: f.skills.found,
		Agent: f.agent.forJob(), Toolchains: f.toolchains.setups,
		Network: f.network.allowed, LocalServers: f.network.localServers,
		Contract: f.wait.contract, Attempts: s.Manifest.Budget.Attempts, Limits: s.Policy.Limits, PolicyDigest: s.Policy.Digest,

		Place: f.Boundary.place(), BoundaryRules: f.Boundary.rules,
	}
}

// Distinct removes repeated values from list, in place. It keeps the first of each, in order.
func Distinct[T comparable](list []T) []T {
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(v T) bool {
		again := seen[v]
		seen[v] = true
		return again
	})
}
