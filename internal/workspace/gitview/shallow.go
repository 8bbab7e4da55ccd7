package gitview

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// sizeLimits say which histories are too large to be shown whole. Such a history starts at the time
// of its keptCommits-th newest commit. Tests lower the limits.
var sizeLimits = struct {
	commits, keptCommits int
	packBytes            int64
}{commits: 100_000, keptCommits: 1000, packBytes: 2 << 30}

// startOfLargeHistory returns the time from which a very large history is shown, and 0 for any other.
func (u *update) startOfLargeHistory(ctx context.Context, tips []string) (int64, error) {
	var size int64
	packs, _ := os.ReadDir(filepath.Join(u.src.Repo.CommonDir, "objects/pack"))
	for _, d := range packs {
		if info, err := d.Info(); err == nil {
			size += info.Size()
		}
	}
	limit := sizeLimits.commits
	if size > sizeLimits.packBytes {
		limit = sizeLimits.keptCommits
	}
	lines, err := u.git.Lines(ctx, tips, "rev-list", "--stdin", "--timestamp", "--max-count="+strconv.Itoa(limit+1))
	if err != nil || len(lines) <= limit {
		return 0, err
	}
	seconds, _, _ := strings.Cut(lines[sizeLimits.keptCommits-1], " ")
	return strconv.ParseInt(seconds, 10, 64)
}

// cutHistory drops the refs that are older than since. It returns the oldest commits that are left,
// whose parents the view must do without. HEAD and the unnamed commits are always left.
func (u *update) cutHistory(ctx context.Context, r *refs, since int64) ([]string, error) {
	lines, err := u.git.Lines(ctx, r.tips(), "rev-list", "--stdin", "--parents", "--max-age="+strconv.FormatInt(since, 10))
	if err != nil {
		return nil, err
	}
	kept, oldest := set{}, set{}
	for _, line := range lines {
		kept.add(strings.Fields(line)[0])
	}
	for _, line := range lines {
		if ids := strings.Fields(line); slices.ContainsFunc(ids[1:], func(parent string) bool { return !kept[parent] }) {
			oldest.add(ids[0])
		}
	}
	for _, id := range append([]string{r.head.commit}, r.unnamed...) {
		if id != "" && !kept[id] {
			kept.add(id)
			oldest.add(id)
		}
	}
	r.keepOnly(kept)
	return slices.Collect(maps.Keys(oldest)), nil
}
