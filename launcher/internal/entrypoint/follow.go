package entrypoint

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/shell"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/launcher/internal/testchange"
)

// A site is where a command runs.
type site struct {
	// dir is the working folder.
	dir string
	// file holds the command. It is empty for a command of the manifest.
	file string
	// inScript is set if a script file leads to the command.
	inScript bool
	// inspected is set if the command's output is examined, as in `./app | grep Hello`.
	inspected bool
	// mentioned is set if the command may be no more than a mention, as in a line of Python.
	mentioned bool
	variables map[string]string
}

// Limits on following one script: the length of a variable's value, the wrappers around a command,
// and the working folders in which the script is followed.
const (
	maxValue    = 4096
	maxWrappers = 8
	maxFolders  = 16
)

// unknown stands for a part of a word that is computed at run time.
const unknown = "${_}"

// join returns the path of name in dir, or "" if that is outside the workspace or in a dependency folder.
func join(dir, name string) string {
	rel := path.Join(dir, name)
	if name == "" || path.IsAbs(name) || !filepath.IsLocal(rel) || strings.ContainsAny(rel, "\x00\n") || workspace.InDependencies(rel) != "" {
		return ""
	}
	return rel
}

// script follows each command of a shell script.
func (f *finder) script(text string, at site) {
	commands, err := shell.Commands(text)
	if err != nil {
		f.skim(text, at)
		return
	}
	variables := map[string]string{}
	maps.Copy(variables, at.variables)
	at.variables = variables
	compares := slices.ContainsFunc(commands, func(c shell.Command) bool { return runsOneOf(c, comparers) })
	// The end of a subshell or a popd is not seen, so a later command may run where the script started.
	start, mayReturn := at.dir, strings.Contains(strings.ReplaceAll(text, " ", ""), "(cd") || strings.Contains(text, "popd") || strings.Contains(text, "cd -")
	// A computed folder may be the script's own, or the one where the script started.
	fromStart := at
	fromStart.file = path.Join(start, "_")
	for i, c := range commands {
		for _, a := range c.Assignments {
			if value := at.expand(a.Value.Text); len(value) <= maxValue {
				variables[a.Name] = value
			}
		}
		args := at.arguments(c)
		if len(args) > 1 && (args[0] == "cd" || args[0] == "pushd") {
			at.dir, fromStart.dir = at.folder(args[len(args)-1]), fromStart.folder(args[len(args)-1])
			continue
		}
		here := at
		onlyLogged := i+1 < len(commands) && runsOneOf(commands[i+1], loggers)
		here.inspected = at.inspected || c.Captured && !onlyLogged || compares && slices.ContainsFunc(c.Redirections, savesOutput)
		dirs := []string{at.dir, fromStart.dir}
		if mayReturn {
			dirs = append(dirs, start)
		}
		for _, here.dir = range slices.Compact(dirs) {
			f.command(args, here)
		}
		for _, r := range c.Redirections {
			if rel := join(at.dir, at.expand(r.Target.Text)); savesOutput(r) && rel != "" {
				f.generated[rel] = true
			}
		}
	}
}

func runsOneOf(c shell.Command, programs []string) bool {
	return len(c.Args) > 0 && slices.Contains(programs, path.Base(c.Args[0].Text))
}

func savesOutput(r shell.Redirection) bool { return r.Operator == ">" && r.Target.Text != os.DevNull }

// arguments returns the words of a command, with the variables that the script has set.
func (at site) arguments(c shell.Command) (args []string) {
	for _, word := range c.Args {
		if word.Literal {
			args = append(args, word.Text)
		} else {
			args = append(args, strings.Fields(at.expand(word.Text))...)
		}
	}
	// `sh <FILE` runs the file.
	if i := slices.IndexFunc(c.Redirections, func(r shell.Redirection) bool { return r.Operator == "<" }); i >= 0 && runsOneOf(c, shells) {
		args = append(args, at.expand(c.Redirections[i].Target.Text))
	}
	return args
}

func (at site) expand(word string) string {
	return os.Expand(word, func(name string) string { return cmp.Or(at.variables[name], unknown) })
}

// folder returns the working folder after `cd name`. A computed name is taken as the script's own folder.
func (at site) folder(name string) string {
	if _, rest, computed := strings.Cut(name, unknown); computed {
		return cmp.Or(join(path.Dir(at.file), "."+rest), ".")
	}
	return cmp.Or(join(at.dir, name), ".")
}

// candidates returns the paths that a word may name. The likeliest comes first. A computed start, as
// in "$(dirname "$0")/lib.sh", may be the script's folder or the top.
func (at site) candidates(word string) []string {
	dirs := []string{at.dir, path.Dir(at.file), "."}
	if rest, computed := strings.CutPrefix(word, unknown+"/"); computed {
		word, dirs = rest, []string{path.Dir(at.file), ".", at.dir}
	}
	var rels []string
	for _, dir := range dirs {
		if rel := join(dir, word); rel != "" && rel != "." && !strings.Contains(rel, unknown) && !slices.Contains(rels, rel) {
			rels = append(rels, rel)
		}
	}
	return rels
}

// locate returns the file that a word names, or "". It prefers one that the trusted version has.
func (f *finder) locate(word string, at site) string {
	if rel, inside := strings.CutPrefix(word, f.work.Root+"/"); inside && f.work.Root != "" {
		word, at = rel, site{}
	}
	rels := at.candidates(word)
	for i, rel := range rels {
		rels[i] = f.throughLinks(rel)
	}
	if i := slices.IndexFunc(rels, func(rel string) bool { return exists(f.read(rel).Old) }); i >= 0 {
		return rels[i]
	}
	if i := slices.IndexFunc(rels, func(rel string) bool { return exists(f.read(rel).New) }); i >= 0 {
		return rels[i]
	}
	return ""
}

// throughLinks returns rel without the links to folders on its way. Those links are entry points.
func (f *finder) throughLinks(rel string) string {
	for end, links := 0, 0; end < len(rel) && links < maxLinks; end++ {
		if rel[end] != '/' {
			continue
		}
		folder := f.read(rel[:end])
		if folder.Old.Mode == diff.ModeLink || folder.New.Mode == diff.ModeLink {
			f.entries[folder.Path] = entry{}
		}
		if target := join(path.Dir(folder.Path), string(folder.Old.Content)); folder.Old.Mode == diff.ModeLink && target != "" {
			rel, end, links = path.Join(target, rel[end:]), 0, links+1
		}
	}
	return rel
}

// command follows one program with its arguments.
func (f *finder) command(args []string, at site) {
	for range maxWrappers {
		if len(args) == 0 {
			return
		}
		if args[0] == unknown {
			args = withLikelyProgram(args[1:])
			continue
		}
		// A computed start may be empty, as in `$(Q)./test.sh` or `${PREFIX}pytest`.
		if rest, computed := strings.CutPrefix(args[0], unknown); computed && rest[0] != '/' {
			args = slices.Concat([]string{rest}, args[1:])
		}
		if strings.Contains(args[0], "/") {
			f.file(args[0], at)
		}
		index, known := toolNamed(args[0])
		if !known {
			return
		}
		t := tools()[index]
		f.tools[index] = true
		if t.follow != nil {
			t.follow(f, args, at)
		}
		if len(t.files) > 0 && !t.noConfigurationFlag {
			f.addNamedConfiguration(args, at)
		}
		if !t.wraps {
			return
		}
		args = f.unwrap(args, at)
	}
}

// unwrap follows the script that a wrapper such as `timeout` or `uv run` starts. It returns the
// arguments from the first tool on. A path after any other program is only that program's data.
func (f *finder) unwrap(args []string, at site) []string {
	started := false
	for i := 1; i < len(args); i++ {
		arg := args[i]
		if arg == "" || arg[0] == '-' || arg == unknown || strings.Contains(arg, "=") {
			continue
		}
		if _, known := toolNamed(arg); known && (!started || !strings.Contains(arg, "/")) {
			return args[i:]
		}
		if !started && (strings.Contains(arg, "/") || slices.Contains(scriptExtensions, path.Ext(arg))) {
			f.file(arg, at)
		}
		mayBeValue := strings.HasPrefix(args[i-1], "-") && !strings.HasPrefix(arg, "./") || strings.ContainsAny(arg[:1], "0123456789/")
		started = started || !mayBeValue && !slices.Contains(wrapperWords, arg)
	}
	return nil
}

// withLikelyProgram returns the command that a computed program with these arguments seems to be,
// as in `$PYTHON -m pytest`, `$SHELL test.sh` or `$SUDO make`.
func withLikelyProgram(args []string) []string {
	switch {
	case len(args) == 0:
		return nil
	case args[0] == "-m", slices.Contains(scriptExtensions, path.Ext(args[0])):
		return append([]string{"python"}, args...) // Any interpreter takes its script in this way.
	}
	if _, known := toolNamed(args[0]); known && !strings.Contains(args[0], "/") {
		return args
	}
	return nil
}

// file follows the script that a word names, unless that script is what is being tested.
func (f *finder) file(word string, at site) {
	rel := f.locate(word, at)
	if rel == "" || f.generated[rel] || at.mentioned && !isTooling(rel) {
		return
	}
	if isProduct(rel, at) {
		f.products[rel] = true
		return
	}
	if !f.firstVisit(rel + "\x00" + at.dir) {
		return
	}
	// `cd sub && ./test.sh` may be taken to run itself, each time one folder further down.
	if f.folders[rel]++; f.folders[rel] > maxFolders {
		return
	}
	text := f.add(rel, entry{merge: mergeSourceNames})
	at.file, at.inScript, at.inspected, at.mentioned = rel, true, false, false
	firstLine, _, _ := strings.Cut(text, "\n")
	interpreter, hasInterpreter := strings.CutPrefix(firstLine, "#!")
	isShell := slices.ContainsFunc(strings.Fields(interpreter), func(word string) bool { return slices.Contains(shells, path.Base(word)) })
	switch {
	case strings.Contains(text, "\x00"):
	case hasInterpreter && isShell, !hasInterpreter && slices.Contains([]string{"", ".sh", ".bash"}, path.Ext(rel)):
		f.script(text, at)
	default:
		f.skim(text, at)
		f.imports(text, at)
	}
}

// isProduct reports whether a script is the thing that is tested, and so the work's to change. It is if
// its output is examined, or if a script or a Makefile runs it from a source folder. A script with a
// path such as scripts/ci.sh never is.
func isProduct(rel string, at site) bool {
	return !isTooling(rel) && (at.inspected || at.file != "" && inSourceFolder(rel))
}

func inSourceFolder(rel string) bool {
	top, _, nested := strings.Cut(rel, "/")
	return nested && slices.Contains(sourceFolders, top)
}

// isTooling reports whether a path says that its file builds, tests or reviews.
func isTooling(rel string) bool {
	words := strings.FieldsFunc(strings.ToLower(rel), func(r rune) bool { return strings.ContainsRune("/._-", r) })
	return testchange.IsTest(rel) || slices.ContainsFunc(words, func(word string) bool { return slices.Contains(toolingWords, word) })
}

// skim follows text in a language that is not parsed, such as a justfile or Python. It takes each
// tool's name, and each path of a shell script, as the start of a command.
func (f *finder) skim(text string, at site) {
	const maxArguments = 12
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`,;()[]@&|=", r) })
		if len(words) == 0 || strings.HasPrefix(words[0], "#") || strings.HasPrefix(words[0], "//") {
			continue
		}
		for i, word := range words {
			here := at
			here.mentioned = i > 1 || strings.Contains(line, "|")
			name, _, _ := strings.Cut(word, ".") // As in pytest.main.
			if _, known := toolNamed(name); known && !strings.Contains(word, "/") && path.Ext(word) != ".sh" {
				f.command(append([]string{name}, words[i+1:min(len(words), i+maxArguments)]...), here)
			} else if path.Ext(word) == ".sh" || strings.HasPrefix(word, "./") {
				f.file(word, here)
			}
		}
	}
}

var importPatterns = sync.OnceValues(func() (python, node *regexp.Regexp) {
	return regexp.MustCompile(`(?m)^\s*(?:from +\.?([\w.]+) +import|import +([\w.]+))`),
		regexp.MustCompile(`\b(?:require\(|import\(|import |from )\s*["'](\.\.?/[^"']+)["']`)
})

// imports follows the helpers that a Python or JavaScript file imports from beside itself.
func (f *finder) imports(text string, at site) {
	at.dir = path.Dir(at.file)
	python, node := importPatterns()
	for _, m := range python.FindAllStringSubmatch(text, -1) {
		if rel := join(at.dir, strings.ReplaceAll(m[1]+m[2], ".", "/")+".py"); isHelper(rel, at.file) {
			f.file(rel, site{dir: "."})
		}
	}
	for _, m := range node.FindAllStringSubmatch(text, -1) {
		for _, ext := range []string{"", ".js", ".ts"} {
			if rel := join(at.dir, m[1]+ext); isHelper(rel, at.file) {
				f.file(rel, site{dir: "."})
			}
		}
	}
}

// isHelper reports whether an imported file is part of the script that imports it. The code under
// test is not, even with a name such as lib/verify.js, or validate.py beside test_validate.py.
func isHelper(rel, script string) bool {
	stem := strings.TrimSuffix(path.Base(rel), path.Ext(rel))
	isSubject := inSourceFolder(rel) || testchange.IsTest(script) && strings.Contains(path.Base(script), stem)
	return testchange.IsTest(rel) || isTooling(rel) && !isSubject
}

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
