package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
)

// Rules are ignore rules as they were before a worker could change them. The repository's
// info/exclude is read only when the rules are applied, since no worker can write it.
type Rules struct {
	// files holds each .gitignore by its path from the top.
	files  map[string]string
	global []byte
}

// newRules returns Rules that hold only the user's global excludes, as g's checkout configures
// them.
func newRules(ctx context.Context, g Runner) (Rules, error) {
	r := Rules{files: map[string]string{}}
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config"))
	file, err := g.Query(ctx, "config", "--type=path", "--default", filepath.Join(config, "git", "ignore"), "--get", "core.excludesFile")
	if err != nil {
		return r, err
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(g.dir, file)
	}
	if info, statErr := os.Stat(file); statErr == nil && info.Mode().IsRegular() {
		r.global, err = ReadFile(file)
	}
	return r, err
}

// Ignored returns the names that the rules ignore. Git decides, in a temporary folder that holds
// only the rules.
func (r Rules) Ignored(ctx context.Context, g Runner, names []string) (PathSet, error) {
	if len(names) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "agentflow-ignore")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := r.write(dir); err != nil {
		return nil, err
	}
	g = g.In(filepath.Join(dir, "top"))
	g.overrides = append(slices.Clip(g.overrides), [2]string{"core.excludesFile", filepath.Join(dir, "global")})
	// Without "./", a leading colon would be read as pathspec magic.
	input := make([]string, len(names))
	for i, name := range names {
		input[i] = "./" + name
	}
	matches, err := g.List(ctx, input, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && hosttool.Status(err) != 1 {
		return nil, err
	}
	ignored := make(PathSet, len(matches))
	for _, match := range matches {
		ignored[strings.TrimPrefix(match, "./")] = true
	}
	return ignored, nil
}

func (r Rules) write(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range r.files {
		name = path.Join("top", name)
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, []byte(content), 0o600)); err != nil {
			return err
		}
	}
	return errors.Join(root.MkdirAll("top", 0o700), root.WriteFile("global", r.global, 0o600))
}

// IgnoreRules returns the rules in the commit that base lists, with the user's global excludes.
func (g Runner) IgnoreRules(ctx context.Context, base Listing) (Rules, error) {
	r, err := newRules(ctx, g)
	if err != nil {
		return r, err
	}
	names, ids, err := g.Objects().filesCalled(ctx, base, IgnoreFile)
	if err != nil {
		return r, err
	}
	out, err := g.Output(ctx, joinLines(ids), "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return r, err
	}
	for _, name := range names {
		header, rest, _ := strings.Cut(out, "\n")
		size, err := strconv.Atoi(header)
		if err != nil || size < 0 || size >= len(rest) {
			return r, fmt.Errorf("cannot read %s in the base commit: git printed %q", name, header)
		}
		r.files[name], out = rest[:size], rest[size+1:]
	}
	return r, nil
}

// An Ignorer tells work from ignored files for a worker that runs in place.
type Ignorer struct {
	git    Runner
	prefix string
	rules  Rules
}

// IgnoreFile is the name of the files that hold ignore rules.
const IgnoreFile = ".gitignore"

// Ignorer captures, as they are now, the ignore rules in the folders at and above
// rels. Those must include each IgnoreFile among the files that Keep will judge.
func (r *Repo) Ignorer(ctx context.Context, workspace string, rels []string) (i *Ignorer, err error) {
	i = &Ignorer{}
	if i.prefix, err = r.Prefix(workspace); err != nil {
		return nil, err
	}
	if i.git, err = r.Runner(ctx); err != nil {
		return nil, err
	}
	if i.rules, err = newRules(ctx, i.git); err != nil {
		return nil, err
	}
	var names []string
	// In order, a folder comes before what it holds. The rules of another repository are its own.
	nested := map[string]bool{}
	for _, dir := range slices.Sorted(maps.Keys(fsutil.Lineage(i.fromTop(rels)))) {
		_, err := os.Lstat(filepath.Join(r.Top, dir, ".git"))
		nested[dir] = dir != "." && (err == nil || nested[path.Dir(dir)])
		if !nested[dir] {
			names = append(names, path.Join(dir, IgnoreFile))
		}
	}
	return i, i.rules.read(r.Top, names)
}

func (i *Ignorer) fromTop(rels []string) []string {
	names := make([]string, len(rels))
	for n, rel := range rels {
		names[n] = path.Join(i.prefix, rel)
	}
	return names
}

// read adds the rules in the named files. It skips missing files and, as git does, links.
func (r Rules) read(top string, names []string) error {
	for _, name := range names {
		file := filepath.Join(top, name)
		if info, err := os.Lstat(file); errors.Is(err, fs.ErrPermission) {
			return err
		} else if err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := ReadFile(file)
		if err != nil {
			return err
		}
		r.files[name] = string(content)
	}
	return nil
}

// Keep returns the workspace's files rels, less the untracked ones that the captured rules ignore.
// The index says what is tracked, and no worker can write the index.
func (i *Ignorer) Keep(ctx context.Context, rels []string) ([]string, error) {
	ignored, err := i.rules.Ignored(ctx, i.git, i.fromTop(rels))
	if err != nil || len(ignored) == 0 {
		return rels, err
	}
	tracked, err := i.git.List(ctx, nil, "ls-files", "-z", "--", ":(literal)"+i.prefix)
	for _, name := range tracked {
		delete(ignored, name)
	}
	return slices.DeleteFunc(slices.Clone(rels), func(rel string) bool { return ignored[path.Join(i.prefix, rel)] }), err
}
