package preflight

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/policies"
)

// A boundaryRequest is the output boundary as it was asked for. It is resolved
// again in a worktree, whose links may differ from the checkout's.
type boundaryRequest struct {
	write, scratch, owns []named
	// worktreeScratch is scratch in a worktree, and not in the checkout.
	worktreeScratch []named
	// narrowed is set when the task says what it owns.
	narrowed   bool
	hides, own workspace.Hides
	protect    []string
	// throwaway lists borrowed folders that are scratch, and so not protected.
	throwaway []string
	verdict   *assets.Admission
}

type boundaryFacts struct {
	survey               *workspace.Survey
	write, scratch, owns []resolved
	narrowed             bool
}

func (f *facts) gatherBoundary(ctx context.Context, j *job.Job) bool {
	request := boundaryRequest{scratch: f.fromManifest("scratch", f.manifest.Scratch)}
	if j.Role.Traits().Writes {
		request.write = append(f.fromManifest("write", f.manifest.Write), f.fromFlag("--write", f.request.Write)...)
		request.owns, request.narrowed = fromTask("owns", f.task.Owns), f.task.Owns != nil
	}
	var err error
	var inCheckout []string
	if !f.ci && len(request.write) > 0 {
		if request.protect, inCheckout, err = f.hostControlFiles(ctx, j); f.fail(err) {
			return false
		}
	}
	request.protect = append(request.protect, inWorkspace(j, j.Manifest, f.policy.File)...)
	if request.hides, request.own, err = f.hiders(); f.fail(err) {
		return false
	}
	if store, inside := fsutil.Rel(j.Workspace, graphStore(j)); inside {
		patterns := request.hides
		request.hides = func(rel string, folder bool) bool { return rel == store || patterns(rel, folder) }
	}
	var opening *assets.Opening
	if j.Manifest != "" {
		opening = assets.Begin(j.Workspace)
	}
	if f.boundary, err = request.gather(j.Workspace, inCheckout); f.fail(err) {
		return false
	}
	f.gatherAssets(j, opening, &request)
	f.gatherToolchains(ctx, j, &request)
	j.Place, j.Hides = f.boundary.place(), request.hides
	j.PlaceAt = func(root string, protect []string) (*job.Place, error) {
		request := request
		request.scratch = slices.Concat(request.scratch, request.worktreeScratch)
		b, err := request.gather(root, slices.DeleteFunc(protect, func(rel string) bool { return slices.Contains(request.throwaway, rel) }))
		if err != nil {
			return nil, err
		}
		request.secure(b.survey, true)
		return b.place(), b.check().Err()
	}
	return true
}

// hiders returns all the patterns, and those that the project added, which
// alone apply among dependencies.
func (f *facts) hiders() (all, own workspace.Hides, err error) {
	hider, err := policies.NewHider(slices.Concat(f.policy.Hide, f.manifest.Hide))
	if err != nil {
		return nil, nil, err
	}
	patterns := slices.Concat(f.policy.FileHide, f.manifest.Hide)
	if len(patterns) == 0 {
		return hider.Hides, nil, nil
	}
	ownHider, err := policies.NewHider(patterns)
	return hider.Hides, ownHider.Hides, err
}

func (r boundaryRequest) gather(root string, protect []string) (b boundaryFacts, err error) {
	b = boundaryFacts{narrowed: r.narrowed, write: resolveAll(root, r.write), scratch: resolveAll(root, r.scratch), owns: resolveAll(root, r.owns)}
	b.survey, err = workspace.Take(root, workspace.Rules{
		Hides: r.hides, Own: r.own, Protect: slices.Concat(r.protect, protect), Write: outermost(root, b.write),
	})
	return b, err
}

func (b boundaryFacts) check() (out finding.List) {
	for _, r := range slices.Concat(b.write, b.scratch, b.owns) {
		out = append(out, b.checkGrant(r)...)
	}
	root := b.survey.Root
	write := relative(root, b.write)
	holdsWrite := fsutil.Lineage(write)
	for _, owned := range b.owns {
		if rel, inside := fsutil.Rel(root, owned.real); inside && !holdsWrite[rel] && job.Under(write, rel) == "" {
			out = append(out, owned.finding(finding.OwnsOutsideWrite, fmt.Sprintf("%q is not among the paths that may be written", owned.text),
				"a task can only narrow write: correct its owns metadata, or add the path to the manifest"))
		}
	}
	for _, s := range b.scratch {
		if rel, inside := fsutil.Rel(root, s.real); inside && holdsWrite[rel] {
			out = append(out, s.finding(finding.ScratchCoversWrite, fmt.Sprintf("%q is or holds a write path, whose work would be thrown away", s.text),
				"name a scratch path that holds no write path"))
		}
	}
	scratch := relative(root, b.scratch)
	for _, owned := range b.owns {
		if rel, inside := fsutil.Rel(root, owned.real); inside && job.Under(scratch, rel) != "" {
			out = append(out, owned.finding(finding.ScratchCoversWrite, fmt.Sprintf("%q is scratch, where the work would be thrown away", owned.text),
				"correct the task's owns metadata, or take the path out of scratch"))
		}
	}
	return out
}

func (b boundaryFacts) checkGrant(r resolved) finding.List {
	if r.err != nil {
		return finding.List{r.unresolved()}
	}
	if problem, next := r.mistyped(b.survey.Root); problem != "" {
		return finding.List{r.finding(finding.PathUnresolved, fmt.Sprintf("%q %s", r.text, problem), next)}
	}
	rel, inside := fsutil.Rel(b.survey.Root, r.real)
	if !inside {
		return finding.List{r.finding(finding.GrantOutsideWorkspace, fmt.Sprintf("%q leads to %q, outside the workspace", r.text, r.real),
			"name a path inside the workspace")}
	}
	if hidden := job.Under(b.survey.Hidden, rel); hidden != "" {
		return finding.List{r.hidden(hidden)}
	}
	if protected := cmp.Or(workspace.InControl(rel), job.Under(b.survey.Protected, rel)); protected != "" {
		return finding.List{r.finding(finding.GrantProtected, fmt.Sprintf("%q is at or inside %q, which no worker may change", r.text, protected),
			"leave it out, and make that change yourself")}
	}
	return nil
}

func (r resolved) unresolved() Finding {
	return r.finding(finding.PathUnresolved, fmt.Sprintf("%q cannot be followed: %v", r.text, r.err), "correct the path")
}

func (r resolved) hidden(by string) Finding {
	return r.finding(finding.GrantProtected, fmt.Sprintf("%q is at or inside %q, which is hidden from workers", r.text, by),
		`leave it out or, if a pattern hides it, add "!`+by+`" to hide`)
}

// place is meaningful for writing only if check finds nothing.
func (b boundaryFacts) place() *job.Place {
	p := &job.Place{Boundary: workspace.Boundary{Survey: b.survey}, Folders: map[string]bool{}}
	for _, r := range slices.Concat(b.write, b.scratch, b.owns) {
		if rel, inside := fsutil.Rel(p.Root, r.typed); inside {
			p.Requested = append(p.Requested, rel)
		}
		if rel, inside := fsutil.Rel(p.Root, r.real); inside && strings.HasSuffix(r.text, "/") {
			p.Folders[rel] = true
		}
	}
	p.Write, p.Scratch = outermost(p.Root, b.write), outermost(p.Root, b.scratch)
	if b.narrowed {
		owned := outermost(p.Root, b.owns)
		both := slices.DeleteFunc(slices.Concat(p.Write, owned), func(rel string) bool {
			return job.Under(p.Write, rel) == "" || job.Under(owned, rel) == ""
		})
		slices.Sort(both)
		p.Write = slices.Compact(both)
	}
	return p
}

// relative returns, sorted and relative to root, those of list that lead into it.
func relative(root string, list []resolved) (all []string) {
	for _, r := range list {
		if rel, inside := fsutil.Rel(root, r.real); inside {
			all = append(all, rel)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// outermost is relative, without the paths that lie inside another.
func outermost(root string, list []resolved) []string {
	all := relative(root, list)
	return slices.DeleteFunc(slices.Clone(all), func(rel string) bool { return rel != "." && job.Under(all, filepath.Dir(rel)) != "" })
}
