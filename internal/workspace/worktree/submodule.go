package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// A superproject is a commit whose submodules are to be filled.
type superproject struct {
	git git
	// dir is its place, from the top of the worktree.
	dir   string
	files listing
	// gitDirs may each have a folder of submodule repositories.
	gitDirs []string
}

// fillSubmodules replaces the contents of the submodules that stale selects.
func (t *Tree) fillSubmodules(ctx context.Context, stale func(name string) bool) error {
	return t.fillAll(ctx, superproject{t.git, ".", t.tip, []string{t.repo.GitDir, t.repo.CommonDir}}, stale)
}

func (t *Tree) fillAll(ctx context.Context, super superproject, stale func(string) bool) error {
	return t.eachSubmodule(ctx, super, stale, func(dir, commit string, sources []string) error { return t.fill(ctx, dir, commit, sources) })
}

func (t *Tree) eachSubmodule(ctx context.Context, super superproject, chosen func(string) bool, do func(dir, commit string, sources []string) error) error {
	var declared map[string]string
	for _, name := range super.files.submodules() {
		if !chosen(name) {
			continue
		}
		if modules := super.files[".gitmodules"]; declared == nil && modules.regular() {
			var err error
			if declared, err = super.git.config(ctx, "--no-includes", "--blob", modules.id); err != nil {
				return err
			}
		}
		dir := path.Join(super.dir, name)
		if err := do(dir, super.files[name].id, t.sources(dir, name, declared, super.gitDirs)); err != nil {
			return err
		}
	}
	return nil
}

// sources returns the local repositories of the submodule at dir, which its
// superproject declares at the path name.
func (t *Tree) sources(dir, name string, declared map[string]string, gitDirs []string) (sources []string) {
	add := func(gitDir string) {
		if isDir(filepath.Join(gitDir, "objects")) {
			sources = append(sources, gitDir)
		}
	}
	if r, err := verified(filepath.Join(t.repo.Top, dir)); err == nil {
		add(r.CommonDir)
	}
	for key, value := range declared {
		module, ok := strings.CutSuffix(strings.TrimPrefix(key, "submodule."), ".path")
		if ok && value == name && filepath.IsLocal(module) {
			for _, gitDir := range gitDirs {
				add(filepath.Join(gitDir, "modules", module))
			}
		}
	}
	return sources
}

// fill checks commit out at dir. It borrows only a source's objects, so the
// source's own configuration is never read.
func (t *Tree) fill(ctx context.Context, dir, commit string, sources []string) error {
	if t.obstacle(dir) != "" || !ordinary(dir) {
		return t.diverged("has no folder for the submodule " + dir)
	}
	if err := t.remove(dir); err != nil {
		return err
	}
	if err := t.root.MkdirAll(dir, 0o777); err != nil || len(sources) == 0 {
		return err
	}
	for _, source := range sources {
		g, err := t.withIndex(t.git.with("GIT_OBJECT_DIRECTORY=" + filepath.Join(source, "objects")).in(filepath.Join(t.Top, dir)))
		if err != nil {
			return err
		}
		if found, err := g.commitAt(ctx, commit); err != nil {
			return err
		} else if found == "" {
			continue
		}
		if err := g.run(ctx, "read-tree", "--reset", "-u", commit); err != nil {
			return err
		}
		files, err := g.listing(ctx, commit)
		if err != nil {
			return err
		}
		return t.fillAll(ctx, superproject{g, dir, files, sources}, func(string) bool { return true })
	}
	return finding.Finding{
		Code:    finding.SubmoduleMissing,
		Problem: fmt.Sprintf("the submodule %s needs commit %.12s, which is not on this machine", dir, commit),
		Next:    "fetch it with: git -C " + ui.Word(t.repo.Top) + " submodule update --init --recursive",
	}
}

func (t *Tree) empty(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(t.Top, dir))
	return len(entries) == 0
}

// overlaps reports whether one of the two paths is at or inside the other.
func overlaps(a, b string) bool { return fsutil.Within(a, b) || fsutil.Within(b, a) }
