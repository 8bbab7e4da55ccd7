package toolchain

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A nodeManager is the package manager of a Node project.
type nodeManager struct {
	name string
	// version is the one that packageManager pins, without its checksum, or "".
	version string
	// root is the folder whose files name the manager: the workspace, or a monorepo's top above it.
	root string
}

// nodeManager returns the manager that the nearest packageManager field or lock file names. The default is npm.
func (o Options) nodeManager() nodeManager {
	for _, dir := range o.upToRepository() {
		var pkg struct{ PackageManager string }
		_ = json.Unmarshal([]byte(text(dir+"/package.json")), &pkg) // Then it pins none.
		name, version, _ := strings.Cut(pkg.PackageManager, "@")
		if version, _, _ = strings.Cut(version, "+"); !safeWord(version) || strings.Contains(version, "/") {
			version = ""
		}
		if slices.Contains([]string{"npm", "pnpm", "yarn"}, name) {
			return nodeManager{name, version, dir}
		}
		for _, sign := range [][2]string{
			{"pnpm-lock.yaml", "pnpm"}, {"yarn.lock", "yarn"}, {"package-lock.json", "npm"}, {"pnpm-workspace.yaml", "pnpm"}, {".yarnrc.yml", "yarn"},
		} {
			if fsutil.Exists(dir + "/" + sign[0]) {
				return nodeManager{name: sign[1], root: dir}
			}
		}
	}
	return nodeManager{name: "npm", root: o.Workspace}
}

// upToRepository returns the workspace and the folders above it, as far as the top of its
// repository. Outside a repository it returns only the workspace.
func (o Options) upToRepository() (dirs []string) {
	for dir := o.Workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); fsutil.Exists(dir + "/.git") {
			return dirs
		}
	}
	return []string{o.Workspace}
}
