package job

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/toolchain"
	"agentflow/sandbox"
)

// redirectCheckout makes installed dependencies use the copy of the workspace that a sandbox runs in.
// They name the checkout by its path, as an editable Python install does. With mounts, that path
// leads to the copy. Without them, it returns the variables that each toolchain needs instead.
func (j *Job) redirectCheckout(spec *sandbox.Spec) (env []string, err error) {
	root := spec.Dir
	installed := func(s toolchain.Setup) bool { return len(s.Borrow) > 0 || s.Redirect != nil }
	if fsutil.Within(j.Workspace, root) || !slices.ContainsFunc(j.Toolchains, installed) {
		return nil, nil
	}
	dir, err := j.linkFolder(root)
	if err != nil {
		return nil, err
	}
	if j.Backend.Mounts() {
		return nil, j.linkCheckout(spec, dir)
	}
	for _, setup := range j.Toolchains {
		if setup.Redirect == nil {
			continue
		}
		own := filepath.Join(dir, setup.Name)
		if err := fsutil.RemoveAll(own); err != nil {
			return nil, err
		}
		variables, err := setup.Redirect(root, own)
		if err != nil {
			return nil, err
		}
		if env = append(env, variables...); fsutil.Exists(own) {
			spec.Rules = append(spec.Rules, sandbox.Rule{Path: own, Access: sandbox.Read})
		}
	}
	return env, nil
}

// linkFolder returns a folder for links into the copy at root, which no sandbox can write. It removes
// the folders of copies that are gone.
func (j *Job) linkFolder(root string) (string, error) {
	all := j.caches() + "/links"
	others, _ := os.ReadDir(all) // It is made below.
	for _, other := range others {
		if target, err := os.Readlink(filepath.Join(all, other.Name(), "root")); err == nil && !fsutil.Exists(target) {
			_ = fsutil.RemoveAll(filepath.Join(all, other.Name())) // What is left only takes space.
		}
	}
	dir := filepath.Join(all, digest(root))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir, linkOnce(root, dir+"/root")
}

// linkCheckout shows links to the copy's files in place of the checkout, which is hidden. If the whole
// repository can be read, it does so for the whole repository. dir holds the links on the host.
func (j *Job) linkCheckout(spec *sandbox.Spec, dir string) error {
	from, to := j.Workspace, spec.Dir
	if slices.Contains(j.RepoReads, ".") && !fsutil.Within(j.Repo.Top, to) {
		for from != j.Repo.Top {
			from, to = filepath.Dir(from), filepath.Dir(to)
		}
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: from, Access: sandbox.Hidden})
	}
	// kept are the shown paths in the checkout that the copy lacks. No link may cover one.
	var kept []string
	if self, err := os.Executable(); err == nil {
		kept = append(kept, self)
	}
	for _, rule := range spec.Rules {
		if rel, inside := fsutil.Rel(from, rule.Path); inside && rule.Access != sandbox.Hidden && !fsutil.Exists(filepath.Join(to, rel)) {
			kept = append(kept, rule.Path)
		}
	}
	var links []sandbox.Rule
	var linked []string
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		entries, err := os.ReadDir(filepath.Join(to, queue[0]))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			rel := filepath.Join(queue[0], entry.Name())
			at, link := filepath.Join(from, rel), filepath.Join(dir, digest(filepath.Join(to, rel)))
			switch {
			case entry.Name() == ".git":
			case !slices.ContainsFunc(kept, func(p string) bool { return fsutil.Within(at, p) }):
				if err := linkOnce(filepath.Join(to, rel), link); err != nil {
					return err
				}
				links, linked = append(links, sandbox.Rule{Path: at, Access: sandbox.Read, Source: link}), append(linked, at)
			case entry.IsDir():
				queue = append(queue, rel)
			}
		}
	}
	// The copy has its own rules for what lies behind the links.
	spec.Rules = append(slices.DeleteFunc(slices.Clone(spec.Rules), func(r sandbox.Rule) bool { return fsutil.WithinAny(linked, r.Path) }), links...)
	return nil
}

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// linkOnce makes a link, unless an earlier sandbox has.
func linkOnce(target, link string) error {
	if err := os.Symlink(target, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
