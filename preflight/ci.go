package preflight

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/internal/verify"
	"agentflow/manifest"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
	"agentflow/preflight/internal/widen"
)

// A CIRequest asks for the checks that need nothing but the project's files.
type CIRequest struct {
	// Dir, Manifest and Command are as in a Request.
	Dir, Manifest string
	Command       []string
	// Base is a Git revision that stands in for the operator, or "".
	Base string
	// RequireReceipts is "agents" or "all" to require receipts for those of the commits since Base,
	// even if the base's manifest does not. It cannot lower what that manifest requires.
	RequireReceipts string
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
	return facts.Distinct(append(finding.From(err), findings...)), omissions(request.Base != "")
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
	asked := verify.Requirement(request.RequireReceipts)
	if asked != "" && (asked.Level() == 0 || request.Base == "") {
		return nil, errors.New(`RequireReceipts must be "agents" or "all", and needs a Base`)
	}
	project, dir, err := openCI(request)
	if err != nil {
		return nil, err
	}
	var base *widen.Base
	var baseLock *assets.Lock
	if request.Base != "" {
		if base, err = widen.Open(ctx, project, request.Base, dir, request.Manifest != ""); err != nil {
			return nil, err
		}
		baseLock = base.Lock
	}
	// A branch must not pass by deleting the manifest.
	if project.Manifest == "" {
		return nil, Finding{
			Code: finding.ManifestMissing, Path: manifest.FileName, Problem: "there is no such file here or in a folder above",
			Next: "restore it, run this in the project's folder, or write one with agentflow init",
		}
	}
	stages := facts.LoadStages(project, "")
	for _, s := range stages {
		all = append(all, facts.GatherCI(s, request.Command, baseLock).Check()...)
	}
	if base == nil || stages[0].Manifest == nil {
		return all, nil
	}
	widened, err := base.Widened(ctx, stages)
	if err != nil {
		return append(widened, all...), err
	}
	unproved, err := base.Unproved(ctx, asked)
	return slices.Concat(widened, all, unproved), err
}

// openCI is like Open, but leaves out the operator's folders. It also returns the real path of the request's Dir.
func openCI(request CIRequest) (p job.Project, dir string, err error) {
	if dir, err = realDir(request.Dir); err != nil {
		return p, "", err
	}
	if p.Workspace, p.Manifest, err = locate(dir, os.Getenv("HOME"), request.Manifest); err != nil {
		return p, "", err
	}
	p.Dir = p.Workspace
	p.Repo, err = git.Discover(p.Workspace)
	return p, dir, err
}

// Placer returns a function that makes a finding's path relative to the top of the repository,
// as code hosts need it. Without a repository the path starts at the workspace. A finding with
// no such path is placed at the manifest. ci says whether CheckCI or Check made the findings.
func Placer(request Request, ci bool) func(path string) string {
	p, dir, err := openCI(CIRequest{Dir: request.Dir, Manifest: request.Manifest})
	if err != nil {
		return func(string) string { return manifest.FileName }
	}
	workspace, top := p.Workspace, p.Workspace
	if p.Repo != nil {
		top = p.Repo.Top
	}
	return func(path string) string {
		file := path
		if path != "" && !filepath.IsAbs(path) {
			// On a host the manifest is shown from the operator's folder.
			file = filepath.Join(workspace, path)
			if !ci && paths.Resolve(dir, "./"+path).Info != nil {
				file = filepath.Join(dir, path)
			}
		}
		for _, file := range []string{file, p.Manifest, filepath.Join(workspace, manifest.FileName)} {
			if rel, inside := fsutil.Rel(top, file); inside && file != "" {
				return rel
			}
		}
		return manifest.FileName
	}
}
