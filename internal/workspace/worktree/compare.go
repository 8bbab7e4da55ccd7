package worktree

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// compareFiles reads every file itself. `git status` would trust the worker's
// .gitignore and file times, and what a killed launch had masked.
func (t *Tree) compareFiles(ctx context.Context, commit string, s *Status) (err error) {
	if t.root, err = os.OpenRoot(t.Top); err != nil {
		return err
	}
	defer t.root.Close()
	if t.tip, err = t.checkout.listing(ctx, commit); err != nil {
		return err
	}
	want := listing{}
	if err := t.expand(ctx, superproject{t.checkout, ".", t.tip, []string{t.repo.GitDir, t.repo.CommonDir}}, want); err != nil {
		return err
	}
	present, special, err := walk(ctx, t.Top)
	if err != nil {
		return err
	}
	var untracked, different []string
	for _, name := range present {
		if !want.has(name) {
			untracked = append(untracked, name)
		} else if e, err := measure(t.root, name, commit); err != nil || e != want[name] {
			different = append(different, name)
		}
	}
	// Git would wait for ever on a pipe called .gitattributes.
	if len(special) == 0 {
		different = t.unconverted(ctx, different, want)
	}
	// A worktree that is half made or half removed lacks files that nobody deleted.
	if seen := setOf(present); t.record.Ready {
		different = append(different, t.tip.names(func(name string, e entry) bool { return e.mode != modeSubmodule && !seen[name] })...)
	}
	s.Uncommitted = append(s.Uncommitted, different...)
	err = t.sortUntracked(ctx, untracked, s)
	s.Untracked = append(s.Untracked, special...)
	return err
}

// walk lists files and links, and apart from them repositories, pipes and the like.
func walk(ctx context.Context, top string) (files, special []string, err error) {
	err = filepath.WalkDir(top, func(p string, d fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(p, top+"/"); {
		case err != nil:
			return err
		case name == ".git" && !d.IsDir():
		case strings.EqualFold(d.Name(), ".git") && p != top && litter(name) == "":
			special = append(special, name)
			if d.IsDir() {
				return fs.SkipDir
			}
		case d.Type().IsRegular(), d.Type() == fs.ModeSymlink:
			files = append(files, name)
		case !d.IsDir():
			special = append(special, name)
		}
		return ctx.Err()
	})
	return files, special, err
}

// unconverted drops the files that differ only as Git checked them out, as with
// CRLF. What cannot be compared stays.
func (t *Tree) unconverted(ctx context.Context, names []string, want listing) (different []string) {
	var files []string
	for _, name := range names {
		if info, err := t.root.Lstat(name); err == nil && info.Mode().IsRegular() && (info.Mode()&0o100 != 0) == (want[name].mode == modeProgram) && want[name].regular() {
			files = append(files, name)
		} else {
			different = append(different, name)
		}
	}
	for some := range slices.Chunk(files, 100) {
		out, _ := t.checkout.in(t.Top).output(ctx, nil, append([]string{"hash-object", "--"}, some...)...)
		ids := strings.Fields(out)
		for i, name := range some {
			if len(ids) != len(some) || ids[i] != want[name].id {
				different = append(different, name)
			}
		}
	}
	return different
}

// sortUntracked applies the ignore rules of the base, which no worker wrote.
func (t *Tree) sortUntracked(ctx context.Context, names []string, s *Status) (err error) {
	if len(names) == 0 {
		return nil
	}
	t.git = t.checkout
	if s.Base != "" {
		if t.base, err = t.checkout.listing(ctx, s.Base); err != nil {
			return err
		}
	}
	r, err := t.baseRules(ctx)
	if err != nil {
		return err
	}
	ignored, err := r.ignored(ctx, t.checkout, names)
	for _, name := range names {
		if ignored[name] {
			s.ignored = append(s.ignored, name)
		} else {
			s.Untracked = append(s.Untracked, name)
		}
	}
	return err
}

// expand adds to all the files of super and of the submodules that are on this machine.
func (t *Tree) expand(ctx context.Context, super superproject, all listing) error {
	for name, e := range super.files {
		all[path.Join(super.dir, name)] = e
	}
	return t.eachSubmodule(ctx, super, func(string) bool { return true }, func(dir, commit string, sources []string) error {
		for _, source := range sources {
			g := t.checkout.with("GIT_OBJECT_DIRECTORY=" + filepath.Join(source, "objects"))
			if files, err := g.listing(ctx, commit); err == nil {
				return t.expand(ctx, superproject{g, dir, files, sources}, all)
			}
		}
		return nil
	})
}
