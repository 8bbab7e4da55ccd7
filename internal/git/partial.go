package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// A partial clone lacks objects that its commits name. Most git commands fail on such an object,
// since they may not fetch it. The commands in this file do not.

// Partial reports whether the repository is a partial clone.
func (g Runner) Partial() bool {
	return g.config.hasKey(func(key string) bool {
		return key == "extensions.partialclone" || strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".promisor")
	})
}

// Treeless reports whether the repository may also lack trees, as after `git clone --filter=tree:0`.
func (g Runner) Treeless() bool {
	return g.config.hasKey(func(key string) bool {
		return strings.HasSuffix(key, ".partialclonefilter") && !strings.HasPrefix(g.config[key], "blob:")
	})
}

// present returns those of the blobs or trees ids that the repository has.
func (o Objects) present(ctx context.Context, ids []string) (PathSet, error) {
	if !o.git.Partial() {
		return SetOf(ids), nil
	}
	found, err := o.git.Lines(ctx, ids, "rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--filter=tree:0", "--stdin")
	return SetOf(found), err
}

// filesCalled returns the sorted paths and the ids of the regular files in l that have this base name.
// It leaves out the files that a sparse, partial clone lacks.
func (o Objects) filesCalled(ctx context.Context, l Listing, base string) (names, ids []string, err error) {
	names = l.Names(func(name string, e Entry) bool { return e.Regular() && path.Base(name) == base })
	for _, name := range names {
		ids = append(ids, l[name].ID)
	}
	here, err := o.present(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !here[l[name].ID] })
	return names, slices.DeleteFunc(ids, func(id string) bool { return !here[id] }), nil
}

// missing returns the objects that the commits' own trees name and the repository lacks.
func (o Objects) missing(ctx context.Context, commits []string, flags ...string) (PathSet, error) {
	lines, err := o.git.Lines(ctx, commits, append([]string{"rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", "--stdin"}, flags...)...)
	ids := PathSet{}
	for _, line := range lines {
		ids[strings.TrimPrefix(line, "?")] = true
	}
	return ids, err
}

// maxSingleChecks bounds the commits that WithTrees examines one by one.
const maxSingleChecks = 100

// WithTrees returns those of the commits whose files can be listed, in the same order. Give the
// most important first: in a clone that has only the upper levels of its trees, it may drop the later ones.
func (o Objects) WithTrees(ctx context.Context, commits []string) ([]string, error) {
	if !o.git.Treeless() || len(commits) == 0 {
		return commits, nil
	}
	lines, err := o.git.Lines(ctx, commits, "rev-list", "--no-walk", "--format=%H %T", "--stdin")
	if err != nil {
		return nil, err
	}
	treeOf, trees := map[string]string{}, []string{}
	for _, line := range lines {
		if commit, tree, _ := strings.Cut(line, " "); commit != "commit" {
			treeOf[commit], trees = tree, append(trees, tree)
		}
	}
	here, err := o.present(ctx, trees)
	if commits = slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return !here[treeOf[id]] }); err != nil || len(commits) == 0 {
		return nil, err
	}
	if missing, err := o.missing(ctx, commits, "--filter=blob:none"); len(missing) == 0 {
		return commits, err
	}
	var whole []string
	for _, id := range commits[:min(len(commits), maxSingleChecks)] {
		if missing, err := o.missing(ctx, []string{id}, "--filter=blob:none"); err != nil {
			return nil, err
		} else if len(missing) == 0 {
			whole = append(whole, id)
		}
	}
	return whole, nil
}

// ExplainCheckout takes the error with which commit could not be listed or checked out. If a partial
// clone lacks a part of the commit, it returns a finding that says how to fetch that. Otherwise it returns cause.
func (g Runner) ExplainCheckout(ctx context.Context, commit string, cause error) error {
	if cause == nil || !g.Partial() {
		return cause
	}
	missing, _ := g.Objects().missing(ctx, []string{commit})
	from := fmt.Sprintf("%x", sha1.Sum([]byte("tree 0\x00")))
	if len(commit) != len(from) {
		from = fmt.Sprintf("%x", sha256.Sum256([]byte("tree 0\x00")))
	}
	// What a sparse checkout's own commit lacks lies outside its patterns, and must not be fetched.
	if sparse, _ := g.Sparse(ctx); sparse != nil {
		from = "HEAD"
		unwanted, _ := g.Objects().missing(ctx, []string{from})
		for id := range unwanted {
			delete(missing, id)
		}
	}
	if len(missing) == 0 {
		return cause
	}
	return finding.Finding{
		Code: finding.GitObjectsMissing, Problem: fmt.Sprintf("this partial clone lacks files of commit %.12s, and agentflow fetches nothing", commit),
		Next: fmt.Sprintf("fetch them with: git -C %s diff --shortstat %s %.12s", ui.Word(g.dir), from, commit),
	}
}

// Alternates returns the object folders from which the repository in commonDir borrows, directly
// or not. They need not exist.
func Alternates(commonDir string) []string {
	const maxFolders = 50
	dirs := []string{filepath.Join(commonDir, "objects")}
	for i := 0; i < min(len(dirs), maxFolders); i++ {
		list, _ := ReadFile(filepath.Join(dirs[i], "info", "alternates")) // Most repositories have none.
		for _, line := range strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' }) {
			if unquoted, err := strconv.Unquote(line); err == nil {
				line = unquoted
			}
			if dir := filepath.Clean(fsutil.Absolute(dirs[i], line)); !strings.HasPrefix(line, "#") && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs[1:]
}

// CheckBorrowed fails if the repository cannot read HEAD because a repository that it borrows from is gone.
func (r *Repo) CheckBorrowed(ctx context.Context) error {
	for _, dir := range Alternates(r.CommonDir) {
		if !isDir(dir) && r.objectQuery(ctx, "rev-list", "--objects", "--count", "--missing=allow-promisor", "HEAD", "--") == "" {
			return finding.Finding{
				Code: finding.GitObjectsMissing, Path: filepath.Join(r.CommonDir, "objects", "info", "alternates"),
				Problem: "this clone borrows its history from " + dir + ", which is gone",
				Next:    "put that repository back, or write the new path of its objects folder into this file",
			}
		}
	}
	return nil
}
