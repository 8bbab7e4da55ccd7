package toolchain

import (
	"fmt"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// goWarmScript defines build, which compiles a test that imports what the project imports. It
// leaves out the packages that cannot be loaded, since one of those would stop the whole build.
const goWarmScript = `export GOWORK=off
build() (
	cd "$1" && verb=$2 && shift 2 && echo 'package warm' >warm_test.go &&
	list=$(go list -e "$@" -f '{{if not (or .Error .DepsErrors (eq .Name "main"))}}import _ "{{.ImportPath}}"{{end}}' $(cat ../imports)) &&
	printf '%s\nimport "testing"\nfunc TestWarm(*testing.T) {}\n' "$list" >>warm_test.go &&
	case $verb in
	vet) go vet "$@" . ;;
	tool) go list -e -export tool ;;
	*) go test -c -o "$TMPDIR/warm" "$@" . ;;
	esac
)
`

// goWarmup compiles the standard and the downloaded packages that the project imports. Compiling Go
// runs none of them. The project's own packages are left to the checks: Go's cache misses some of
// their inputs, such as a C header in another folder.
func (o Options) goWarmup(t Tree, _ Dirs) Warmup {
	w := Warmup{Files: map[string]string{}, Shared: true, tools: o.versions("go")}
	files, commands := t.files("."), t.commands()
	builds := goBuilds(commands)
	var modules []string
	for _, rel := range files {
		if path.Base(rel) == "go.mod" && !goIgnores(path.Dir(rel)) {
			modules = append(modules, path.Dir(rel))
		}
	}
	// A module beneath the top one often holds only tools or examples.
	named := slices.Concat(append(commands, strings.Fields(t.read("go.work")))...)
	for i, dir := range modules {
		if dir != "." && slices.Contains(modules, ".") && !slices.ContainsFunc(named, func(word string) bool { return fsutil.Within(dir, path.Clean(word)) }) {
			continue
		}
		sources := slices.DeleteFunc(slices.Clone(files), func(rel string) bool { return goModuleOf(modules, rel) != dir })
		full, bare, own := goModForWarmup(t.read(path.Join(dir, "go.mod")))
		// A vendored package is cached under its path, which differs for each task.
		if t.read(path.Join(dir, "vendor/modules.txt")) != "" {
			full, sources = bare, append(sources, t.files(path.Join(dir, "vendor"))...)
		}
		imports := goImports(t, sources, own)
		if len(imports) == 0 {
			continue
		}
		at := fmt.Sprint(i)
		w.Files[at+"/imports"], w.Files[at+"/bare/go.mod"] = sortedLines(imports), bare
		w.Files[at+"/full/go.mod"], w.Files[at+"/full/go.sum"] = full, t.read(path.Join(dir, "go.sum"))+"\n"+t.read("go.work.sum")
		for _, build := range builds {
			w.Script += "(" + strings.ReplaceAll(build, "@", at+"/full") + ") || (" + strings.ReplaceAll(build, "@", at+"/bare") + ")\n"
		}
	}
	if w.Script != "" {
		w.Script = goWarmScript + w.Script
	}
	return w
}

// goBuilds returns a call of the script's build for each way in which the commands compile, with @
// for the folder. Without any sign of one, it expects a plain `go test`.
func goBuilds(commands [][]string) []string {
	known := map[string]bool{"-race": false, "-trimpath": false, "-cover": false, "-tags": true}
	var builds []string
	exported := ""
	for _, words := range commands {
		cgo := exported
		for _, setting := range []string{"CGO_ENABLED=0", "CGO_ENABLED=1"} {
			if slices.Contains(words, setting) {
				cgo = "export " + setting + "; "
			}
		}
		if slices.Contains(words, "export") {
			exported = cgo
		}
		args := after(words, "go")
		if len(args) == 0 || slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "GOOS=") }) {
			continue
		}
		if verb := map[string]string{"test": "test", "build": "test", "run": "test", "install": "test", "vet": "vet", "tool": "tool"}[args[0]]; verb != "" {
			builds = append(builds, strings.Join(append([]string{cgo + "build @", verb}, knownFlags(args, known)...), " "))
		}
	}
	if builds == nil {
		return []string{exported + "build @ test"}
	}
	return firstDistinct(builds)
}

// goIgnores reports whether go leaves a path out of ./... for one of its names.
func goIgnores(rel string) bool {
	return rel != "." && slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool {
		return name == "testdata" || name[0] == '_' || name[0] == '.'
	})
}

// goModuleOf returns the innermost of the modules' folders that holds a file, or "".
func goModuleOf(modules []string, rel string) string {
	for rel != "." {
		if rel = path.Dir(rel); slices.Contains(modules, rel) {
			return rel
		}
	}
	return ""
}

// goModForWarmup returns two versions of a go.mod. full lacks the modules that are replaced by a
// folder, whose files can change. bare has no dependencies. own lists the module and those left out of full.
func goModForWarmup(content string) (full, bare string, own []string) {
	subject := func(line string) string {
		for word := range strings.FieldsSeq(line) {
			if !slices.Contains([]string{"module", "require", "replace"}, word) {
				return strings.Trim(word, `"`)
			}
		}
		return ""
	}
	var kept []string
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "//")
		line = strings.TrimSpace(line)
		_, target, replaces := strings.Cut(line, "=>")
		words := strings.Fields(target)
		if replaces && (len(words) != 2 || !safeWord(words[0]) || words[0][0] == '.' || words[0][0] == '/') {
			own = append(own, subject(line))
		} else if line != "" {
			kept = append(kept, line)
		}
	}
	for _, line := range kept {
		if !slices.Contains(own, subject(line)) {
			full += line + "\n"
		}
		switch strings.Fields(line)[0] {
		case "module":
			own, bare = append(own, subject(line)), bare+line+"\n"
		case "go", "toolchain":
			bare += line + "\n"
		}
	}
	return full, bare, own
}

// goImports returns the packages that the Go files among rels import from outside the modules own.
// It returns none only if there is no Go file.
func goImports(t Tree, rels, own []string) map[string]bool {
	imports := map[string]bool{}
	for _, rel := range rels {
		if path.Ext(rel) != ".go" || goIgnores(rel) {
			continue
		}
		imports["runtime"] = true
		file, _ := parser.ParseFile(token.NewFileSet(), "", t.read(rel), parser.ImportsOnly|parser.SkipObjectResolution) // It returns what it could read.
		for _, spec := range file.Imports {
			name := strings.Trim(spec.Path.Value, "\"`")
			if name == "C" {
				name = "runtime/cgo"
			}
			// go would take a name such as /folder, ./folder or net/... for something else than a package.
			if safeWord(name) && name[0] != '/' && name[0] != '.' && !strings.Contains(name, "..") &&
				!strings.Contains("/"+name+"/", "/internal/") && !fsutil.WithinAny(own, name) {
				imports[name] = true
			}
		}
	}
	return imports
}
