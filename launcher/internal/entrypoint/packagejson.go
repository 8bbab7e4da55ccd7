package entrypoint

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/internal/workspace/diff"
)

const packageFile = "package.json"

// followPackageManager follows the scripts of package.json that a command such as `npm test` may run.
// Any argument may be a script's name, or a pattern for several.
func followPackageManager(f *finder, args []string, at site) {
	for _, dir := range valuesOf(args, "--prefix", "-C", "--dir", "--cwd", "-w", "--workspace") {
		if rel := join(at.dir, dir); rel != "" && exists(f.read(path.Join(rel, packageFile)).Old) {
			at.dir = rel
		}
	}
	var patterns []string
	for _, arg := range args[1:] {
		if strings.Contains(arg, " ") && f.firstVisit(at.dir+"\x00"+arg) { // As in `concurrently "npm run a" "npm run b"`.
			f.script(arg, at)
		}
		name := strings.TrimPrefix(arg, "npm:")
		switch name {
		case "t", "tst":
			name = "test"
		case "ci", "install", "i":
			name = "install"
			patterns = append(patterns, "prepare")
		}
		patterns = append(patterns, name, "pre"+name, "post"+name)
	}
	for _, pattern := range patterns {
		f.packageScripts[pattern] = true
	}
	// The nearest package.json decides, so a new one on the way is an entry point too.
	for {
		rel := path.Join(at.dir, packageFile)
		f.packageFile(rel, patterns, at)
		if at.dir == "." || exists(f.read(rel).Old) {
			break
		}
		at.dir = path.Dir(at.dir)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(workspaceWords, strings.Split(arg, "=")[0]) }) {
		f.followWorkspaces(patterns, at)
	}
}

// followWorkspaces follows the scripts of each package in which the work changed something.
func (f *finder) followWorkspaces(patterns []string, at site) {
	if !f.firstVisit("workspaces\x00" + strings.Join(patterns, " ")) {
		return
	}
	seen := map[string]bool{".": true}
	for _, changed := range f.work.Changed {
		for at.dir = path.Dir(changed); !seen[at.dir]; at.dir = path.Dir(at.dir) {
			seen[at.dir] = true
			if rel := join(at.dir, packageFile); rel != "" && exists(f.read(rel).Old) {
				f.packageFile(rel, patterns, at)
			}
		}
	}
}

func (f *finder) packageFile(rel string, patterns []string, at site) {
	scripts := scriptsOf(f.addBuildFile(rel, mergeConfiguration, at))
	at.file, at.mentioned = rel, false
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		if matchesAny(patterns, name) && f.firstVisit(rel+"\x00"+name) {
			f.script(scripts[name], at)
		}
	}
}

func scriptsOf(text string) map[string]string {
	var scripts map[string]string
	var top map[string]json.RawMessage
	// A file that is not valid has no script that npm would run.
	if json.Unmarshal([]byte(text), &top) == nil {
		_ = json.Unmarshal(top["scripts"], &scripts)
	}
	return scripts
}

// scriptKeys returns the keys of the scripts that may run and that differ by more than names of source files.
func (f *finder) scriptKeys(file diff.File) (keys []key) {
	old, now := scriptsOf(textOf(file.Old.Content)), scriptsOf(textOf(file.New.Content))
	patterns := slices.DeleteFunc(slices.Collect(maps.Keys(f.packageScripts)), func(name string) bool { return !strings.ContainsAny(name, "*?[") })
	for _, name := range slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(now))) {
		_, existed := old[name]
		_, remains := now[name]
		runs := f.packageScripts[name] || matchesAny(patterns, name)
		if runs && (existed != remains || f.takeOverNames(file.Path, old[name], now[name]) != now[name]) {
			keys = append(keys, key{"scripts", name})
		}
	}
	return keys
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched || pattern == name
	})
}
