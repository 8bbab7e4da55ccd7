package beads

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/git"
)

// FindStore returns the Beads folder that serves workspace: BEADS_DIR, or else
// the nearest .beads at or above it. A linked worktree without a database of its
// own uses the main checkout's. No worker may be able to write the result.
func FindStore(workspace string) (string, error) {
	if dir := os.Getenv("BEADS_DIR"); dir != "" {
		store, err := fsutil.Real(dir)
		if err != nil || !isStore(store) {
			return "", finding.Finding{
				Code:    finding.BeadsStoreMissing,
				Problem: fmt.Sprintf("BEADS_DIR is %s, which is not a Beads store", dir),
				Next:    "point BEADS_DIR at a .beads folder, or unset it",
			}
		}
		return store, nil
	}
	workspace, err := fsutil.Real(workspace)
	if err != nil {
		return "", err
	}
	repo, err := git.Discover(workspace)
	if err != nil {
		return "", err
	}
	for dir := workspace; dir != "/"; dir = filepath.Dir(dir) {
		for _, store := range candidates(repo, dir) {
			// Anyone can put a .beads in a shared folder such as /tmp.
			if isStore(store) && (dir == workspace || repo != nil && fsutil.Within(repo.Top, dir) || owned(store)) {
				return fsutil.Real(store)
			}
		}
	}
	return "", finding.Finding{
		Code:    finding.BeadsStoreMissing,
		Problem: fmt.Sprintf("there is no Beads store in or above %s", workspace),
		Next:    "create one with: agentflow init --beads",
	}
}

// UseStore makes the workspace's tracker use store in place of the one that FindStore returns. It
// does nothing if store is not a Beads store. Call it before the tracker is first used.
func (t *Tracker) UseStore(workspace, store string) *Tracker {
	if !filepath.IsAbs(store) || !isStore(store) {
		return t
	}
	t.bd.command = sync.OnceValues(func() (hosttool.Command, error) {
		cmd, err := locate(workspace)
		if cmd.Path != "" {
			err = nil // Only the search for a store can have failed.
		}
		cmd.Dir, cmd.Env = store, environment(workspace, store)
		return cmd, err
	})
	return t
}

// candidates returns the stores that could serve dir, the best first.
func candidates(repo *git.Repo, dir string) []string {
	own := filepath.Join(dir, ".beads")
	if repo == nil || repo.GitDir == repo.CommonDir || !fsutil.Within(repo.Top, dir) || hasDatabase(own) {
		return []string{own}
	}
	main := repo.CommonDir
	if filepath.Base(main) == ".git" {
		main = filepath.Dir(main)
	}
	return []string{filepath.Join(main, dir[len(repo.Top):], ".beads"), own}
}

// isStore reports whether dir is a Beads store. It is false for ~/.beads, which holds only the user's
// settings.
func isStore(dir string) bool { return hasDatabase(dir) || holds(dir, "metadata.json") }

// hasDatabase reports whether dir has a database, or a redirect to one. It is false for a .beads with
// only the files that Git tracks.
func hasDatabase(dir string) bool { return holds(dir, "embeddeddolt", "dolt", "redirect") }

func holds(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

func owned(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
