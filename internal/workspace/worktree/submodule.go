package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
)

// A superproject is a commit that may have submodules: the worktree's own, or that of a submodule.
type superproject struct {
	// git reads the commit's objects.
	git git.Runner
	// dir is where the commit is checked out, from the top of the worktree.
	dir, commit string
	files       git.Listing
	// gitDirs are the Git folders that may hold the submodules' repositories.
	gitDirs []string
}

func topProject(repo *git.Repo, g git.Runner, v *version) superproject {
	return superproject{g, ".", v.id, v.files, []string{repo.GitDir, repo.CommonDir}}
}

// each calls visit with p, and with each submodule beneath it that is on this machine.
func (p superproject) each(ctx context.Context, checkoutTop string, visit func(superproject)) error {
	visit(p)
	submodules, err := p.submodules(ctx, checkoutTop, everySubmodule)
	if err != nil {
		return err
	}
	for _, sub := range submodules {
		for _, source := range sub.sources {
			g := p.git.WithObjectsOf(source)
			files, err := g.Files(ctx, sub.commit)
			if err != nil {
				continue // Another source may have the commit.
			}
			if err := (superproject{g, sub.dir, sub.commit, files, sub.sources}).each(ctx, checkoutTop, visit); err != nil {
				return err
			}
			break
		}
	}
	return nil
}

// A submodule is a commit to check out at dir. sources are the local repositories that may have it.
type submodule struct {
	dir, commit string
	sources     []string
}

func everySubmodule(string) bool { return true }

// submodules returns the chosen submodules of p. checkoutTop is the user's checkout.
func (p superproject) submodules(ctx context.Context, checkoutTop string, chosen func(string) bool) ([]submodule, error) {
	var declared map[string]string
	var found []submodule
	for _, name := range p.files.Submodules() {
		if !chosen(name) {
			continue
		}
		if modules := p.files[".gitmodules"]; declared == nil && modules.Regular() {
			var err error
			if declared, err = p.git.Config(ctx, "--no-includes", "--blob", modules.ID); err != nil {
				return nil, err
			}
		}
		found = append(found, submodule{path.Join(p.dir, name), p.files[name].ID, p.sources(checkoutTop, name, declared)})
	}
	return found, nil
}

// sources returns the local repositories of the submodule at name. declared is p's .gitmodules.
func (p superproject) sources(checkoutTop, name string, declared map[string]string) (sources []string) {
	add := func(gitDir string) {
		if info, err := os.Stat(filepath.Join(gitDir, "objects")); err == nil && info.IsDir() {
			sources = append(sources, gitDir)
		}
	}
	if r, err := git.CheckoutAt(filepath.Join(checkoutTop, p.dir, name)); err == nil {
		add(r.CommonDir)
	}
	for key, value := range declared {
		module, ok := strings.CutSuffix(strings.TrimPrefix(key, "submodule."), ".path")
		if ok && value == name && filepath.IsLocal(module) {
			for _, gitDir := range p.gitDirs {
				add(filepath.Join(gitDir, "modules", module))
			}
		}
	}
	return sources
}

// fillSubmodules replaces the contents of the submodules that stale selects.
func (f *folder) fillSubmodules(ctx context.Context, stale func(name string) bool) error {
	return f.fillAll(ctx, topProject(f.repo, f.plain, f.tip), func(name string) bool { return !f.skipped[name] && stale(name) })
}

func (f *folder) fillAll(ctx context.Context, super superproject, stale func(string) bool) error {
	submodules, err := super.submodules(ctx, f.repo.Top, stale)
	if err != nil {
		return err
	}
	for _, sub := range submodules {
		if err := f.fill(ctx, sub.dir, sub.commit, sub.sources); err != nil {
			return err
		}
	}
	return nil
}

// fill checks commit out at dir. It uses only the objects of a source, so the source's own
// configuration is never read.
func (f *folder) fill(ctx context.Context, dir, commit string, sources []string) error {
	if f.blockedAt(dir) != "" || !validPath(dir) {
		return diverged(f.top, "has no folder for the submodule "+dir)
	}
	if err := f.remove(dir); err != nil {
		return err
	}
	if err := f.root.MkdirAll(dir, 0o777); err != nil || len(sources) == 0 {
		return err
	}
	for _, source := range sources {
		g, err := f.withIndex(f.plain.WithObjectsOf(source).In(filepath.Join(f.top, dir)))
		if err != nil {
			return err
		}
		if found, err := g.Resolve(ctx, commit); err != nil {
			return err
		} else if found == "" {
			continue
		}
		if err := g.Run(ctx, "read-tree", "--reset", "-u", commit); err != nil {
			return err
		}
		files, err := g.Files(ctx, commit)
		if err != nil {
			return err
		}
		f.pristine.add(f.top, dir, files)
		return f.fillAll(ctx, superproject{g, dir, commit, files, sources}, everySubmodule)
	}
	return finding.Finding{
		Code:    finding.SubmoduleMissing,
		Problem: fmt.Sprintf("the submodule %s needs commit %.12s, which is not on this machine", dir, commit),
		Next:    "fetch it with: git -C " + ui.Word(f.repo.Top) + " submodule update --init --recursive",
	}
}
