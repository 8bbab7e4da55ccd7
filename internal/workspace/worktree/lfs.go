package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/git/lfs"
)

// Git converts LFS files through the filter of package lfs. This file deals with what that leaves:
// files that are still pointers, and pointers that a worker wrote.

// A pointerFile is a file in LFS that holds its committed pointer in place of its content.
type pointerFile struct {
	name    string
	pointer lfs.Pointer
	// project is the commit, or the submodule, that has the file.
	project superproject
}

// pointerFiles returns the worktree's files that lack their content.
func (f *folder) pointerFiles(ctx context.Context) (found []pointerFile, err error) {
	if f.plain.LFS() == nil {
		return nil, nil
	}
	var projects []superproject
	if err := topProject(f.repo, f.plain, f.tip).each(ctx, f.repo.Top, func(p superproject) { projects = append(projects, p) }); err != nil {
		return nil, err
	}
	for _, p := range projects {
		if len(p.files.Names(func(name string, _ git.Entry) bool { return path.Base(name) == ".gitattributes" })) == 0 {
			continue
		}
		pointers := map[string]lfs.Pointer{}
		names := p.files.Names(func(name string, e git.Entry) bool {
			pointer, isPointer := lfs.PointerIn(f.root, path.Join(p.dir, name))
			if !isPointer {
				return false
			}
			pointers[name] = pointer
			got, err := git.Measure(f.root, path.Join(p.dir, name), e.ID)
			return err == nil && got == e
		})
		if len(names) == 0 {
			continue
		}
		g, err := f.withIndex(p.git)
		if err == nil {
			err = g.Run(ctx, "read-tree", p.commit)
		}
		if err != nil {
			return nil, err
		}
		filters, err := g.Filters().Of(ctx, names, "--cached")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if filters[name] == git.LFSFilter {
				found = append(found, pointerFile{path.Join(p.dir, name), pointers[name], p})
			}
		}
	}
	return found, nil
}

// FillLFS gives each LFS file that is still a pointer its content, if that has arrived since the
// checkout. It returns the files whose content the user's own checkout lacks too. It fails if any
// other file lacks its content, since a worker or a check would then see less than the user does.
func (t *Tree) FillLFS(ctx context.Context) (neverFetched []string, err error) {
	f := t.folder
	files, err := f.pointerFiles(ctx)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	checkout, err := os.OpenRoot(f.repo.Top)
	if err != nil {
		return nil, err
	}
	defer checkout.Close()
	var filled []string
	var missing []pointerFile
	for _, file := range files {
		content, stored := file.project.git.LFS().Open(file.pointer)
		if stored {
			if err := errors.Join(f.replace(file.name, content), content.Close()); err != nil {
				return nil, err
			}
			filled = append(filled, file.name)
		} else if own, _ := lfs.PointerIn(checkout, file.name); own == file.pointer {
			neverFetched = append(neverFetched, f.fromDir(file.name))
		} else {
			missing = append(missing, file)
		}
	}
	if len(filled) > 0 {
		err = f.renewIndex(ctx, filled)
	}
	return neverFetched, errors.Join(err, f.missingContent(missing))
}

// replace gives the regular file name other content, in one step.
func (f *folder) replace(name string, content io.Reader) error {
	info, err := f.root.Lstat(name)
	if err != nil || f.blockedAt(name) != "" {
		return err
	}
	dir, err := f.tempDir()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, "content"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	to := filepath.Join(f.top, name)
	return fsutil.UnlockEntry(f.top, to, 0o700, func() error { return os.Rename(file.Name(), to) })
}

// missingContent returns a finding for each repository that lacks the content of some of the files.
func (f *folder) missingContent(files []pointerFile) error {
	var found finding.List
	for len(files) > 0 {
		p := files[0].project
		var rels []string
		for ; len(files) > 0 && files[0].project.dir == p.dir; files = files[1:] {
			rels = append(rels, f.fromDir(files[0].name))
		}
		lfsIn := "git -C " + ui.Word(filepath.Join(f.repo.Top, p.dir)) + " lfs "
		found = append(found, finding.Finding{
			Code: finding.LFSObjectMissing, Problem: "Git LFS has no content, or damaged content, on this machine for " + ui.Summarize(rels),
			Next: fmt.Sprintf("run: %sfetch REMOTE %s; if that downloads nothing, first move the damaged objects aside with: %sfsck --objects %[2]s",
				lfsIn, p.commit, lfsIn),
		})
	}
	return found.Err()
}

// checkPointers refuses a pointer that the worker wrote to content in the store. The next checkout
// would fill it in, and so could show a hidden file under another name.
func (c committer) checkPointers(written []string) error {
	f := c.folder
	if f.plain.LFS() == nil {
		return nil
	}
	var found finding.List
	for _, name := range written {
		pointer, isPointer := lfs.PointerIn(f.root, name)
		if !isPointer || !f.plain.LFS().Has(pointer) {
			continue
		}
		// `git checkout` in the sandbox puts back a file's earlier pointer.
		if got, err := git.Measure(f.root, name, c.baseID); err == nil && slices.Contains([]string{c.base[name].ID, f.tip.files[name].ID}, got.ID) {
			continue
		}
		found = append(found, finding.Finding{
			Code: finding.GitPathRefused, Path: f.fromDir(name),
			Problem: "this is a Git LFS pointer to the content of another file, so nothing was committed",
			Next:    "put the real content there, or remove the file, in " + filepath.Join(f.top, f.prefix) + ", and launch again",
		})
	}
	return found.Err()
}
