package entrypoint

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/shell"
)

// An interpreter runs the script that its first argument names.
type interpreter struct {
	// noScript are the flags after which no argument is a script, and withValue those that take a value.
	noScript, withValue []string
	// preload are the flags whose value is a further script.
	preload []string
}

func (in interpreter) follow(f *finder, args []string, at site) {
	for i := 1; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		preloads := slices.Contains(in.preload, flag)
		switch {
		case slices.Contains(in.noScript, flag):
			return
		case preloads && joined:
			f.file(value, at)
		case preloads && i+1 < len(args):
			i++
			f.file(args[i], at)
		case slices.Contains(in.withValue, args[i]):
			i++
		case !strings.HasPrefix(flag, "-"):
			f.file(args[i], at)
			return
		}
	}
}

// followNode follows a script, a package's own program such as node_modules/jest/bin/jest.js, or
// the script of package.json that `node --run` names.
func followNode(f *finder, args []string, at site) {
	interpreter{
		noScript: []string{"-e", "--eval", "-p", "--print", "-c", "--check", "--test", "--run"},
		preload:  []string{"-r", "--require", "--import", "--loader"},
	}.follow(f, args, at)
	for _, name := range valuesOf(args, "--run") {
		f.command([]string{"npm", "run", name}, at)
	}
	if i := slices.IndexFunc(args[1:], func(arg string) bool { return strings.Contains(arg, "node_modules/") }) + 1; i > 0 {
		f.command(append([]string{strings.TrimSuffix(path.Base(args[i]), path.Ext(args[i]))}, args[i+1:]...), at)
	}
}

func followShell(f *finder, args []string, at site) {
	// shell.Commands has listed the commands of `sh -c SCRIPT` already.
	if shell.ScriptIndex(args) < 0 {
		interpreter{noScript: []string{"-n"}, withValue: []string{"-o", "-eo", "-euo", "-euxo", "-O"}}.follow(f, args, at)
	}
	if len(args) > 1 && slices.Contains([]string{"mvnw", "gradlew"}, path.Base(args[1])) {
		f.command(args[1:], at)
	}
}

// followPython follows a script, or the module of `python -m`. A file in the working folder
// with the module's name would run in place of the installed module.
func followPython(f *finder, args []string, at site) {
	if len(args) > 1 && len(args[1]) > 2 && strings.HasPrefix(args[1], "-m") {
		args = slices.Concat([]string{args[0], "-m", args[1][2:]}, args[2:])
	}
	flags := interpreter{noScript: []string{"-c", "-m"}, withValue: []string{"-W", "-X"}}
	flags.follow(f, args, at)
	i := slices.Index(args, "-m")
	if i < 0 || i+1 == len(args) {
		return
	}
	_, isTool := toolNamed(args[i+1])
	module := strings.ReplaceAll(args[i+1], ".", "/")
	for _, name := range []string{module + ".py", module + "/__init__.py", module + "/__main__.py"} {
		if rel := join(at.dir, name); rel != "" && (isTool || isTooling(rel)) {
			f.file(rel, site{dir: "."})
		}
	}
	if isTool && !strings.HasPrefix(args[i+1], "python") {
		f.command(args[i+1:], at)
	}
}

// followGo follows `go run` of a program that builds or tests, such as ./tools/check. It also
// follows a tool that `go run` or `go tool` starts.
func followGo(f *finder, args []string, at site) {
	if len(args) < 3 || args[1] != "run" && args[1] != "tool" {
		return
	}
	if i := slices.IndexFunc(args[2:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }); i >= 0 {
		if !strings.HasPrefix(args[2+i], ".") {
			f.command(append([]string{path.Base(args[2+i])}, args[3+i:]...), at)
		}
		program := join(at.dir, args[2+i])
		for _, rel := range f.work.Changed {
			if isTooling(program) && (rel == program || path.Dir(rel) == program && path.Ext(rel) == ".go") {
				f.add(rel, entry{})
			}
		}
	}
}

// valuesOf returns the values that args give to any of the flags, as `-f X`, `--file=X` or `-fX`.
func valuesOf(args []string, flags ...string) (values []string) {
	for i, arg := range args {
		for _, flag := range flags {
			switch rest, found := strings.CutPrefix(arg, flag); {
			case !found:
			case rest == "" && i+1 < len(args):
				values = append(values, args[i+1])
			case strings.HasPrefix(rest, "="):
				values = append(values, rest[1:])
			case rest != "" && len(flag) == 2:
				values = append(values, rest)
			}
		}
	}
	return values
}

// addBuildFile makes a file such as a Makefile an entry point, and returns its trusted text.
func (f *finder) addBuildFile(rel string, merge merger, at site) string {
	if rel == "" || at.inScript && f.skipNestedBuilds {
		return ""
	}
	return f.add(rel, entry{merge: merge, nestedBuild: at.inScript})
}

// followTaskFile returns the follower of a tool such as just, which reads one of these files.
func followTaskFile(names ...string) func(*finder, []string, site) {
	return func(f *finder, args []string, at site) {
		for _, name := range slices.Concat(names, valuesOf(args, "-f", "--justfile", "-t", "--taskfile")) {
			f.taskFile(join(at.dir, name), at)
		}
	}
}

var taskImport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[\w./-]+\.(?:just|rake)\b|[\w./-]*Taskfile[\w.-]*\.ya?ml`)
})

func (f *finder) taskFile(rel string, at site) {
	text := f.addBuildFile(rel, mergeSourceNames, at)
	if text == "" || !f.firstVisit(rel) {
		return
	}
	at.file = rel
	f.skim(text, at)
	for _, name := range taskImport().FindAllString(text, -1) {
		f.taskFile(join(path.Dir(rel), name), at)
	}
}

// followPythonTasks returns the follower of a tool such as tox. Its tasks are in the file name, or are taken to run pytest.
func followPythonTasks(name string) func(*finder, []string, site) {
	return func(f *finder, _ []string, at site) {
		if rel := path.Join(at.dir, name); f.firstVisit(rel) {
			f.skim(textOf(f.read(rel).Old.Content)+"\npytest", at)
		}
	}
}
