package worktree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// A version is a commit and its files.
type version struct {
	id    string
	files git.Listing
	// folders is filled when it is first needed.
	folders git.PathSet
}

// has reports whether name is a file of the commit, or a folder with files.
func (v *version) has(name string) bool { return v.files.Has(name) || v.hasFolder(name) }

func (v *version) hasFolder(name string) bool {
	if v.folders == nil {
		v.folders = v.files.Folders()
	}
	return v.folders[name]
}

// readBase lists the commit that a worktree starts from, which must have the workspace's folder.
func readBase(ctx context.Context, g git.Runner, prefix, commit string) (*version, error) {
	files, err := g.Files(ctx, commit)
	if err != nil {
		return nil, g.ExplainCheckout(ctx, commit, err)
	}
	base := &version{id: commit, files: files}
	if prefix != "." && !base.hasFolder(prefix) {
		return nil, finding.Finding{
			Code:    finding.WorkspaceNotCommitted,
			Problem: fmt.Sprintf("the folder %s has no file in commit %.12s, so the task's worktree would lack it", prefix, commit),
			Next:    "commit the folder, or launch with --in-place",
		}
	}
	return base, nil
}

// A folder is the files and the index of a worktree that exists. In its methods a "name" is a path
// from top, and a "rel" is a path from the workspace.
type folder struct {
	repo        *git.Repo
	top, gitDir string
	// prefix is the workspace's path from top.
	prefix string
	// tmp holds temporary indexes, until the slot is released.
	tmp  string
	root *os.Root
	// git has the user's settings. plain has Git's defaults, and converts between files and blobs.
	git, plain git.Runner
	// pristine is zero unless this launch made the worktree.
	pristine pristine
	// tip is the commit that is checked out.
	tip *version
	// skipped holds the tip's files that a sparse checkout leaves out.
	skipped git.PathSet
	rescuer rescuer
}

// openFolder opens the worktree that is in the slot. The caller closes it.
func openFolder(ctx context.Context, s *slot, checkout git.Runner, prefix string) (*folder, error) {
	linked, err := git.CheckoutAt(s.top)
	if err != nil {
		return nil, err
	}
	g, err := checkout.ForCheckout(ctx, linked.GitDir, s.top)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(s.top)
	if err != nil {
		return nil, err
	}
	f := &folder{repo: s.repo, top: s.top, gitDir: linked.GitDir, prefix: prefix, tmp: s.sideFile(".tmp"), root: root, git: g}
	if f.plain, err = f.withDefaults(ctx, s.record.Base); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// createFolder makes a worktree in the empty slot, fills it with tip, and saves the record as ready.
// The worktree is on branch, or detached if branch is "". The caller closes it.
func createFolder(ctx context.Context, s *slot, checkout git.Runner, prefix, branch string, tip *version) (*folder, error) {
	args := []string{"worktree", "add", "--quiet", "--no-checkout", s.top, branch}
	if branch == "" {
		args = append(args[:4], "--detach", s.top, tip.id)
	}
	if err := s.withRepoLock(ctx, func() error { return checkout.Run(ctx, args...) }); err != nil {
		return nil, err
	}
	f, err := openFolder(ctx, s, checkout, prefix)
	if err != nil {
		return nil, err
	}
	f.tip = tip
	err = f.checkOut(ctx, checkout, "")
	if err == nil {
		f.pristine = recordPristine(f.top, tip.files)
		err = f.fillSubmodules(ctx, everySubmodule)
	}
	// Recovery would take a file that a power cut has emptied for work. It discards a detached worktree.
	if err == nil && branch != "" {
		err = f.sync(s, slices.Collect(maps.Keys(f.pristine.stamps)))
	}
	if err == nil {
		s.record.Ready = true
		err = s.save()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) close() { _ = f.root.Close() }

// fromTop turns a path from the workspace into one from top. fromDir does the reverse.
func (f *folder) fromTop(rel string) string { return path.Join(f.prefix, rel) }

func (f *folder) fromDir(name string) string {
	rel, _ := filepath.Rel(f.prefix, name) // Both are clean and relative.
	return rel
}

// blockedAt returns the first parent of name that exists and is not a real
// folder, or "".
func (f *folder) blockedAt(name string) string {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if info, err := f.root.Lstat(name[:i]); err == nil && !info.IsDir() {
			return name[:i]
		}
	}
	return ""
}

// remove deletes name, unless it could be reached only through a link.
func (f *folder) remove(name string) error {
	if f.blockedAt(name) != "" {
		return nil
	}
	p := filepath.Join(f.top, name)
	return fsutil.UnlockEntry(f.top, p, 0o700, func() error { return fsutil.RemoveAll(p) })
}

// matchesTip reports whether name has the mode and the very bytes that the tip stores for it.
func (f *folder) matchesTip(name string) bool {
	got, err := git.Measure(f.root, name, f.tip.id)
	return err == nil && got == f.tip.files[name]
}

func (f *folder) empty(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(f.top, dir))
	return len(entries) == 0
}

// withIndex returns g with a new temporary index, which is empty.
func (f *folder) withIndex(g git.Runner) (git.Runner, error) {
	dir, err := f.tempDir()
	return g.With("GIT_INDEX_FILE=" + filepath.Join(dir, "index")), err
}

// dropPipes removes named pipes called .gitattributes from the folders of the tracked files and of
// extra. Git would block for ever on reading one.
func (f *folder) dropPipes(extra []string) {
	folders := f.tip.files.Folders()
	for _, name := range slices.Concat(extra, []string{".gitattributes"}) {
		folders.AddParents(name)
	}
	for dir := range folders {
		name := path.Join(dir, ".gitattributes")
		if info, err := f.root.Lstat(name); err == nil && info.Mode().Type() == os.ModeNamedPipe {
			_ = f.root.Remove(name)
		}
	}
}

// indexOf returns a Runner whose temporary index holds commit, with no file times.
func (f *folder) indexOf(ctx context.Context, commit string) (git.Runner, error) {
	dir, err := f.tempDir()
	if err != nil {
		return git.Runner{}, err
	}
	index := "GIT_INDEX_FILE=" + filepath.Join(dir, "index")
	return f.git.With(index), f.plain.With(index).Run(ctx, "read-tree", commit)
}

// syncIndex makes the worktree's own index hold commit. It touches no file.
func (f *folder) syncIndex(ctx context.Context, commit string) error {
	g := f.git
	if g.Partial() {
		g = f.plain // The other would fail on the files that the clone lacks.
	}
	if err := g.Run(ctx, "read-tree", "--reset", "-i", commit); err != nil {
		return err
	}
	return f.refresh(ctx)
}

// refresh stores file times in the index, so that git need not read each file again in every sandbox.
func (f *folder) refresh(ctx context.Context) error {
	return f.git.Run(ctx, "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh")
}

// sync writes to disk what the next attempt needs beside the commit: the changed files, the files
// by which Git knows the worktree, and the slot's record.
func (f *folder) sync(s *slot, changed []string) error {
	record := s.recordFile().Path
	registration, _ := filepath.Rel(f.repo.CommonDir, f.gitDir) // Both are absolute.
	var files []string
	for _, name := range []string{"HEAD", "commondir", "gitdir", "index"} {
		files = append(files, path.Join(registration, name))
	}
	return errors.Join(
		fsutil.Sync(f.top, append(changed, ".git")...),
		fsutil.Sync(f.repo.CommonDir, files...),
		fsutil.Sync(filepath.Dir(record), filepath.Base(record)))
}

// validPath reports whether name is a clean path inside a worktree, other than its .git.
func validPath(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return name != "." && filepath.IsLocal(name) && path.Clean(name) == name && !strings.EqualFold(first, ".git")
}

// diverged returns the finding for a worktree that no longer matches its branch.
func diverged(top, problem string) error {
	return finding.Finding{
		Code: finding.WorktreeDiverged, Path: top,
		Problem: "the task's worktree " + problem,
		Next:    "save what you need from it and delete the folder; the next launch makes it again from the branch",
	}
}
