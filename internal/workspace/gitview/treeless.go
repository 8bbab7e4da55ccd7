package gitview

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/git"
)

// A clone made with --filter=tree:0 has every commit, but the trees of only a few. Its view has the
// same commits, and the files of those few.

// findTreeless notes the commits whose files cannot be listed. It returns a digest of them, or "".
func (u *update) findTreeless(ctx context.Context, r refs) (string, error) {
	if !u.git.Treeless() || len(r.tips()) == 0 {
		return "", nil
	}
	all, err := u.git.Lines(ctx, r.tips(), "rev-list", "--stdin")
	if err != nil {
		return "", err
	}
	needed := slices.DeleteFunc(append([]string{r.head.commit}, r.unnamed...), func(id string) bool { return id == "" })
	whole, err := u.git.Objects().WithTrees(ctx, append(needed, all...))
	u.treeless = set(git.SetOf(all))
	for _, id := range whole {
		delete(u.treeless, id)
	}
	return digest(distinct(slices.DeleteFunc(all, func(id string) bool { return !u.treeless[id] }))), err
}

// listable returns the commits whose files can be listed, and a Runner that lists what each has changed.
// Each of lines is a commit followed by its parents, oldest first. If a parent's files cannot be
// listed, the Runner compares the commit with the previous one that can.
func (u *update) listable(history []string) (commits []string, g git.Runner, err error) {
	var grafts []string
	previous := ""
	for _, line := range history {
		ids := strings.Fields(line)
		if u.treeless[ids[0]] {
			continue
		}
		if slices.ContainsFunc(ids[1:], func(parent string) bool { return u.treeless[parent] }) {
			grafts = append(grafts, strings.TrimSpace(ids[0]+" "+previous))
		}
		commits, previous = append(commits, ids[0]), ids[0]
	}
	if len(grafts) == 0 {
		return commits, u.git, nil
	}
	file := filepath.Join(u.dir, "grafts")
	return commits, u.git.With("GIT_GRAFT_FILE=" + file), os.WriteFile(file, []byte(lines(grafts)), 0o600)
}
