package worktree

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/git"
	"agentflow/internal/workspace"
)

// A comparison says how the files of a worktree differ from a commit. Paths start at the top.
type comparison struct {
	// tracked lists the commit's files.
	tracked git.Listing
	// changed are the tracked files that were edited or removed.
	changed []string
	// untracked and ignored are the paths that the commit lacks.
	untracked, ignored []string
}

// A comparer compares a closed worktree with a commit. It reads every file itself, because `git status`
// would trust the worker's .gitignore and file times, and the masks that a killed launch left.
type comparer struct {
	slot *slot
	// checkout runs git in the user's checkout.
	checkout git.Runner
}

func (c comparer) compare(ctx context.Context, commit string) (found comparison, err error) {
	root, err := os.OpenRoot(c.slot.top)
	if err != nil {
		return found, err
	}
	defer root.Close()
	if found.tracked, err = c.checkout.Files(ctx, commit); err != nil {
		return found, err
	}
	want := git.Listing{}
	err = topProject(c.slot.repo, c.checkout, &version{id: commit, files: found.tracked}).each(ctx, c.slot.repo.Top, func(p superproject) {
		for name, e := range p.files {
			want[path.Join(p.dir, name)] = e
		}
	})
	if err != nil {
		return found, err
	}
	present, special, err := walk(ctx, c.slot.top)
	if err != nil {
		return found, err
	}
	var untracked []string
	for _, name := range present {
		if !want.Has(name) {
			untracked = append(untracked, name)
		} else if e, err := git.Measure(root, name, commit); err != nil || e != want[name] {
			found.changed = append(found.changed, name)
		}
	}
	// Git would block for ever on a pipe called .gitattributes.
	if len(special) == 0 {
		found.changed = c.withoutConverted(ctx, root, found.changed, want)
	}
	// A worktree that is half made or half removed lacks files that nobody deleted.
	if c.slot.record.Ready {
		seen := git.SetOf(present)
		removed := found.tracked.Names(func(name string, e git.Entry) bool { return e.Mode != git.ModeSubmodule && !seen[name] })
		found.changed = append(found.changed, removed...)
	}
	ignored, err := c.ignored(ctx, untracked)
	for _, name := range untracked {
		if ignored[name] {
			found.ignored = append(found.ignored, name)
		} else {
			found.untracked = append(found.untracked, name)
		}
	}
	found.untracked = append(found.untracked, special...)
	return found, err
}

// ignored returns the names that the base commit's rules ignore. No worker wrote those rules.
func (c comparer) ignored(ctx context.Context, names []string) (_ git.PathSet, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	var base git.Listing
	if c.slot.record.Base != "" {
		if base, err = c.checkout.Files(ctx, c.slot.record.Base); err != nil {
			return nil, err
		}
	}
	rules, err := c.checkout.IgnoreRules(ctx, base)
	if err != nil {
		return nil, err
	}
	return rules.Ignored(ctx, c.checkout, names)
}

// withoutConverted drops the files that differ only because Git converted them at checkout, as
// with CRLF. A file that cannot be compared stays in the list.
func (c comparer) withoutConverted(ctx context.Context, root *os.Root, names []string, want git.Listing) (different []string) {
	var files []string
	for _, name := range names {
		info, err := root.Lstat(name)
		if err == nil && info.Mode().IsRegular() && want[name].Regular() &&
			(info.Mode()&0o100 != 0) == (want[name].Mode == git.ModeProgram) {
			files = append(files, name)
		} else {
			different = append(different, name)
		}
	}
	for batch := range slices.Chunk(files, 100) {
		out, _ := c.checkout.In(c.slot.top).Output(ctx, nil, append([]string{"hash-object", "--"}, batch...)...)
		ids := strings.Fields(out)
		for i, name := range batch {
			if len(ids) != len(batch) || ids[i] != want[name].ID {
				different = append(different, name)
			}
		}
	}
	return different
}

// walk lists the files and links below top. A folder that is too deep to be walked counts as one
// file. special lists the rest: nested repositories, pipes and the like.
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
		case d.IsDir() && p != top && workspace.TooDeep(top, name):
			files = append(files, name)
			return fs.SkipDir
		case d.Type().IsRegular(), d.Type() == fs.ModeSymlink:
			files = append(files, name)
		case !d.IsDir():
			special = append(special, name)
		}
		return ctx.Err()
	})
	return files, special, err
}
