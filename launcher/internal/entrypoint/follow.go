package entrypoint

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/shell"
	"agentflow/launcher/internal/testchange"
)

// Limits on following one script: the length of a variable's value, the wrappers around a command,
// and the working folders in which the script is followed.
const (
	maxValue    = 4096
	maxWrappers = 8
	maxFolders  = 16
)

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
