package toolchain

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// nodeWarmup downloads the packages that the checks install with npm.
func (o Options) nodeWarmup(t Tree, _ Dirs) Warmup {
	w := Warmup{Files: map[string]string{}}
	installs := func(words []string) bool {
		args := after(words, "npm")
		return len(args) > 0 && slices.Contains([]string{"ci", "clean-install", "install", "i", "install-ci-test", "cit"}, args[0])
	}
	if !o.Downloads || !slices.ContainsFunc(t.commands(), installs) {
		return w
	}
	var locked []string
	for _, rel := range t.files(".") {
		switch path.Base(rel) {
		case "package.json":
			w.Files[rel] = npmDependencies(t.read(rel))
		case "package-lock.json", "npm-shrinkwrap.json":
			w.Files[rel], locked = t.read(rel), append(locked, path.Dir(rel))
		}
	}
	if w.Files["package.json"] != "" {
		locked = []string{"."}
	}
	for _, dir := range firstDistinct(slices.DeleteFunc(locked, func(dir string) bool { return !safeWord(dir) })) {
		w.Script += "(cd " + dir + " && npm install --ignore-scripts --force)\n"
	}
	return w
}

// npmDependencies returns a package.json with only what says which packages to install. Its scripts
// are left out, since some versions of npm run a workspace's prepare script whatever they are told.
func npmDependencies(content string) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal([]byte(content), &fields) // Then it has none.
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return !strings.Contains(strings.ToLower(name), "dependencies") && !slices.Contains([]string{"name", "version", "workspaces", "overrides"}, name)
	})
	data, _ := json.Marshal(fields) // They were read as JSON.
	return string(data)
}

// pythonWarmup downloads the packages that the checks install with pip or uv, and builds their wheels.
func (o Options) pythonWarmup(t Tree, _ Dirs) Warmup {
	w := Warmup{Files: map[string]string{}}
	if !o.Downloads {
		return w
	}
	var lines []string
	for _, words := range t.commands() {
		uv, pip := after(words, "uv"), after(words, "pip", "pip3")
		switch {
		case len(pip) > 0 && pip[0] == "install":
			command := `python3 -m pip wheel --wheel-dir "$TMPDIR/wheels"`
			if uv != nil {
				command = `uv pip install --target "$TMPDIR/packages"`
			}
			if list := pipRequirements(t, pip[1:], 0); list != "" {
				name := "requirements-" + Warmup{Script: list}.Key() + ".txt"
				w.Files[name], lines = list, append(lines, command+" -r "+name)
			}
		case len(uv) > 0 && (uv[0] == "sync" || uv[0] == "run") && t.read("uv.lock") != "":
			for _, rel := range t.files(".") {
				if rel == "uv.lock" || path.Base(rel) == "pyproject.toml" {
					w.Files[rel] = t.read(rel)
				}
			}
			flags := knownFlags(uv, map[string]bool{"--all-extras": false, "--all-groups": false, "--extra": true, "--group": true})
			lines = append(lines, `UV_PROJECT_ENVIRONMENT="$TMPDIR/venv" uv sync --frozen --no-install-local `+strings.Join(flags, " "))
		}
	}
	w.Script = strings.Join(firstDistinct(lines), "\n")
	return w
}

// pipRequirements returns a requirements file for the arguments of `pip install`. It names the
// dependencies of the project in place of the project, and no other folder.
func pipRequirements(t Tree, args []string, depth int) (list string) {
	const maxDepth, maxIncludes = 3, 8
	includes := 0
	for i, arg := range args {
		before := ""
		if i > 0 {
			before = args[i-1]
		}
		switch {
		case before == "-r" || before == "--requirement":
			for line := range strings.Lines(strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(t.read(arg))) {
				switch words := strings.Fields(line); {
				case len(words) == 0:
				case !slices.Contains([]string{"-r", "--requirement", "-c", "--constraint", "-e", "--editable"}, words[0]) && words[0][0] != '.' && words[0][0] != '/':
					list += strings.TrimSpace(line) + "\n"
				case depth < maxDepth && includes < maxIncludes:
					if includes++; len(words) > 1 && words[1][0] != '.' {
						words[1] = path.Join(path.Dir(arg), words[1])
					}
					list += pipRequirements(t, words, depth+1)
				}
			}
		case arg == "." || strings.HasPrefix(arg, ".["):
			list += pyprojectRequirements(t.read("pyproject.toml"), strings.Split(strings.Trim(arg, ".[]"), ","))
		case slices.Contains([]string{"-t", "--target", "-c", "--constraint", "--prefix", "--python"}, before):
		case safeWord(strings.ReplaceAll(arg, "=", "")) && !strings.Contains(arg, "/") && arg[0] != '.':
			list += arg + "\n"
		}
	}
	return list
}

// pyprojectRequirements returns what a project needs to be built and installed with these extras, a line each.
func pyprojectRequirements(content string, extras []string) (list string) {
	var file struct {
		Build   struct{ Requires []string } `toml:"build-system"`
		Project struct {
			Dependencies []string
			Extras       map[string][]string `toml:"optional-dependencies"`
		}
	}
	_ = toml.Unmarshal([]byte(content), &file) // Then it lists none.
	all := slices.Concat(file.Build.Requires, file.Project.Dependencies)
	for _, extra := range extras {
		all = append(all, file.Project.Extras[extra]...)
	}
	for _, requirement := range all {
		list += requirement + "\n"
	}
	return list
}
