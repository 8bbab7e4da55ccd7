package gitview

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
)

const (
	// recentCommits is how many of the newest commits are kept apart from a long history, since they
	// are the likeliest to be rewritten.
	recentCommits = 200
	// maxLayers is the number of layers from which small ones are merged.
	maxLayers = 8
)

// excluding returns the arguments of `git rev-list` for the commits that tips reach and others do not.
func excluding(tips, others []string) []string {
	args := slices.Clone(tips)
	for _, id := range others {
		args = append(args, "^"+id)
	}
	return args
}

func headsOf(layers []layer) (heads []string) {
	for _, l := range layers {
		heads = append(heads, l.Heads...)
	}
	return heads
}

// advance makes the layers hold exactly the commits that tips reach. New layers have no pack yet.
func (u *update) advance(ctx context.Context, h *history, tips []string) error {
	h.Layers = mergeSmall(u.reachable(ctx, h.Layers, tips))
	commits, err := u.git.Lines(ctx, excluding(tips, headsOf(h.Layers)), "rev-list", "--stdin", "--parents", "--date-order", "--reverse")
	if err != nil || len(commits) == 0 {
		return err
	}
	ranges := [][]string{commits}
	if old := len(commits) - recentCommits; old > recentCommits {
		ranges = [][]string{commits[:old], commits[old:]}
	}
	for _, lines := range ranges {
		l, err := u.scan(ctx, lines)
		if err != nil {
			return err
		}
		h.Layers = append(h.Layers, l)
	}
	return nil
}

// reachable returns the layers before the first that holds a commit which tips do not reach.
func (u *update) reachable(ctx context.Context, layers []layer, tips []string) []layer {
	if len(layers) == 0 {
		return nil
	}
	lost, err := u.git.Lines(ctx, excluding(headsOf(layers), tips), "rev-list", "--stdin")
	if err != nil {
		// Git has probably collected a head as garbage, so try without the last layer.
		return u.reachable(ctx, layers[:len(layers)-1], tips)
	}
	isLost := git.SetOf(lost)
	for i, l := range layers {
		if slices.ContainsFunc(l.Heads, func(id string) bool { return isLost[id] }) {
			return layers[:i]
		}
	}
	return layers
}

// mergeSmall drops the last layers if there are too many, so that one new layer replaces them. It
// stops at a layer that is much larger than all after it, which keeps the total work near linear.
func mergeSmall(layers []layer) []layer {
	if len(layers) < maxLayers {
		return layers
	}
	keep, dropped := len(layers), 0
	for keep > 0 && (keep > maxLayers/2 || layers[keep-1].Commits <= 2*dropped) {
		keep--
		dropped += layers[keep].Commits
	}
	return layers[:keep]
}

// scan makes a layer. Each line is a commit followed by its parents.
func (u *update) scan(ctx context.Context, lines []string) (l layer, err error) {
	var commits []string
	parents := set{}
	for _, line := range lines {
		ids := strings.Fields(line)
		commits = append(commits, ids[0])
		parents.add(ids[1:]...)
	}
	l.Commits, l.Heads = len(commits), slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return parents[id] })

	commits, g, err := u.listable(lines)
	if err != nil {
		return l, err
	}
	chunks := slices.Collect(slices.Chunk(commits, max(1000, len(commits)/(2*runtime.NumCPU())+1)))
	found, errs := make([][]git.Version, len(chunks)), make([]error, len(chunks))
	parallel.Each(len(chunks), func(i int) { found[i], errs[i] = g.History().Versions(ctx, chunks[i]) })
	if err := errors.Join(errs...); err != nil {
		return l, err
	}
	if l.verdicts, err = u.judge(ctx, slices.Concat(found...)); err != nil {
		return l, err
	}
	l.Blanks = len(l.Secret)+len(l.outside) > 0
	return l, u.cache.addBlanks(slices.Concat(l.Secret, l.outside))
}

// packLayers packs each layer that has no pack, or whose pack holds content that has become secret.
// It reports whether it made any pack.
func (u *update) packLayers(ctx context.Context, layers []layer, secret set) (changed bool, err error) {
	for i := range layers {
		l := &layers[i]
		omitted := set{}
		omitted.add(l.Omitted...)
		for id := range l.shownIDs {
			if secret[id] || l.Pack == "" && !u.has(id) {
				omitted.add(id)
			}
		}
		if l.Pack != "" && len(omitted) == len(l.Omitted) {
			continue
		}
		args := []string{"rev-list", "--stdin", "--objects", "--no-object-names", "--filter=blob:none"}
		if len(u.treeless) > 0 {
			args = append(args, "--missing=allow-any")
		}
		ids, err := u.git.Lines(ctx, excluding(l.Heads, headsOf(layers[:i])), args...)
		if err != nil {
			return false, err
		}
		for id := range l.shownIDs {
			if !omitted[id] {
				ids = append(ids, id)
			}
		}
		l.Omitted, changed = slices.Collect(maps.Keys(omitted)), true
		if l.Pack, err = u.git.Objects().Pack(ctx, u.src.Repo, u.cache.packs(), ids); err != nil {
			return false, err
		}
		if err := u.cache.saveList(l); err != nil {
			return false, err
		}
	}
	return changed, nil
}
