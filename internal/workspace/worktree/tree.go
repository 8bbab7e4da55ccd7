package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/task"
)

// A Tree is one task's worktree, locked until Close. Relative paths in its
// fields and methods start at Dir. It is for one goroutine at a time.
type Tree struct {
	// Top is the worktree, and Dir the workspace's place in it.
	Top, Dir string
	GitDir   string
	// Branch is the short name, agentflow/TASK. A view has none.
	Branch string
	// Base is the commit that the task's work started from.
	Base string
	// TreeID is the tree of the commit that Commit returned.
	TreeID string
	// From is the branch of a dependency, if the task started from that and not from HEAD.
	From string
	// Beside lists the commits of a view's works that Base does not hold.
	Beside []string
	// Submodules are those inside Dir. They hold files and no .git; one that
	// the checkout never initialised is empty.
	Submodules []string
	// Reused says that the worktree or the branch is an earlier attempt's.
	Reused bool
	// CheckoutDirty says that the workspace has changes or new files that are
	// not committed, and so are not in the worktree. The manifest and the lock
	// file do not count, since a worker gets the checkout's.
	CheckoutDirty bool

	repo *Repo
	// checkout acts on the user's checkout, and git on the worktree.
	checkout, git git
	// prefix is Dir, from Top.
	prefix string
	lock   *flock.Flock
	root   *os.Root
	record record

	// head is the checkout's commit.
	head         string
	dependencies []work
	// history holds the trees and the lines of the messages of head's commits, once needed.
	history pathSet
	// origin is the base or, for a task that amends the branch, what it found there.
	origin listing
	// fork is the base without the work of unmerged dependencies.
	fork        listing
	base, tip   listing
	baseFolders pathSet
	// tipFolders is filled when it is first needed.
	tipFolders pathSet
	masked     pathSet
	// lentFiles holds each lent file as it was placed.
	lentFiles listing
	// disposable says that this Open made the worktree and no work is in it.
	disposable bool
	// formerTip is where a branch stood before it was taken over.
	formerTip string
}

// Open locks the task and returns its worktree under stateDir: the one from an
// earlier attempt, with whatever that left uncommitted, or else a new one at
// the checkout's HEAD or at the unmerged work of the tasks in dependsOn.
func (r *Repo) Open(ctx context.Context, stateDir, workspace, t string, dependsOn ...string) (*Tree, error) {
	return r.OpenFor(ctx, stateDir, workspace, Order{Task: t, Line: task.Subject{Line: t}, DependsOn: dependsOn})
}

// OpenFor is Open for a task that may amend another's branch, or need work that
// was done elsewhere.
func (r *Repo) OpenFor(ctx context.Context, stateDir, workspace string, o Order) (*Tree, error) {
	t, err := r.place(stateDir, workspace, o.Line.Line)
	if err != nil {
		return nil, err
	}
	if err := t.lockTask(); err != nil {
		return nil, err
	}
	if err := t.open(ctx, o); err != nil {
		if t.disposable {
			err = errors.Join(err, t.dispose(context.WithoutCancel(ctx)))
		}
		return nil, errors.Join(err, t.release())
	}
	return t, nil
}

// place works out where the task's worktree belongs.
func (r *Repo) place(stateDir, workspace, task string) (*Tree, error) {
	if !validTask(task) {
		return nil, finding.Finding{
			Code:    finding.TaskIDUnusable,
			Problem: fmt.Sprintf("the task id %q cannot name a branch and a folder", task),
			Next:    "give the task a plainer id with `bd rename`, or launch with --in-place",
		}
	}
	prefix, err := r.prefix(workspace)
	if err != nil {
		return nil, err
	}
	project, err := r.project(stateDir)
	if err != nil {
		return nil, err
	}
	t := r.tree(project, prefix, task)
	if t.Top == r.Top {
		return nil, finding.Finding{
			Code:    finding.WorktreeIsWorkspace,
			Problem: fmt.Sprintf("this folder is the worktree that agentflow keeps for %s", task),
			Next:    "run this from your own checkout",
		}
	}
	return t, nil
}

// project returns the folder of the repository's worktrees. Branches belong to
// the repository, so all of its checkouts share it.
func (r *Repo) project(stateDir string) (string, error) {
	key := sha256.Sum256([]byte(r.CommonDir))
	project := filepath.Join(stateDir, "worktrees", fmt.Sprintf("%x", key[:8]))
	if err := os.MkdirAll(project, 0o700); err != nil {
		return "", err
	}
	return fsutil.Real(project)
}

func (r *Repo) tree(project, prefix, task string) *Tree {
	top := filepath.Join(project, task)
	return &Tree{Top: top, Dir: filepath.Join(top, prefix), Branch: branchPrefix + task, repo: r, prefix: prefix, masked: pathSet{}, lentFiles: listing{}}
}

func (t *Tree) project() string { return filepath.Dir(t.Top) }
func (t *Tree) task() string    { return filepath.Base(t.Top) }

// prefix returns the workspace's path from the top of the checkout.
func (r *Repo) prefix(workspace string) (string, error) {
	workspace, err := fsutil.Real(workspace)
	if err != nil {
		return "", err
	}
	if !fsutil.Within(r.Top, workspace) {
		return "", fmt.Errorf("%s is not inside the checkout %s", workspace, r.Top)
	}
	return filepath.Rel(r.Top, workspace)
}

// git returns a git for the user's checkout.
func (r *Repo) git(ctx context.Context) (git, error) {
	g, err := findGit(r.Top)
	if err != nil {
		return git{}, err
	}
	return g.on(ctx, r.GitDir, r.Top)
}

// validTask applies git-check-ref-format's rules for one part of a ref, and
// leaves room in a file name for the suffixes of the files beside the worktree.
func validTask(id string) bool {
	return id != "" && id != "@" && len(id) <= 200 && utf8.ValidString(id) &&
		!strings.ContainsAny(id, ` /\~^:?*[`) && !strings.ContainsFunc(id, unicode.IsControl) &&
		!strings.Contains(id, "..") && !strings.Contains(id, "@{") &&
		!strings.HasPrefix(id, ".") && !strings.HasSuffix(id, ".") && !strings.HasSuffix(id, ".lock")
}

// ordinary reports whether name is a clean path inside a worktree, and not its
// link to the repository.
func ordinary(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return name != "." && filepath.IsLocal(name) && path.Clean(name) == name && !strings.EqualFold(first, ".git")
}

func (t *Tree) ref() string { return "refs/heads/" + t.Branch }

// fromTop turns a path from Dir into one from Top, and fromDir turns it back.
func (t *Tree) fromTop(rel string) string { return path.Join(t.prefix, rel) }

func (t *Tree) fromDir(name string) string {
	rel, _ := filepath.Rel(t.prefix, name) // Both are clean and relative.
	return rel
}

// Tracked reports whether rel is a file in the base commit, or a folder with some.
func (t *Tree) Tracked(rel string) bool {
	name := t.fromTop(rel)
	return t.base.has(name) || t.baseFolders[name]
}

// Committed is Tracked for the branch's tip.
func (t *Tree) Committed(rel string) bool {
	name := t.fromTop(rel)
	if t.tip.has(name) {
		return true
	}
	if t.tipFolders == nil {
		t.tipFolders = t.tip.folders()
	}
	return t.tipFolders[name]
}

// Changed reports whether the branch has added, changed or removed the file rel
// since the base commit, or an unmerged dependency did before. Lend does not
// ask: a caller that wants that version to stay asks first.
func (t *Tree) Changed(rel string) bool {
	name := t.fromTop(rel)
	return t.base[name] != t.tip[name] || t.fork[name] != t.base[name]
}

// Mask makes git in the worktree assume, until Close, that the tracked files at
// or beneath rels, and those outside Dir, are unchanged, so that it works where
// it cannot read them. Commit leaves them as the branch has them.
func (t *Tree) Mask(ctx context.Context, rels []string) error {
	for _, rel := range rels {
		t.masked[t.fromTop(rel)] = true
	}
	names := t.tip.names(func(name string, _ entry) bool { return t.masked.covers(name) || !fsutil.Within(t.prefix, name) })
	return t.git.feed(ctx, names, "update-index", "--assume-unchanged")
}

func (t *Tree) unmask(ctx context.Context) error {
	lines, err := t.git.list(ctx, nil, "ls-files", "-v", "-z")
	if err != nil {
		return err
	}
	var names []string
	for _, line := range lines {
		if name, ok := strings.CutPrefix(line, "h "); ok {
			names = append(names, name)
		}
	}
	return t.git.feed(ctx, names, "update-index", "--no-assume-unchanged")
}

// Close ends the loans and masks and releases the lock, even if ctx has ended.
// It removes a worktree and branch that this Open made, unless Commit stored
// something or failed. A second Close does nothing.
func (t *Tree) Close(ctx context.Context) error {
	if t.lock == nil {
		return nil
	}
	return errors.Join(t.close(context.WithoutCancel(ctx)), t.release())
}

func (t *Tree) close(ctx context.Context) error {
	if t.isView() {
		return t.erase(t.inTurn(ctx, t.unregister))
	}
	tip, err := t.checkout.commitAt(ctx, t.ref())
	if err != nil {
		return err
	}
	// A person may have committed to the branch meanwhile.
	if t.disposable && (tip == t.Base || tip == "") {
		return t.dispose(ctx)
	}
	if err := t.putBack(ctx); err != nil {
		return err
	}
	t.record.Busy = false
	return t.save()
}

func (t *Tree) release() error {
	if t.root != nil {
		_ = t.root.Close()
	}
	return errors.Join(fsutil.RemoveAll(t.beside(".tmp")), t.unlockTask())
}

// withIndex returns g with a new temporary index, which is empty.
func (t *Tree) withIndex(g git) (git, error) {
	if err := os.MkdirAll(t.beside(".tmp"), 0o700); err != nil {
		return git{}, err
	}
	dir, err := os.MkdirTemp(t.beside(".tmp"), "")
	return g.with("GIT_INDEX_FILE=" + filepath.Join(dir, "index")), err
}

// dropPipes removes named pipes called .gitattributes from the folders of the
// tracked files and of extra. Git would wait on one for ever.
func (t *Tree) dropPipes(extra []string) {
	folders := t.tip.folders()
	for _, name := range slices.Concat(extra, []string{".gitattributes"}) {
		folders.addParents(name)
	}
	for dir := range folders {
		name := path.Join(dir, ".gitattributes")
		if info, err := t.root.Lstat(name); err == nil && info.Mode().Type() == os.ModeNamedPipe {
			_ = t.root.Remove(name)
		}
	}
}

// Keep makes Close leave the worktree in place, for work that cannot be committed.
func (t *Tree) Keep() { t.disposable = false }
