package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// A Repo is a checkout of a repository. Its paths are absolute and contain no links.
type Repo struct {
	Top, GitDir, CommonDir string
	// Links are the symbolic links that git follows from Top to the other two.
	Links []string
}

// Discover finds the checkout at or above workspace, without running git. It
// returns nil for a plain folder. A repository that holds HOME does not count,
// nor does one above the workspace that belongs to another user.
func Discover(workspace string) (*Repo, error) {
	workspace, err := fsutil.Real(workspace)
	if err != nil {
		return nil, err
	}
	for top := workspace; top != "/"; top = filepath.Dir(top) {
		info, err := os.Lstat(filepath.Join(top, ".git"))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case holdsHome(top), top != workspace && (!owned(top) || !owned(filepath.Join(top, ".git"))):
			return nil, nil
		case info.IsDir() && !fsutil.Exists(filepath.Join(top, ".git", "HEAD")):
			continue // Git passes over such a folder too.
		}
		return CheckoutAt(top)
	}
	return nil, nil
}

// CheckoutAt returns the checkout whose top folder is top. It fails unless the .git there leads to
// a Git folder that belongs to this checkout.
func CheckoutAt(top string) (*Repo, error) {
	r, err := follow(top)
	if err == nil {
		err = r.pointsBack()
	}
	if err != nil {
		return nil, finding.Finding{
			Code:    finding.GitDirInvalid,
			Path:    filepath.Join(top, ".git"),
			Problem: fmt.Sprintf("this is not a repository, a linked worktree or a submodule: %v", err),
			Next: "if a worktree or its repository was moved, run `git worktree repair`; for a separate Git folder of your own, run `git config core.worktree " +
				ui.Word(top) + "`; otherwise remove it",
		}
	}
	return r, nil
}

// follow finds the Git folders from the .git in top, as git would. It does not verify them.
func follow(top string) (r *Repo, err error) {
	r = &Repo{Top: top}
	if r.GitDir, err = r.resolve(top, ".git"); err != nil {
		return nil, err
	}
	if !isDir(r.GitDir) {
		line, err := readLine(r.GitDir)
		if err != nil {
			return nil, err
		}
		target, ok := strings.CutPrefix(line, "gitdir: ")
		if !ok {
			return nil, errors.New(`it does not start with "gitdir: "`)
		}
		if r.GitDir, err = r.resolve(top, target); err != nil {
			return nil, err
		}
	}
	common, err := readLine(filepath.Join(r.GitDir, "commondir"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.CommonDir, err = r.resolve(r.GitDir, common)
	return r, err
}

// resolve returns the real path of path, which may be relative to from. It adds the links on the
// way to r.Links.
func (r *Repo) resolve(from, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = from + "/" + path // Join would drop a link that ".." follows.
	}
	resolved, links, err := fsutil.Resolve(path)
	for _, link := range links {
		if !slices.Contains(r.Links, link) {
			r.Links = append(r.Links, link)
		}
	}
	return resolved, err
}

// pointsBack checks that a Git folder outside the checkout names this checkout as its own. Workers
// may read the Git folder, so a forged .git file must not be able to expose another repository.
func (r *Repo) pointsBack() error {
	dotGit := filepath.Join(r.Top, ".git")
	switch {
	case !fsutil.Exists(filepath.Join(r.GitDir, "HEAD")), !isDir(filepath.Join(r.CommonDir, "objects")), holdsHome(r.CommonDir):
		return fmt.Errorf("%s is not a Git folder", r.GitDir)
	case r.GitDir != r.CommonDir:
		if filepath.Dir(r.GitDir) == filepath.Join(r.CommonDir, "worktrees") && sameFile(WorktreeOf(r.GitDir), r.Top) {
			return nil
		}
	case r.GitDir == dotGit, sameFile(configuredTop(r.GitDir), r.Top):
		return nil
	}
	return fmt.Errorf("%s does not name this folder as its checkout", r.GitDir)
}

// WorktreeOf returns the folder of the linked worktree that gitDir belongs to, or "". The folder
// may no longer exist.
func WorktreeOf(gitDir string) string {
	line, err := readLine(filepath.Join(gitDir, "gitdir"))
	if err != nil || filepath.Base(line) != ".git" {
		return ""
	}
	top, _ := new(Repo).resolve(gitDir, filepath.Dir(line))
	return top
}

// configuredTop returns the checkout that a submodule's Git folder names, or "".
func configuredTop(gitDir string) string {
	for _, name := range []string{"config.worktree", "config"} {
		config, _ := ReadFile(filepath.Join(gitDir, name))
		if value := coreWorktree(string(config)); value != "" {
			top, _ := new(Repo).resolve(gitDir, value)
			return top
		}
	}
	return ""
}

// coreWorktree reads core.worktree from a configuration file in the form that
// git writes. Any other form gives a value that matches no checkout.
func coreWorktree(config string) (value string) {
	unquote := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", `"`, "")
	inCore := false
	for line := range strings.Lines(config) {
		line = strings.Trim(line, " \t\r\n")
		if strings.HasPrefix(line, "[") {
			inCore = line == "[core]"
		} else if raw, ok := strings.CutPrefix(line, "worktree = "); ok && inCore {
			value = unquote.Replace(raw)
		}
	}
	return value
}

// maxFile bounds the files that are read whole.
const maxFile = 16 << 20

// ReadFile reads a small file of metadata, such as ignore rules. It refuses pipes, devices and
// huge files.
func ReadFile(path string) ([]byte, error) {
	f, info, err := fsutil.OpenRegular(os.OpenFile, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxFile))
}

func readLine(path string) (string, error) {
	data, err := ReadFile(path)
	return strings.TrimRight(string(data), "\r\n"), err
}

// holdsHome reports whether dir is the user's home folder or a folder above it.
func holdsHome(dir string) bool {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return false
	}
	home, _, err := fsutil.Resolve(home)
	if err != nil {
		return false
	}
	for ; home != "/"; home = filepath.Dir(home) {
		if sameFile(dir, home) {
			return true
		}
	}
	return dir == "/"
}

func owned(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Prefix returns the workspace's path from the top of the checkout.
func (r *Repo) Prefix(workspace string) (string, error) {
	workspace, err := fsutil.Real(workspace)
	if err != nil {
		return "", err
	}
	if !fsutil.Within(r.Top, workspace) {
		return "", fmt.Errorf("%s is not inside the checkout %s", workspace, r.Top)
	}
	return filepath.Rel(r.Top, workspace)
}

// Runner returns a Runner for the checkout. This costs one git call.
func (r *Repo) Runner(ctx context.Context) (Runner, error) {
	g, err := findGit(r.Top)
	if err != nil {
		return Runner{}, err
	}
	return g.ForCheckout(ctx, r.GitDir, r.Top)
}
