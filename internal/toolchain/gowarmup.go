package toolchain

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// goWarmScript defines two functions, which take a folder, a verb and go's flags. imported compiles
// a test that imports what the project imports. It leaves out the packages that cannot be loaded,
// since one of those would stop the whole build. own compiles the project's packages, without the
// index of their files, which trusts a file's size and time.
const goWarmScript = `export GOWORK=off
imported() (
	cd "$1" && verb=$2 && shift 2 && echo 'package warm' >warm_test.go &&
	list=$(go list -e "$@" -f '{{if not (or .Error .DepsErrors (eq .Name "main"))}}import _ "{{.ImportPath}}"{{end}}' $(cat ../imports)) &&
	printf '%s\nimport "testing"\nfunc TestWarm(*testing.T) {}\n' "$list" >>warm_test.go &&
	case $verb in
	vet) go vet "$@" . ;;
	tool) go list -e -export tool ;;
	*) go test -c -o "$TMPDIR/warm" "$@" . ;;
	esac
)
own() (
	cd "$1" && shift 2 && GODEBUG=goindex=0 go list -e -export -test "$@" ./... >/dev/null
)
`

// goWarmup compiles the standard and the downloaded packages that the project imports. Compiling Go
// runs none of them. Go caches any other package under its path, so the project's own packages are
// compiled only if later runs are checked at the same path.
func (o Options) goWarmup(t Tree, _ Dirs) Warmup {
	w := Warmup{Files: map[string]string{}, Shared: true, Resumable: true, tools: o.host().versions("go")}
	files, commands := t.files("."), t.commands()
	builds, modules := goBuilds(commands), goModuleFolders(files)
	named := slices.Concat(append(commands, strings.Fields(t.read("go.work")))...)
	for i, dir := range modules {
		// A module beneath the top one often holds only tools or examples.
		if dir != "." && slices.Contains(modules, ".") && !slices.ContainsFunc(named, func(word string) bool { return fsutil.Within(dir, path.Clean(word)) }) {
			continue
		}
		m := readGoModule(t, dir, slices.DeleteFunc(slices.Clone(files), func(rel string) bool { return goModuleOf(modules, rel) != dir }))
		if len(m.sources) == 0 && builds == nil {
			continue
		}
		at := fmt.Sprint(i)
		w.Files[at+"/imports"], w.Files[at+"/bare/go.mod"], w.Files[at+"/full/go.mod"], w.Files[at+"/full/go.sum"] = m.imports(), m.bare, m.full, m.sums
		calls := []string{"imported " + at + "/full", "imported " + at + "/bare"}
		if m.vendored {
			calls = calls[1:]
		}
		w.Script += goCalls(builds, calls...)
		if dir == "." && t.Reused && m.addOwn(t, w.Files, "own/") {
			w.Mounted, w.Script = "own", w.Script+goCalls(builds, "own "+ui.Word(t.Dir))
		}
	}
	if o.Downloads {
		w.Script += goInstalls(commands)
	}
	if w.Script != "" {
		w.Script = goWarmScript + w.Script
	}
	return w
}

// A goBuild is one way in which the checks compile.
type goBuild struct {
	// setup is a command that sets variables, and arguments are a verb of the script and go's flags.
	setup, arguments string
}

// goBuilds returns the ways in which the commands compile.
func goBuilds(commands [][]string) (builds []goBuild) {
	known := map[string]bool{"-race": false, "-trimpath": false, "-cover": false, "-tags": true}
	verbs := map[string]string{"test": "test", "build": "test", "run": "test", "install": "test", "vet": "vet", "tool": "tool"}
	exported := ""
	for _, words := range commands {
		setup := exported
		for _, setting := range []string{"CGO_ENABLED=0", "CGO_ENABLED=1"} {
			if slices.Contains(words, setting) {
				setup = "export " + setting + "; "
			}
		}
		args := after(words, "go")
		switch {
		case slices.Contains(words, "export"):
			exported = setup
		case slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "GOOS=") }):
		case len(args) > 0 && verbs[args[0]] != "":
			builds = append(builds, goBuild{setup, strings.Join(append([]string{verbs[args[0]]}, knownFlags(args, known)...), " ")})
		case after(words, "golangci-lint", "staticcheck") != nil:
			builds = append(builds, goBuild{setup, "test"})
		}
	}
	// The flag may reach go through a variable or another program, and every package is compiled anew for it.
	race := func(text string) bool { return strings.Contains(" "+strings.ReplaceAll(text, "=", " ")+" ", " -race ") }
	if slices.ContainsFunc(slices.Concat(commands...), race) && !slices.ContainsFunc(builds, func(b goBuild) bool { return race(b.arguments) }) {
		builds = append([]goBuild{{arguments: "test -race"}}, builds...)
	}
	return firstDistinct(builds)
}

// goCalls returns a line for each build, which tries the calls in turn until one succeeds. With no
// builds, it expects a plain `go test`.
func goCalls(builds []goBuild, calls ...string) (script string) {
	if builds == nil {
		builds = []goBuild{{arguments: "test"}}
	}
	for _, b := range builds {
		script += "(" + b.setup + strings.Join(calls, " "+b.arguments+" || ") + " " + b.arguments + ")\n"
	}
	return script
}

// goInstalls returns lines that compile the programs which the commands name as PACKAGE@VERSION.
func goInstalls(commands [][]string) string {
	var lines []string
	for _, words := range commands {
		if args := after(words, "go"); len(args) > 1 && (args[0] == "run" || args[0] == "install") {
			if name, version, _ := strings.Cut(args[1], "@"); safeWord(name) && safeWord(version) {
				lines = append(lines, `GOBIN="$TMPDIR" go install `+args[1]+"\n")
			}
		}
	}
	return strings.Join(firstDistinct(lines), "")
}
