// Package preflight decides whether a launch may go ahead. It gathers facts
// from the disk, judges them, and reports every finding at once. Only it can
// make a Plan, and the launcher runs nothing else.
//
// It changes nothing in the workspace.
package preflight

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/oci/image"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/sandbox"
)

// A Finding is one problem: its stable Code, the Problem, the Next step, and
// its Path and Line where they are known.
type Finding = finding.Finding

// A Request is the operator's own word. What it grants needs no consent.
type Request struct {
	// Dir is where the operator stands. Empty means the current directory.
	Dir string
	// Manifest names the manifest. Empty means the nearest agentflow.yaml.
	Manifest string
	// Command replaces the manifest's.
	Command []string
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
	// Backend is this system's own when empty.
	Backend sandbox.Backend
	// Runtime is the oci back end's program, by name or path. It implies that back end.
	Runtime string
}

// A Task is what a task adds to a launch. It can only narrow it.
type Task struct {
	Stage        string
	Owns, Inputs []string
	// ReadOnly, if set, is a role other than "writer" that replaces the manifest's.
	ReadOnly string
}

// A Project is a workspace, with the request that was made in it.
type Project struct {
	project job.Project
	request Request
	// backendNamed, ci and base are as in facts.
	backendNamed bool
	ci           bool
	base         *assets.Lock
	// trial holds the entries that an answer tries out, and is never set for a Plan.
	trial []entry
}

// Workspace returns the real path of the project's root.
func (p *Project) Workspace() string { return p.project.Workspace }

// StateDir returns the operator's private folder for runs, copies and quarantine.
func (p *Project) StateDir() string { return p.project.State }

// A Plan is a launch in which preflight found nothing.
type Plan struct{ job *job.Job }

// Job is for the launcher. What lies inside it is internal, and may change.
func (p *Plan) Job() *job.Job { return p.job }

// Plan checks one launch, with or without a task. On success it leaves to the
// caller the check that programs run inside the worker's own sandbox.
func (p *Project) Plan(ctx context.Context, task *Task) (*Plan, error) {
	f := p.gather(ctx, task)
	f.gatherVersion(ctx)
	findings := check(f)
	if len(findings) == 0 {
		findings = f.openLogin(ctx)
	}
	if len(findings) == 0 {
		return &Plan{f.job}, nil
	}
	if f.job != nil && f.job.Backend.RunsHere() && !f.job.Unpulled() {
		findings = append(findings, inside(ctx, f.job)...)
	}
	return nil, job.Refusal{Findings: findings, Gate: f.assets.verdict}
}

// Check reports all that would refuse a launch, in any stage of the manifest.
// It builds and proves a sandbox for each, and runs nothing in it.
func Check(ctx context.Context, request Request) []Finding {
	p, err := Open(request)
	if err != nil {
		return finding.From(err)
	}
	var all finding.List
	for _, f := range p.gatherStages(ctx) {
		f.gatherVersion(ctx)
		findings := append(check(f), f.openLogin(ctx)...)
		if f.job != nil {
			findings = append(findings, inside(ctx, f.job)...)
		}
		if len(findings) == 0 {
			// Some grants are refused only when the worker's own sandbox is laid out.
			_, err := sandbox.Describe(f.job.WorkerSpec(f.job.Place, filepath.Join(f.job.State, "box")))
			findings = finding.From(err)
		}
		all = append(all, findings...)
	}
	return distinct(all)
}

// distinct keeps the first of each value, in order.
func distinct[T comparable](list []T) []T {
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(v T) bool {
		again := seen[v]
		seen[v] = true
		return again
	})
}

// inside looks the job's programs up from within a read-only sandbox.
func inside(ctx context.Context, j *job.Job) finding.List {
	if j.Unpulled() {
		return finding.List{image.NotPulled(j.Image.Ref)}
	}
	return withBox(ctx, j.State, func(private string) sandbox.Spec { return j.ReadOnlySpec(j.Place, private) }, j.Unrunnable)
}

// withBox opens a sandbox that belongs to no run.
func withBox(ctx context.Context, state string, spec func(private string) sandbox.Spec, use func(*sandbox.Box) finding.List) finding.List {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return finding.From(err)
	}
	temp, err := os.MkdirTemp(state, "preflight-")
	if err != nil {
		return finding.From(err)
	}
	defer os.Remove(temp)
	box, _, err := sandbox.Open(ctx, spec(filepath.Join(temp, "box")))
	if err != nil {
		return finding.From(err)
	}
	findings := use(box)
	_, err = box.Close()
	return append(findings, finding.From(err)...)
}

// Requests returns what the project asks for beyond the default policy, in any
// stage, and the operator has not yet granted.
func (p *Project) Requests(ctx context.Context) ([]policies.Request, error) {
	var all []policies.Request
	for _, f := range p.gatherStages(ctx) {
		if f.job == nil || f.consentErr != nil {
			return nil, append(f.failures, finding.From(f.consentErr)...)
		}
		all = append(all, f.ungranted...)
		if f.assets.verdict != nil {
			all = append(all, f.assets.verdict.Requests()...)
		}
	}
	return distinct(all), nil
}

// Grant records the operator's consent to requests, for this workspace.
func (p *Project) Grant(requests []policies.Request) error {
	return policies.Grant(p.project.Config, p.project.Workspace, requests)
}
