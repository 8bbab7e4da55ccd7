package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
)

// Lend clears rel, makes its parents and calls place, with Dir as dst, to put
// something there until Close. A link or file where a parent should be is
// replaced for as long.
func (t *Tree) Lend(ctx context.Context, rel string, place func(dst *os.Root, rel string) error) error {
	return t.lend(ctx, t.prefix, rel, place)
}

// LendBeside is Lend for a path from Top, with Top as dst.
func (t *Tree) LendBeside(ctx context.Context, name string, place func(dst *os.Root, name string) error) error {
	return t.lend(ctx, ".", name, place)
}

// Holds reports whether the branch has the file or folder name, a path from
// Top, and no link in the worktree stands in the way to it.
func (t *Tree) Holds(name string) bool { return t.Committed(t.fromDir(name)) && t.obstacle(name) == "" }

func (t *Tree) lend(ctx context.Context, dir, rel string, place func(dst *os.Root, rel string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	rel = path.Clean(rel)
	if !ordinary(rel) {
		return fmt.Errorf("cannot lend %q, which is not a path inside the worktree", rel)
	}
	name := path.Join(dir, rel)
	cleared := name
	if parent := t.obstacle(name); parent != "" {
		cleared = parent
	}
	t.record.Lent = append(t.record.Lent, quoted(cleared))
	if err := t.save(); err != nil {
		return err
	}
	if err := t.remove(cleared); err != nil {
		return err
	}
	if err := t.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	dst, err := t.root.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer dst.Close()
	delete(t.lentFiles, name)
	if err := place(dst, rel); err != nil {
		return err
	}
	if info, err := t.root.Lstat(name); err == nil && info.Mode().IsRegular() && cleared == name {
		t.lentFiles[name], err = measure(t.root, name, t.Base)
		return err
	}
	return nil
}

// obstacle returns the first parent of name that exists and is not a real
// folder, or "".
func (t *Tree) obstacle(name string) string {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if info, err := t.root.Lstat(name[:i]); err == nil && !info.IsDir() {
			return name[:i]
		}
	}
	return ""
}

// remove deletes name, unless it could be reached only through a link.
func (t *Tree) remove(name string) error {
	if t.obstacle(name) != "" {
		return nil
	}
	p := filepath.Join(t.Top, name)
	return fsutil.UnlockEntry(t.Top, p, 0o700, func() error { return fsutil.RemoveAll(p) })
}

func (t *Tree) loans() []string {
	names := make([]string, len(t.record.Lent))
	for i, name := range t.record.Lent {
		names[i] = string(name)
	}
	return names
}

// adopt ends the loans of files that the worker has edited, so that its edits
// stay in the worktree even if they cannot be committed.
func (t *Tree) adopt(written []string) error {
	edited, before := setOf(written), len(t.record.Lent)
	t.record.Lent = slices.DeleteFunc(t.record.Lent, func(name quoted) bool { return edited[string(name)] })
	if len(t.record.Lent) == before {
		return nil
	}
	return t.save()
}

// putBack ends the masks, and gives each lent path the version in the index,
// which Open and Commit keep at the branch's tip.
func (t *Tree) putBack(ctx context.Context) error {
	t.dropPipes(nil)
	if err := t.unmask(ctx); err != nil {
		return err
	}
	loans := t.loans()
	for _, name := range loans {
		if err := t.endLoan(name); err != nil {
			return err
		}
	}
	indexed, err := t.git.list(ctx, nil, "ls-files", "-z")
	if err != nil {
		return err
	}
	lent := setOf(loans)
	// Where a worker has replaced a parent, that is its work and stays.
	names := slices.DeleteFunc(indexed, func(name string) bool { return !lent.covers(name) || t.obstacle(name) != "" })
	if err := t.git.feed(ctx, names, "checkout-index", "--force"); err != nil {
		return err
	}
	err = t.fillSubmodules(ctx, func(dir string) bool {
		return slices.ContainsFunc(loans, func(name string) bool { return overlaps(dir, name) })
	})
	if err != nil {
		return err
	}
	t.record.Lent = nil
	return t.refresh(ctx)
}

// endLoan removes what was lent, and the parents that this leaves empty.
func (t *Tree) endLoan(name string) error {
	if t.obstacle(name) != "" {
		return nil
	}
	if err := t.remove(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "." && dir != t.prefix; dir = path.Dir(dir) {
		if t.root.Remove(dir) != nil {
			break
		}
	}
	return nil
}
