package worktree

import (
	"context"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
)

// rejoin gives a branch a new base if it started from a join, and a person has since merged other work
// into it. It returns the branch's new tip, which has the same files as tip.
//
// For example, the branch started from the merge M of A and B, and a correction of A was merged into
// it. Measured from M, the correction would count as the task's work, and measured from the correction,
// B would. So the two are merged, and that merge becomes both the base and an ancestor of the branch.
func (o *opener) rejoin(ctx context.Context, tip string) (string, error) {
	r := &o.slot.record
	if len(r.Join.Merges) == 0 || tip == "" || !r.baseInDoubt(tip) || o.recovering() {
		return tip, nil
	}
	works, err := o.sharedWorks(ctx, tip)
	if err != nil || len(works) < 2 {
		return tip, err
	}
	m := joiner{slot: o.slot, checkout: o.checkout, screen: o.screen, works: works}
	added, err := m.join(ctx)
	if finding.Has(err, finding.DependenciesDiverge) {
		added, err = m.joinAsResolved(ctx, tip)
	}
	if err != nil {
		return "", err
	}
	base := added.Merges[len(added.Merges)-1]
	next, err := o.slot.commit(ctx, o.checkout, tip+"^{tree}", "Merge the task's new base\n\n"+joinTrailer+base+"\n", tip, base)
	if err != nil {
		return "", err
	}
	if err := o.slot.checkJoinSigned(); err != nil {
		return "", err
	}
	r.Base, r.Join = base, join{
		Sides: slices.Concat(r.Join.Sides, added.Sides[1:]), Merges: slices.Concat(r.Join.Merges, added.Merges, []string{next}),
		Conflicts: quote(slices.Compact(slices.Sorted(slices.Values(unquote(slices.Concat(r.Join.Conflicts, added.Conflicts)))))),
		Moved:     slices.Concat(r.Join.Moved, added.Moved),
	}
	if err := o.slot.save(); err != nil {
		return "", err
	}
	return next, o.checkout.Advance(ctx, "agentflow: join", o.slot.ref(), next, tip)
}

// joinAsResolved joins works that agentflow cannot merge, and that a person has merged into the branch
// at tip. The join has the files of tip. Each file that the branch's own commits changed is put back
// to its version in the first work, so those files still count as the task's.
func (m joiner) joinAsResolved(ctx context.Context, tip string) (j join, err error) {
	args := []string{"rev-list", "--no-merges", "--parents", tip}
	for _, w := range m.works {
		j.Sides, args = append(j.Sides, w.side()), append(args, "^"+w.tip)
	}
	commits, err := m.checkout.Output(ctx, nil, append(args, "--")...)
	if err != nil {
		return join{}, err
	}
	steps, err := m.checkout.History().Changes(ctx, commits)
	if err != nil {
		return join{}, err
	}
	var own []string
	for _, change := range slices.Concat(steps...) {
		own = append(own, change.Path)
	}
	base := j.Sides[0].Commit
	before, err := m.checkout.Files(ctx, base)
	if err != nil {
		return join{}, err
	}
	tree, err := m.checkout.EditTree(ctx, tip, own, before)
	if err != nil {
		return join{}, err
	}
	for _, side := range j.Sides[1:] {
		if base, err = m.commit(ctx, git.Merge{Tree: tree}, base, side); err != nil {
			return join{}, err
		}
		j.Merges = append(j.Merges, base)
	}
	return j, m.checkout.Objects().Sync(ctx)
}

// sharedWorks returns the latest commits that the branch at tip has from its base, from HEAD and from
// its dependencies. The one that holds the join comes first. It returns nil if none does.
func (o *opener) sharedWorks(ctx context.Context, tip string) ([]work, error) {
	shared, err := o.checkout.History().MergeBase(ctx, append([]string{"--all"}, o.baseCandidates(tip)...)...)
	ids := slices.Sorted(strings.FieldsSeq(shared))
	if err != nil || len(ids) < 2 {
		return nil, err
	}
	var own, others []work
	for _, id := range ids {
		w := work{tip: id}
		if at := slices.IndexFunc(o.dependencies.works, func(d work) bool { return d.tip == id }); at >= 0 {
			w = o.dependencies.works[at]
		}
		if holds, err := o.checkout.History().IsAncestor(ctx, o.slot.record.Join.Merges[0], id); err != nil {
			return nil, err
		} else if holds && own == nil {
			own = []work{w}
		} else {
			others = append(others, w)
		}
	}
	if own == nil {
		return nil, nil
	}
	return append(own, others...), nil
}
