package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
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
func (p project) nodeManager() nodeManager {
	for _, dir := range p.upToRepository() {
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
	return nodeManager{name: "npm", root: p.dir}
}

// packageOf returns the name and version of the Node package that provides a program on PATH, or "".
func (h host) packageOf(program string) (name, version string) {
	file, err := fsutil.Canonical(h.find(program))
	if err != nil {
		return "", ""
	}
	dir := filepath.Dir(cmp.Or(ScriptTarget(file), file))
	for _, dir := range []string{dir, filepath.Dir(dir)} {
		var pkg struct{ Name, Version string }
		if json.Unmarshal([]byte(text(dir+"/package.json")), &pkg) == nil && pkg.Name != "" {
			return pkg.Name, pkg.Version
		}
	}
	return "", ""
}

// ScriptTarget returns the program that file starts, if file is one of the scripts that pnpm writes
// in place of a link. Otherwise it returns "".
func ScriptTarget(file string) string {
	const maxScriptBytes = 16 << 10
	script := readText(os.OpenFile, file, maxScriptBytes)
	if !strings.HasPrefix(script, "#!/bin/sh") || !strings.Contains(script, "basedir=") {
		return ""
	}
	for line := range strings.Lines(strings.NewReplacer(`"`, "", "'", "", "$basedir_abs", "$basedir").Replace(script)) {
		command, passes := strings.CutSuffix(strings.TrimSpace(line), "$@")
		if at := strings.LastIndex(command, "$basedir/"); passes && at >= 0 && !strings.Contains(command, "$basedir_win") {
			return filepath.Join(filepath.Dir(file), strings.TrimSpace(command[at+len("$basedir/"):]))
		}
	}
	return ""
}

// npmRegistry allows the operator's registries in s, and returns the address of the default one.
func (o Options) npmRegistry(ctx context.Context, s *Setup) (address string, err error) {
	sources, err := o.npmSources(ctx, s)
	for _, variable := range sources {
		if value, found := strings.CutPrefix(variable, "npm_config_registry="); found {
			address = value
		}
	}
	return address, err
}

func corepackHome() string {
	return cmp.Or(os.Getenv("COREPACK_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), inHome(".cache")), "node/corepack"))
}

// checkCorepack refuses a pinned version that Corepack has not downloaded, since it cannot do so in the sandbox.
func (h host) checkCorepack(m nodeManager) error {
	if len(h.shown(entries(corepackHome()+"/v1/"+m.name, m.version+"*")...)) > 0 {
		return nil
	}
	return unusable("package.json pins "+m.name+" "+m.version+", which Corepack has not downloaded", "run `corepack install` in the project")
}
