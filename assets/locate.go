package assets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
)

const skillFile = "SKILL.md"

// Locate returns the distinct real paths at which an agent working in dir would
// find the skill called name, nearest first. It looks for a folder with a
// SKILL.md under .agents/skills, .claude/skills, .codex/skills and
// .github/skills, in dir and each parent up to workspace. A relative dir starts
// at workspace. A link may lead to a path outside workspace, which is returned
// for the caller to judge.
func Locate(workspace, dir, name string) ([]string, error) {
	if !isName(name) {
		return nil, finding.Finding{
			Code:    "asset-invalid",
			Problem: fmt.Sprintf("%q is not a skill's name", name),
			Next:    "give the name of the skill's folder alone",
		}
	}
	workspace, err := realPath(workspace)
	if err != nil {
		return nil, err
	}
	if dir, err = realPath(from(workspace, dir)); err != nil {
		return nil, err
	}
	if !fsutil.Within(workspace, dir) {
		return nil, outside(dir, workspace)
	}
	var found []string
	for ; ; dir = filepath.Dir(dir) {
		for _, agent := range []string{".agents", ".claude", ".codex", ".github"} {
			path, err := skillAt(filepath.Join(dir, agent, "skills", name))
			if err != nil {
				return nil, err
			}
			if path != "" && !slices.Contains(found, path) {
				found = append(found, path)
			}
		}
		if dir == workspace {
			return found, nil
		}
	}
}

// skillAt returns the real path of folder, or "" if it is not a skill. A place
// that cannot be searched is an error, since a second copy might be there.
func skillAt(folder string) (string, error) {
	_, err := os.Lstat(folder + "/" + skillFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	if err != nil {
		return "", unsearchable(folder, err)
	}
	return realPath(folder)
}

// from leaves p uncleaned, since a .. may follow a link.
func from(dir, p string) string {
	if filepath.IsAbs(p) {
		return p
	}
	return dir + "/" + p
}

func realPath(p string) (string, error) {
	if !filepath.IsAbs(p) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", unsearchable(p, err)
		}
		p = from(cwd, p)
	}
	resolved, _, err := fsutil.Resolve(p)
	if err != nil {
		return "", unsearchable(p, err)
	}
	return resolved, nil
}

func unsearchable(path string, err error) error {
	return finding.Finding{
		Code:    "asset-unreadable",
		Problem: "cannot look for a skill: " + err.Error(),
		Next:    "make that folder readable, or remove it",
		Path:    path,
	}
}

func outside(path, workspace string) error {
	return finding.Finding{
		Code:    "asset-outside",
		Problem: fmt.Sprintf("the folder is not beneath the workspace %q", workspace),
		Next:    "keep the skill inside the workspace, as in .agents/skills/NAME",
		Path:    path,
	}
}
