package gitview

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/base/state"
	"agentflow/internal/git"
)

// A history is a repository's commits in layers, oldest first. A commit's parents are in its own
// layer or an earlier one. New commits make a new layer, and an amended commit costs only the layers
// from its own on.
type history struct {
	Version int     `json:"version"`
	Layers  []layer `json:"layers"`
	// Tips stands for the commits that the layers were last made for.
	Tips string `json:"tips"`
	// Shallow lists the commits whose parents are left out. Since is set if size was the reason.
	Shallow []string `json:"shallow"`
	Since   int64    `json:"since"`
}

// A layer is a range of commits, with their trees and the versions of files that they wrote.
type layer struct {
	verdicts
	// Heads are the commits that have no child in the layer.
	Heads   []string `json:"heads"`
	Commits int      `json:"commits"`
	// Pack holds the layer's commits and trees, and its shown versions except those in Omitted.
	Pack    string   `json:"pack"`
	Omitted []string `json:"omitted"`
	// Blanks is set if the layer needs any blank.
	Blanks bool `json:"blanks"`
}

const (
	// recentCommits is how many of the newest commits are kept apart from a long history, since they
	// are the likeliest to be rewritten.
	recentCommits = 200
	// maxLayers is the number of layers from which small ones are merged.
	maxLayers = 8
)

func (c cache) historyFile() state.File[history] {
	file := filepath.Join(c.dir, "history.json")
	return state.File[history]{Path: file, Version: format, TempPath: file + ".new", MaxMiB: 1024}
}

// loadHistory returns the cached history, or an empty one if any part is missing or damaged.
func (c cache) loadHistory() (history, error) {
	h, err := c.historyFile().Load()
	lost := func(l layer) bool {
		return !hasPack(filepath.Join(c.packs(), l.Pack)) || l.Blanks && !fsutil.Exists(c.blanks())
	}
	if err != nil || slices.ContainsFunc(h.Layers, lost) {
		// Git would keep a damaged pack that has the name of the one that it writes.
		return history{Version: format}, errors.Join(fsutil.RemoveAll(c.packs()), os.Mkdir(c.packs(), 0o700))
	}
	return h, nil
}

func hasPack(name string) bool {
	return stampOf(name+".pack").Size > 0 && stampOf(name+".idx").Size > 0
}

// saveHistory saves h, and then removes the packs that it does not name.
func (c cache) saveHistory(h history) error {
	if err := c.historyFile().Create(h); err != nil {
		return err
	}
	files, _ := os.ReadDir(c.packs())
	for _, d := range files {
		name := strings.TrimSuffix(d.Name(), filepath.Ext(d.Name()))
		if !slices.ContainsFunc(h.Layers, func(l layer) bool { return l.Pack == name }) {
			_ = os.Remove(filepath.Join(c.packs(), d.Name())) // The next update tries again.
		}
	}
	return nil
}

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

	chunks := slices.Collect(slices.Chunk(commits, max(1000, len(commits)/(2*runtime.NumCPU())+1)))
	found, errs := make([][]git.Version, len(chunks)), make([]error, len(chunks))
	parallel.Each(len(chunks), func(i int) { found[i], errs[i] = u.git.Versions(ctx, chunks[i]) })
	if err := errors.Join(errs...); err != nil {
		return l, err
	}
	if l.verdicts, err = u.judge(ctx, slices.Concat(found...)); err != nil {
		return l, err
	}
	l.Blanks = len(l.Secret)+len(l.outside) > 0
	return l, u.cache.addBlanks(slices.Concat(l.Secret, l.outside))
}

// packed returns the versions of files that the layer's pack holds.
func (l layer) packed() set {
	ids := set{}
	for _, versions := range l.Shown {
		ids.add(versions...)
	}
	for _, id := range l.Omitted {
		delete(ids, id)
	}
	return ids
}

// packLayers packs each layer that has no pack, or whose pack holds content that has become secret.
// It returns the versions that the packs hold, and whether it made any pack.
func (u *update) packLayers(ctx context.Context, layers []layer, secret set) (all set, changed bool, err error) {
	all = set{}
	for i := range layers {
		l := &layers[i]
		held, stale := l.packed(), l.Pack == ""
		for id := range held {
			if secret[id] || l.Pack == "" && !u.has(id) {
				delete(held, id)
				l.Omitted, stale = append(l.Omitted, id), true
			}
		}
		maps.Copy(all, held)
		if !stale {
			continue
		}
		ids, err := u.git.Lines(ctx, excluding(l.Heads, headsOf(layers[:i])), "rev-list", "--stdin", "--objects", "--no-object-names", "--filter=blob:none")
		if err != nil {
			return nil, false, err
		}
		if l.Pack, err = u.git.Pack(ctx, u.src.Repo, u.cache.packs(), slices.AppendSeq(ids, maps.Keys(held))); err != nil {
			return nil, false, err
		}
		changed = true
	}
	return all, changed, nil
}
