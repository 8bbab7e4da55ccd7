package assets

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
)

// PinSkill hashes a skill and records it in workspace's lock file, in place of
// any pin of that name. nameOrPath is a name that Locate finds from workspace,
// or else a path, absolute or relative to workspace. The pin holds the real
// path, under the name that the folder was given by.
//
// The update is atomic, and safe when several processes pin at once. A lock
// file that does not parse is left as it is.
func PinSkill(workspace, nameOrPath string) (Pin, error) {
	workspace, err := realPath(workspace)
	if err != nil {
		return Pin{}, err
	}
	name, dir, err := findSkill(workspace, nameOrPath)
	if err != nil {
		return Pin{}, err
	}
	// The workspace itself would hold the lock file, and so never match.
	if dir == workspace || !fsutil.Within(workspace, dir) {
		return Pin{}, outside(dir, workspace)
	}
	rel, err := filepath.Rel(workspace, dir)
	if err != nil {
		return Pin{}, err
	}
	if err := checkPinnable(dir, name, rel); err != nil {
		return Pin{}, err
	}
	lock, err := lockFolder(workspace)
	if err != nil {
		return Pin{}, unwritable("lock-unwritable", "cannot lock the workspace", workspace, err)
	}
	defer lock.Close()
	digest, err := Sum(dir)
	if err != nil {
		return Pin{}, err
	}
	return record(workspace, Pin{Name: name, Path: rel, Digest: digest})
}

func findSkill(workspace, nameOrPath string) (name, dir string, err error) {
	if isName(nameOrPath) {
		found, err := Locate(workspace, workspace, nameOrPath)
		switch {
		case err != nil:
			return "", "", err
		case len(found) == 1:
			return nameOrPath, found[0], nil
		case len(found) > 1:
			return "", "", finding.Finding{
				Code:    "asset-ambiguous",
				Problem: fmt.Sprintf("several skills are called %q: %q", nameOrPath, found),
				Next:    "keep one, and remove the others or make them links to it",
			}
		}
	}
	given := strings.TrimSuffix(from(workspace, nameOrPath), "/"+skillFile)
	if dir, err = skillAt(given); err == nil && dir == "" {
		err = finding.Finding{
			Code:    "asset-missing",
			Problem: fmt.Sprintf("%q is neither a skill's name nor a folder with a %s", nameOrPath, skillFile),
			Next:    "give the path of the skill's folder, such as .agents/skills/NAME",
		}
	}
	return filepath.Base(filepath.Clean(given)), dir, err
}

func checkPinnable(dir, name, rel string) error {
	if info, err := os.Stat(filepath.Join(dir, skillFile)); err != nil || !info.Mode().IsRegular() {
		return finding.Finding{Code: "asset-invalid", Problem: skillFile + " is not a regular file", Next: "replace it with one", Path: dir}
	}
	for _, text := range []string{name, rel} {
		if !portable(text) || strings.TrimSpace(text) != text {
			return finding.Finding{
				Code:    "asset-invalid",
				Problem: "the skill's path holds a control character, has space around it or is not UTF-8",
				Next:    "rename the folder",
				Path:    dir,
			}
		}
	}
	return nil
}

// record writes pin to the lock file, and returns it with its line.
func record(workspace string, pin Pin) (Pin, error) {
	path := filepath.Join(workspace, LockName)
	lock, _, err := LoadLock(path)
	if err != nil {
		if finding.From(err)[0].Code != "lock-missing" {
			return Pin{}, err
		}
		lock = &Lock{}
	}
	sameName := func(p Pin) bool { return p.Name == pin.Name }
	if i := slices.IndexFunc(lock.Skills, sameName); i >= 0 && lock.Skills[i].Path == pin.Path && lock.Skills[i].Digest == pin.Digest {
		return lock.Skills[i], nil
	}
	lock.Skills = append(slices.DeleteFunc(lock.Skills, sameName), pin)
	slices.SortFunc(lock.Skills, func(a, b Pin) int { return strings.Compare(a.Name, b.Name) })
	data, err := lock.encode()
	if err != nil {
		return Pin{}, err
	}
	// Never write what could not be read back, such as a file past the limit.
	if lock, err = parseLock(path, data); err != nil {
		return Pin{}, err
	}
	if err := renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(workspace)); err != nil {
		return Pin{}, unwritable("lock-unwritable", "cannot write "+LockName, workspace, err)
	}
	return lock.Skills[slices.IndexFunc(lock.Skills, sameName)], nil
}
