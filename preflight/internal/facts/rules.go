package facts

import (
	"context"
	"os"
	"slices"

	"agentflow/assets"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/preflight/internal/paths"
)

// grants are the paths that a worker may change, as they were typed.
type grants struct {
	write, scratch, owns []paths.Entry
	// narrowed is set if the task says what it owns, even if it owns nothing.
	narrowed bool
}

// listGrants collects the grants. A read-only role gets only the scratch paths.
func listGrants(s Settings, role task.Role, flagWrite, owns []string) grants {
	g := grants{scratch: s.Entries("scratch", s.Manifest.Scratch)}
	if role.Traits().Writes {
		g.write = append(s.Entries("write", s.Manifest.Write), flagEntries(s.Project, "--write", flagWrite)...)
		g.owns, g.narrowed = taskEntries("owns", owns), owns != nil
	}
	return g
}

// controlFiles are files in the workspace that look ordinary, but that this machine runs or obeys.
type controlFiles struct {
	// git are Git's hooks and configuration. They are protected in every copy of the workspace.
	git []string
	// self is the agentflow program. It is protected in the checkout.
	self []string
}

// findControlFiles asks Git and the system for the control files. A worker that writes nothing needs none.
func findControlFiles(ctx context.Context, project job.Project, g grants) (controlFiles, error) {
	if len(g.write) == 0 {
		return controlFiles{}, nil
	}
	self, err := os.Executable()
	var files []string
	if err == nil && project.Repo != nil {
		files, err = project.Repo.ConfigPaths(ctx)
	}
	return controlFiles{git: inWorkspace(project.Workspace, files...), self: inWorkspace(project.Workspace, self)}, err
}

// inWorkspace returns the files, and the links on the way to them, that lie in the workspace at root.
func inWorkspace(root string, files ...string) (rels []string) {
	for _, file := range files {
		if file == "" {
			continue
		}
		r := paths.Resolve("/", file)
		for _, p := range append(r.Links, r.Real) {
			if rel, inside := fsutil.Rel(root, p); inside {
				rels = append(rels, rel)
			}
		}
	}
	return rels
}

// boundaryRules say what is hidden, protected and writable in any copy of the workspace.
// They are applied again in a worktree, whose files and links may differ from the checkout's.
type boundaryRules struct {
	grants grants
	hideRules
	// reads holds the surveys of the read paths outside the workspace.
	reads     []*workspace.Survey
	protect   []string
	admission *assets.Admission
	// worktreeScratch is scratch in a worktree, but not in the checkout.
	worktreeScratch []paths.Entry
	// throwaway lists the dependency folders from the checkout that are scratch, and so not protected.
	throwaway []string
}

// surveyCheckout works out the rules and applies them to the user's checkout. If there is a
// manifest, it also starts to read the lock file, so that the reading overlaps the survey.
func surveyCheckout(s Settings, g grants, control controlFiles) (b *Boundary, opening *assets.Opening, err error) {
	root := s.Project.Workspace
	rules := boundaryRules{grants: g, protect: append(control.git, inWorkspace(root, s.Project.Manifest, s.Policy.File)...)}
	if rules.hideRules, err = newHideRules(s); err != nil {
		return nil, nil, err
	}
	if s.Project.Manifest != "" {
		opening = assets.Begin(root)
	}
	b, err = rules.apply(root, control.self)
	return b, opening, err
}

// GraphStore returns the Beads store that BEADS_DIR names, or "". It is hidden, like a store called .beads.
func GraphStore(project job.Project) string {
	if dir := os.Getenv("BEADS_DIR"); dir != "" {
		return paths.Resolve(project.Dir, dir).Real
	}
	return ""
}

// apply resolves the grants in the copy of the workspace at root, and surveys that copy.
func (r boundaryRules) apply(root string, protect []string) (b *Boundary, err error) {
	b = &Boundary{
		rules: r, typos: map[string]typo{},
		Write:   paths.ResolveAll(root, r.grants.write),
		Scratch: paths.ResolveAll(root, r.grants.scratch),
		owns:    paths.ResolveAll(root, r.grants.owns),
	}
	for _, grant := range b.granted() {
		b.typos[grant.Text] = findTypo(root, grant)
	}
	rules := r.forSurvey()
	rules.Protect, rules.Write = slices.Concat(r.protect, protect), outermost(root, b.Write)
	b.survey, err = workspace.Take(root, rules)
	return b, err
}

// WorktreePlace implements job.BoundaryRules.
func (r boundaryRules) WorktreePlace(root string, protect []string) (*job.Place, error) {
	r.grants.scratch = slices.Concat(r.grants.scratch, r.worktreeScratch)
	b, err := r.apply(root, slices.DeleteFunc(protect, func(rel string) bool { return slices.Contains(r.throwaway, rel) }))
	if err != nil {
		return nil, err
	}
	if r.admission != nil {
		// A worktree may hold assets that the checkout lacks. Nobody has verified those.
		b.survey.Hidden = append(b.survey.Hidden, r.admission.Unverified(root, b.survey.Controls)...)
		b.protectAssets(r.admission, false)
	}
	place := b.place()
	place.InWorktree = true
	return place, b.check().Err()
}
