package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/workspace/hiding"
)

// joinTrailer goes before the id of the commit that one of a join's merges brings in.
const joinTrailer = "Agentflow-Join: "

// IsJoin reports whether a commit says that agentflow made it, to merge the work that a task depends on.
func IsJoin(message string, parents []string) bool {
	return len(parents) == 2 && strings.HasSuffix(strings.TrimSpace(message), "\n"+joinTrailer+parents[1])
}

// A Side is one of the commits from whose merge a task starts.
type Side struct {
	// Name is the branch of a dependency, or "HEAD" for the user's checkout.
	Name   string `json:"name"`
	Commit string `json:"commit"`
}

// A join is a base commit that agentflow made by merging the sides, two at a time. For example, the
// join of A, B and C is the merge of A and B, with C merged into it. A merge that conflicts is
// committed with its markers, which the task's own commits remove. The zero join is no join.
type join struct {
	Sides []Side `json:"sides"`
	// Merges are the merge commits in the order in which they were made.
	Merges []string `json:"merges"`
	// Conflicts are the base's files that hold markers.
	Conflicts []quoted `json:"conflicts,omitempty"`
	// Moved holds [git.Merge.Moved] of every merge.
	Moved []quoted `json:"moved,omitempty"`
}

// commits returns each commit that a conflict marker can name.
func (j join) commits() []string {
	ids := slices.Clone(j.Merges)
	for _, side := range j.Sides {
		ids = append(ids, side.Commit)
	}
	return ids
}

func (j join) names() (names []string) {
	for _, side := range j.Sides {
		names = append(names, side.Name)
	}
	return names
}

// A joiner makes a join. It stores objects, and moves no ref.
type joiner struct {
	slot *slot
	// checkout runs git in the user's checkout.
	checkout git.Runner
	screen   screen
	// works are the sides. There are at least two.
	works []work
}

// join merges the works. If it is repeated it makes the same commits, unless they are signed.
func (m joiner) join(ctx context.Context) (j join, err error) {
	for _, w := range m.works {
		j.Sides = append(j.Sides, w.side())
	}
	base := j.Sides[0].Commit
	// A later merge may move a file that conflicts, so the markers are looked for at the end.
	combined, conflicted := git.PathSet{}, false
	for _, side := range j.Sides[1:] {
		merge, err := m.merge(ctx, base, side.Commit)
		if err != nil {
			return join{}, err
		}
		if base, err = m.commit(ctx, merge, base, side); err != nil {
			return join{}, err
		}
		j.Merges, j.Moved = append(j.Merges, base), append(j.Moved, quote(merge.Moved)...)
		for _, name := range slices.Concat(merge.Combined, merge.Conflicts) {
			combined[name] = true
		}
		conflicted = conflicted || len(merge.Conflicts) > 0
	}
	if conflicted {
		files, err := m.checkout.Files(ctx, base)
		if err != nil {
			return join{}, err
		}
		marked, err := withMarkers(ctx, m.checkout, files, files.Names(func(name string, _ git.Entry) bool { return combined[name] }), j.commits())
		if err != nil {
			return join{}, err
		}
		j.Conflicts = quote(marked)
	}
	return j, m.checkout.Objects().Sync(ctx)
}

// merge merges two commits, and refuses a result that no worker may get.
func (m joiner) merge(ctx context.Context, ours, theirs string) (git.Merge, error) {
	merge, err := m.checkout.Merge(ctx, ours, theirs)
	if ctx.Err() != nil {
		return merge, ctx.Err()
	} else if err != nil {
		cause := finding.From(err)[0]
		switch {
		case cause.Code == finding.GitTooOld:
		case cause.Code == finding.GitFailed && m.slot.repo.Shallow():
			return merge, finding.Finding{
				Code: finding.DependenciesDiverge, Next: "run: git fetch --unshallow; then launch again",
				Problem: fmt.Sprintf("the work that %s depends on cannot be merged in this shallow clone: %s", m.slot.name, cause.Problem),
			}
		default:
			cause.Next = ""
		}
		return merge, m.refusal("agentflow cannot merge that work: "+cause.Problem, cause.Next)
	}
	problem, err := m.screen.check(ctx, merge, ours, theirs)
	if err == nil && problem != "" {
		err = m.refusal(problem, "")
	}
	return merge, err
}

func (m joiner) commit(ctx context.Context, merge git.Merge, ours string, theirs Side) (string, error) {
	dated, err := m.checkout.DatedAfter(ctx, ours, theirs.Commit)
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("Merge branch '%s'\n\n", theirs.Name)
	if len(merge.Conflicts) > 0 {
		message += "This commit holds conflict markers, for a later commit to resolve.\n\n"
	}
	return m.slot.commit(ctx, dated, merge.Tree, message+joinTrailer+theirs.Commit+"\n", ours, theirs.Commit)
}

func (m joiner) refusal(problem, otherRemedy string) error {
	return cannotJoin(m.slot.name, m.works, problem, otherRemedy)
}

// cannotJoin returns the finding for works that only a person can merge. otherRemedy may be "".
func cannotJoin(task string, works []work, problem, otherRemedy string) error {
	var names, steps []string
	for _, w := range works {
		if names = append(names, w.side().Name); w.onBranch {
			steps = append(steps, "git merge "+w.source())
		}
	}
	next := "review that work and, in your checkout, run each of these and commit the resolution of any conflict: " + strings.Join(steps, "; ")
	if otherRemedy != "" {
		next = otherRemedy + "; or " + next
	}
	return finding.Finding{
		Code: finding.DependenciesDiverge, Problem: fmt.Sprintf("%s starts from the merge of %s, but %s", task, ui.Some(names, 5), problem),
		Next: next + "; then launch again",
	}
}

// A screen keeps a merge from showing a worker what is hidden from it.
type screen struct {
	git git.Runner
	// prefix is the workspace's path from the top.
	prefix string
	// hides is [Request.Hides].
	hides func(rel string, content func() ([]byte, error)) bool
}

// maxScreened is how much of a file the hide rules get. The extra byte tells them that the file goes on.
const maxScreened = hiding.MaxContent + 1

// hidden reports whether any of the listings has a hidden version of the file name. All that lies
// outside the workspace counts as hidden. So does a file that cannot be read.
func (s screen) hidden(ctx context.Context, name string, listings ...git.Listing) bool {
	if !fsutil.Within(s.prefix, name) {
		return true
	}
	rel, _ := fsutil.Rel(s.prefix, name)
	return slices.ContainsFunc(listings, func(files git.Listing) bool {
		var err error
		return files.Has(name) && s.hides(rel, func() (content []byte, _ error) {
			err = readFiles(ctx, s.git, files, []string{name}, maxScreened, func(_ string, read []byte) { content = read })
			return content, err
		}) || err != nil
	})
}

// check returns why no worker may get the merge of two commits, or "".
func (s screen) check(ctx context.Context, merge git.Merge, ours, theirs string) (problem string, err error) {
	if len(merge.Conflicts)+len(merge.Moved)+len(merge.Combined) == 0 {
		return "", nil
	}
	var all []git.Listing
	for _, id := range []string{merge.Tree, ours, theirs} {
		files, err := s.git.Files(ctx, id)
		if err != nil {
			return "", err
		}
		all = append(all, files)
	}
	hidden := func(name string) bool { return s.hidden(ctx, name, all...) }
	describe := func(lead string, names []string, keep func(string) bool) string {
		if names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !keep(name) }); len(names) == 0 {
			return ""
		}
		return lead + ui.Summarize(names)
	}
	const unseen = "files that are hidden from workers or outside the workspace: "
	return cmp.Or(
		describe("that work conflicts in "+unseen, merge.Conflicts, hidden),
		describe("that merge would give another name to the content of "+unseen, merge.Moved, hidden),
		describe("that merge would show the content of hidden files: ", merge.Combined, func(name string) bool { return hidden(name) && !s.hidden(ctx, name, all[0]) }),
	), ctx.Err()
}
