package facts

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/preflight/internal/paths"
)

// A Boundary is what is hidden, protected and writable in one copy of the workspace.
type Boundary struct {
	// Write, Scratch and owns are the grants, including those that check will refuse.
	Write, Scratch []paths.Resolved
	owns           []paths.Resolved
	// caches are scratch paths inside protected dependency folders.
	caches []paths.Resolved
	// typos maps a grant's text to the mistake that it seems to hold.
	typos  map[string]typo
	survey *workspace.Survey
	rules  boundaryRules
}

func (b *Boundary) granted() []paths.Resolved { return slices.Concat(b.Write, b.Scratch, b.owns) }

// WouldHide returns the path at or above rel that the patterns would hide if rel existed, or "".
func (b *Boundary) WouldHide(rel string, folder bool) string {
	rules := b.rules.forSurvey()
	rules.Write = b.writable()
	return rules.WouldHide(b.survey.Root, rel, folder)
}

// protectAssets makes the verified assets read-only. hideGenerated is for a back end without
// mounts: the worker then sees the asset's own folder, where planted bytecode would run.
func (b *Boundary) protectAssets(admission *assets.Admission, hideGenerated bool) {
	if admission == nil {
		return
	}
	b.rules.admission = admission
	survey, assetPaths := b.survey, admission.Paths()
	if hideGenerated {
		for _, a := range admission.Assets {
			for _, name := range a.Generated {
				survey.Hidden = append(survey.Hidden, path.Join(a.Path, name))
			}
		}
	}
	survey.Protected = append(survey.Protected, assetPaths...)
	// A dependency folder inside an asset belongs to the asset, so no toolchain may borrow it.
	survey.Dependencies = slices.DeleteFunc(survey.Dependencies, func(rel string) bool {
		return job.Under(assetPaths, rel) != ""
	})
	survey.Sort()
}

// check judges each grant, and then how the grants fit together.
func (b *Boundary) check() (out finding.List) {
	for _, r := range b.granted() {
		out = append(out, checkGrant(b.survey, r, b.typos[r.Text])...)
	}
	root := b.survey.Root
	write := relative(root, b.Write)
	holdsWrite := fsutil.Lineage(write)
	for _, owned := range b.owns {
		if rel, inside := fsutil.Rel(root, owned.Real); inside && !holdsWrite[rel] && job.Under(write, rel) == "" {
			out = append(out, owned.Finding(finding.OwnsOutsideWrite,
				fmt.Sprintf("%q is not among the paths that may be written", owned.Text),
				"a task can only narrow write: correct its owns metadata, or add the path to the manifest"))
		}
	}
	for _, s := range b.Scratch {
		if rel, inside := fsutil.Rel(root, s.Real); inside && holdsWrite[rel] {
			out = append(out, s.Finding(finding.ScratchCoversWrite,
				fmt.Sprintf("%q is or holds a write path, whose work would be thrown away", s.Text),
				"name a scratch path that holds no write path"))
		}
	}
	scratch := relative(root, b.Scratch)
	for _, owned := range b.owns {
		if rel, inside := fsutil.Rel(root, owned.Real); inside && job.Under(scratch, rel) != "" {
			out = append(out, owned.Finding(finding.ScratchCoversWrite,
				fmt.Sprintf("%q is scratch, where the work would be thrown away", owned.Text),
				"correct the task's owns metadata, or take the path out of scratch"))
		}
	}
	return out
}

// checkGrant refuses a path that is broken, mistyped, outside the workspace, hidden or protected.
func checkGrant(survey *workspace.Survey, r paths.Resolved, t typo) finding.List {
	if r.Err != nil {
		return finding.List{r.Unresolved()}
	}
	if t.problem != "" {
		return finding.List{r.Finding(finding.PathUnresolved, fmt.Sprintf("%q %s", r.Text, t.problem), t.next)}
	}
	rel, inside := fsutil.Rel(survey.Root, r.Real)
	if !inside {
		return finding.List{r.Finding(finding.GrantOutsideWorkspace,
			fmt.Sprintf("%q leads to %q, outside the workspace", r.Text, r.Real), "name a path inside the workspace")}
	}
	if hidden := job.Under(survey.Hidden, rel); hidden != "" {
		return finding.List{hiddenFinding(r.Entry, hidden)}
	}
	if protected := cmp.Or(workspace.InControl(rel), job.Under(survey.Protected, rel)); protected != "" {
		return finding.List{r.Finding(finding.GrantProtected,
			fmt.Sprintf("%q is at or inside %q, which no worker may change", r.Text, protected),
			"leave it out, and make that change yourself")}
	}
	return nil
}

// hiddenFinding refuses an entry that lies at or inside the hidden path by.
func hiddenFinding(e paths.Entry, by string) finding.Finding {
	return e.Finding(finding.GrantProtected, fmt.Sprintf("%q is at or inside %q, which is hidden from workers", e.Text, by),
		`leave it out or, if it is no secret, add "!`+by+`" to hide`)
}

// place returns the boundary in the job's form. Its write paths are valid only if check finds nothing.
func (b *Boundary) place() *job.Place {
	root := b.survey.Root
	p := &job.Place{
		Boundary: workspace.Boundary{Survey: b.survey, Write: b.writable(), Scratch: outermost(root, slices.Concat(b.Scratch, b.caches))},
		Folders:  map[string]bool{},
	}
	for _, r := range b.granted() {
		if rel, inside := fsutil.Rel(root, r.Typed); inside {
			p.Requested = append(p.Requested, rel)
		}
		if rel, inside := fsutil.Rel(root, r.Real); inside && strings.HasSuffix(r.Text, "/") {
			p.Folders[rel] = true
		}
	}
	return p
}

// writable returns the write paths, narrowed to what the task owns. For example,
// write [src, docs/a] and owns [src/x, docs] give [docs/a, src/x].
func (b *Boundary) writable() []string {
	write := outermost(b.survey.Root, b.Write)
	if !b.rules.grants.narrowed {
		return write
	}
	owned := outermost(b.survey.Root, b.owns)
	both := slices.DeleteFunc(slices.Concat(write, owned), func(rel string) bool {
		return job.Under(write, rel) == "" || job.Under(owned, rel) == ""
	})
	slices.Sort(both)
	return slices.Compact(both)
}

// relative returns the paths of list that lead into root, relative to root and sorted.
func relative(root string, list []paths.Resolved) (all []string) {
	for _, r := range list {
		if rel, inside := fsutil.Rel(root, r.Real); inside {
			all = append(all, rel)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// outermost is like relative, but leaves out each path that lies inside another.
func outermost(root string, list []paths.Resolved) []string {
	all := relative(root, list)
	return slices.DeleteFunc(slices.Clone(all), func(rel string) bool {
		return rel != "." && job.Under(all, filepath.Dir(rel)) != ""
	})
}
