package preflight

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/manifest"
)

// A CIRequest asks for the checks that need nothing but the project's files.
type CIRequest struct {
	// Dir, Manifest and Command are as in a Request.
	Dir, Manifest string
	Command       []string
	// Base is a Git revision that stands in for the operator, or "".
	Base string
}

// An Omission is a check that was not made, and so has not passed.
type Omission struct {
	Check  string `json:"check"`
	Reason string `json:"reason"`
}

// CheckCI is Check without the host: it needs no sandbox, key, network or
// configuration, writes nothing, and runs nothing but git, to read the base.
// The paths in its findings start at the workspace.
func CheckCI(ctx context.Context, request CIRequest) ([]Finding, []Omission) {
	findings, err := checkCI(ctx, request)
	return distinct(append(finding.From(err), findings...)), omissions(request.Base != "")
}

func omissions(hasBase bool) []Omission {
	consent := Omission{"consent", "there is no operator and no --base: no request was judged, and the lock file's own keys were believed"}
	if hasBase {
		consent.Reason = "there is no operator: the base's manifest, keys and revocations stood in"
	}
	return []Omission{
		{"sandbox", "none was built or probed"},
		{"agent", "the provider's CLI, its version and its login were not looked for"},
		{"programs", "the command and what it requires were not looked for"},
		{"toolchains", "their programs, caches and registries were not looked for"},
		{"host-paths", "inputs and read paths outside the workspace, and read paths that a clone lacks, were not examined"},
		{"quarantine", "an operator's quarantine and revocations were not read"},
		consent,
	}
}

func checkCI(ctx context.Context, request CIRequest) (all finding.List, err error) {
	p, dir, err := openCI(request)
	if err != nil {
		return nil, err
	}
	var b *base
	if request.Base != "" {
		if b, err = openBase(ctx, p.project, dir, request); err != nil {
			return nil, err
		}
		p.base = b.lock
	}
	// A branch must not pass by deleting all that there is to check.
	if p.project.Manifest == "" {
		return nil, Finding{
			Code: finding.ManifestMissing, Path: manifest.FileName, Problem: "there is no such file here or in a folder above",
			Next: "restore it, run this in the project's folder, or write one with agentflow init",
		}
	}
	stages := p.gatherStages(ctx)
	for _, f := range stages {
		all = append(all, check(f)...)
	}
	if b == nil || stages[0].manifest == nil {
		return all, nil
	}
	widened, err := b.widened(ctx, p, stages)
	return append(widened, all...), err
}

// openCI is Open without the operator's folders. It also returns the request's
// real folder.
func openCI(request CIRequest) (p *Project, dir string, err error) {
	if dir, err = realDir(request.Dir); err != nil {
		return nil, "", err
	}
	p = &Project{ci: true, request: Request{Command: request.Command}}
	if p.project.Workspace, p.project.Manifest, err = locate(dir, os.Getenv("HOME"), request.Manifest); err != nil {
		return nil, "", err
	}
	p.project.Dir = p.project.Workspace
	p.project.Repo, err = git.Discover(p.project.Workspace)
	return p, dir, err
}

// gatherWithoutHost stands in for the gathering of what lies outside the workspace.
func (f *facts) gatherWithoutHost(j *job.Job) {
	f.reads = append(f.reads, resolveAll(j.Workspace, f.fromManifest("read", f.manifest.Read))...)
	f.reads = slices.DeleteFunc(f.reads, func(r resolved) bool { return r.info == nil || f.onHost(r) && !reserved(r.real) })
}

// onHost reports whether a path is one that CI leaves alone.
func (f *facts) onHost(r resolved) bool {
	return f.ci && (hostPath(r.text) || !fsutil.Within(f.project.Workspace, cmp.Or(r.real, r.typed)))
}

// Placer returns a function that turns a finding's path into one from the top
// of the repository, or else of the workspace, as code hosts need it. What has
// no such path is placed at the manifest. ci says which check made the finding.
func Placer(request Request, ci bool) func(path string) string {
	p, dir, err := openCI(CIRequest{Dir: request.Dir, Manifest: request.Manifest})
	if err != nil {
		return func(string) string { return manifest.FileName }
	}
	workspace, top := p.project.Workspace, p.project.Workspace
	if p.project.Repo != nil {
		top = p.project.Repo.Top
	}
	return func(path string) string {
		file := path
		if path != "" && !filepath.IsAbs(path) {
			// On a host the manifest is shown from the operator's folder.
			file = filepath.Join(workspace, path)
			if !ci && resolve(dir, "./"+path).info != nil {
				file = filepath.Join(dir, path)
			}
		}
		for _, file := range []string{file, p.project.Manifest, filepath.Join(workspace, manifest.FileName)} {
			if rel, inside := fsutil.Rel(top, file); inside && file != "" {
				return rel
			}
		}
		return manifest.FileName
	}
}
