package git

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git/lfs"
)

// LFSFilter is the value of the attribute "filter" for a file in Git LFS.
const LFSFilter = "lfs"

// withLFS returns a Runner that serves LFS from the Git folder dir, if the user's git runs LFS. storage
// is the setting lfs.storage. An LFS extension is a further program, so LFS is then like any other filter.
func (g Runner) withLFS(dir, storage string) Runner {
	if !g.config.hasFilter(LFSFilter) || g.config.hasKey(func(key string) bool { return strings.HasPrefix(key, "lfs.extension.") }) {
		return g
	}
	g.lfs = lfs.Store{fsutil.Absolute(dir, cmp.Or(storage, "lfs"))}
	for _, objects := range Alternates(dir) {
		g.lfs = append(g.lfs, filepath.Join(filepath.Dir(objects), "lfs"))
	}
	return g.overriding("filter.lfs.process", g.lfs.Command(false)).overriding("filter.lfs.required", "true")
}

// LFS returns the repository's LFS objects. It returns nil unless the user's git runs LFS.
func (g Runner) LFS() lfs.Store { return g.lfs }

// StoringLFS returns a Runner that also stores the content of each file that it turns into a pointer.
func (g Runner) StoringLFS() Runner {
	if g.lfs == nil {
		return g
	}
	return g.overriding("filter.lfs.process", g.lfs.Command(true))
}

// WithObjectsOf returns a Runner for the objects of another Git folder, such as a submodule's. It
// does not read that folder's settings.
func (g Runner) WithObjectsOf(gitDir string) Runner {
	storage := g.config["lfs.storage"]
	if !filepath.IsAbs(storage) {
		storage = ""
	}
	return g.With("GIT_OBJECT_DIRECTORY="+filepath.Join(gitDir, "objects")).withLFS(gitDir, storage)
}

// Filters says which files are stored through a filter, and which of those a Runner converts.
type Filters struct{ git Runner }

// Filters returns the filters of the checkout that g runs in.
func (g Runner) Filters() Filters { return Filters{g} }

// Serves reports whether the Runner converts the files that are stored through this filter.
func (f Filters) Serves(filter string) bool { return filter == LFSFilter && f.git.lfs != nil }

// Of returns the filter of each of names that has one. flags are options of `git check-attr`.
func (f Filters) Of(ctx context.Context, names []string, flags ...string) (map[string]string, error) {
	answers, err := f.git.List(ctx, names, slices.Concat([]string{"check-attr"}, flags, []string{"-z", "--stdin", "filter"})...)
	filters := map[string]string{}
	for answer := range slices.Chunk(answers, 3) {
		if filter := answer[len(answer)-1]; filter != "unspecified" && filter != "unset" {
			filters[answer[0]] = filter
		}
	}
	return filters, err
}

// RunByUser is Of for the filters that the user's git runs. If there are none, it runs no git.
func (f Filters) RunByUser(ctx context.Context, names []string) (map[string]string, error) {
	if len(names) == 0 || !f.git.config.hasKey(func(key string) bool { return strings.HasPrefix(key, "filter.") }) {
		return nil, nil
	}
	filters, err := f.Of(ctx, names)
	maps.DeleteFunc(filters, func(_, filter string) bool { return !f.git.config.hasFilter(filter) })
	return filters, err
}

// UnservedFiles returns the checked-out files in the folder prefix for which the user's git runs a
// filter and the Runner does not. They are grouped by filter.
func (f Filters) UnservedFiles(ctx context.Context, prefix string) (map[string][]string, error) {
	if !f.git.config.hasKey(func(key string) bool {
		return strings.HasPrefix(key, "filter.") && (f.git.lfs == nil || !strings.HasPrefix(key, "filter.lfs."))
	}) {
		return nil, nil
	}
	names, _, err := f.git.Indexed(ctx, prefix)
	if err != nil {
		return nil, err
	}
	filters, err := f.RunByUser(ctx, names)
	unserved := map[string][]string{}
	for _, name := range names {
		if filter := filters[name]; filter != "" && !f.Serves(filter) {
			unserved[filter] = append(unserved[filter], name)
		}
	}
	return unserved, err
}
