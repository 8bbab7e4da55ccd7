package entrypoint

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
)

// A configuration is a kind of file that a tool reads wherever it lies. The whole file judges, unless
// a field other than names says which part does.
type configuration struct {
	// names are patterns for the end of the file's path, separated by spaces.
	names string
	// keys are the judging keys of a TOML or JSON file, or the judging sections of an INI file.
	// They are separated by spaces, and may be patterns. A dot leads into a table.
	keys string
	// lists are keys whose lists the work may add to.
	lists string
	// except are the only keys of a JSON file that do not judge.
	except string
	// merge finds the judging part in some other way.
	merge merger
	// ownPackage is set if a new file of this kind starts a new package, and leaves the old ones as they are.
	ownPackage bool
}

func (c configuration) matches(rel string) bool {
	parts := strings.Split(strings.ToLower(rel), "/")
	return slices.ContainsFunc(strings.Fields(strings.ToLower(c.names)), func(pattern string) bool {
		end := parts[max(0, len(parts)-1-strings.Count(pattern, "/")):]
		matched, _ := path.Match(pattern, strings.Join(end, "/"))
		return matched
	})
}

// configurationsOf returns what the tools that may run read of rel.
func (f *finder) configurationsOf(rel string) (all []configuration) {
	for i, t := range tools() {
		for _, c := range t.files {
			if f.tools[i] && c.matches(rel) {
				all = append(all, c)
			}
		}
	}
	return all
}

// addConfiguration adds each changed file that configures a tool that may run.
func (f *finder) addConfiguration() {
	for _, rel := range f.work.Changed {
		all := f.configurationsOf(rel)
		if len(all) == 0 || workspace.InDependencies(rel) != "" || isFixture(rel) {
			continue
		}
		if exists(f.read(rel).Old) || !all[0].ownPackage && !f.isNewPackage(path.Dir(rel)) {
			f.add(rel, entry{merge: mergeConfiguration})
		}
	}
}

// isFixture reports whether a file is a test's data. pytest loads a conftest.py even from there.
func isFixture(rel string) bool {
	return path.Base(rel) != "conftest.py" && slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool { return slices.Contains(fixtureFolders, name) })
}

// isNewPackage reports whether the work added a package.json to a folder below the top.
func (f *finder) isNewPackage(dir string) bool {
	rel := path.Join(dir, packageFile)
	return dir != "." && f.changed(rel) && !exists(f.read(rel).Old)
}

// addNamedConfiguration adds the file that a flag such as --config names.
func (f *finder) addNamedConfiguration(args []string, at site) {
	for _, word := range valuesOf(args, configurationFlags...) {
		// Node adds the extension, as in `mocha --require test/setup`.
		if rel := cmp.Or(f.locate(word, at), f.locate(word+".js", at)); rel != "" && (isTooling(rel) || !isSource(rel) || strings.Contains(rel, "conf")) {
			f.addBuildFile(rel, mergeConfiguration, at)
		}
	}
}

// mergeConfiguration takes a file's judging part from the trusted version, and the rest from the work.
func mergeConfiguration(f *finder, file diff.File) diff.Side {
	var keys, lists []key
	all := f.configurationsOf(file.Path)
	for _, c := range all {
		switch {
		case c.merge != nil:
			return c.merge(f, file)
		case c.except != "":
			return mergeExcept(file, keysIn(c.except))
		case c.keys == "":
			return file.Old
		}
		keys, lists = append(keys, keysIn(c.keys)...), append(lists, keysIn(c.lists)...)
	}
	switch {
	case len(all) == 0:
		return file.Old
	case path.Base(file.Path) == packageFile:
		keys = append(keys, f.scriptKeys(file)...)
	case path.Ext(file.Path) == ".ini", path.Ext(file.Path) == ".cfg":
		return mergeSections(file, keys)
	}
	return mergeKeys(file, keys, lists)
}

// mergeSections takes the sections of an INI file that keys name from the trusted version.
func mergeSections(file diff.File, keys []key) diff.Side {
	split := func(side diff.Side) (judging, rest string) {
		var parts [2]strings.Builder
		current := &parts[1]
		for line := range strings.Lines(textOf(side.Content)) {
			line = strings.TrimRight(line, " \t\n")
			if heading, _, closed := strings.Cut(strings.TrimSpace(line), "]"); closed && strings.HasPrefix(heading, "[") {
				current = &parts[1]
				if name := strings.ToLower(strings.TrimSpace(heading[1:])); name == "default" ||
					slices.ContainsFunc(keys, func(k key) bool { return matchesAny(k, name) }) {
					current = &parts[0]
				}
			}
			if line != "" {
				current.WriteString(line + "\n")
			}
		}
		return parts[0].String(), parts[1].String()
	}
	old, _ := split(file.Old)
	now, rest := split(file.New)
	if old == now {
		return file.New
	}
	return withText(file, rest+old)
}

// judgingLines returns the merger for a build file in which only the lines that match pattern judge.
// If the work changed one of those, the whole file is taken from the trusted version.
func judgingLines(pattern string) merger {
	return func(f *finder, file diff.File) diff.Side {
		judges := regexp.MustCompile(pattern)
		judging := func(text string) []string {
			return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !judges.MatchString(line) })
		}
		if exists(file.New) && slices.Equal(judging(textOf(file.Old.Content)), judging(textOf(file.New.Content))) {
			return file.New
		}
		return mergeSourceNames(f, file)
	}
}

// mergeGoModule refuses a new go.mod inside another module, which takes its folder out of ./... .
func mergeGoModule(f *finder, file diff.File) diff.Side {
	for dir := path.Dir(file.Path); dir != "." && !exists(file.Old); {
		dir = path.Dir(dir)
		if exists(f.read(path.Join(dir, "go.mod")).Old) {
			return file.Old
		}
	}
	return judgingLines(`^\s*(ignore\b|\./)`)(f, file)
}

// mergeGoWork takes over a go.work that still uses each module of the trusted version.
func mergeGoWork(_ *finder, file diff.File) diff.Side {
	modules := func(side diff.Side) []string {
		return regexp.MustCompile(`(?m)^\s*(?:use\s+)?"?\.\S*`).FindAllString(strings.ReplaceAll(textOf(side.Content), "use ", ""), -1)
	}
	kept := map[string]bool{}
	for _, module := range modules(file.New) {
		kept[strings.TrimSpace(module)] = true
	}
	if !exists(file.Old) || slices.ContainsFunc(modules(file.Old), func(module string) bool { return !kept[strings.TrimSpace(module)] }) {
		return file.Old
	}
	return file.New
}

// mergeConftest takes over the imports, fixtures and helpers of a conftest.py, which are test code.
// Hooks, automatic fixtures, skips and other statements judge.
func mergeConftest(_ *finder, file diff.File) diff.Side {
	defines := regexp.MustCompile(`^(?:@|def |async def |class |import |from |#|"""|\w+ *(?:=|: *\w))`)
	judges := regexp.MustCompile(`\bpytest_\w+|collect_ignore|autouse|[sS]kip(?:if)?\b|SkipTest|xfail|\b_?exit\(`)
	plugins := regexp.MustCompile(`^(?:from|import) pytest_\w+|\bpytest_\w+\.`)
	split := func(side diff.Side) (judging, rest []string) {
		for _, block := range pythonBlocks(textOf(side.Content)) {
			if defines.MatchString(block) && !judges.MatchString(plugins.ReplaceAllString(block, "")) {
				rest = append(rest, block)
			} else {
				judging = append(judging, block)
			}
		}
		return judging, rest
	}
	old, _ := split(file.Old)
	now, rest := split(file.New)
	switch {
	case slices.Equal(old, now):
		return file.New
	case len(rest) == 0:
		return file.Old
	}
	// A later definition replaces an earlier one. An import from __future__ may only come first.
	rest = slices.DeleteFunc(rest, func(block string) bool { return strings.HasPrefix(block, "from __future__") })
	return withText(file, textOf(file.Old.Content)+"\n"+strings.Join(rest, ""))
}

// pythonBlocks splits Python into its top-level statements, each with its decorators, and without
// the blank lines and comments between them.
func pythonBlocks(text string) (blocks []string) {
	var block strings.Builder
	decorated, inString := false, false
	for line := range strings.Lines(text + "\n") {
		if !inString && (strings.TrimSpace(line) == "" || line[0] == '#') {
			continue
		}
		if starts := !inString && !strings.ContainsAny(line[:1], " \t)]}"); starts {
			if !decorated && block.Len() > 0 {
				blocks = append(blocks, block.String())
				block.Reset()
			}
			decorated = line[0] == '@'
		}
		inString = inString != ((strings.Count(line, `"""`)+strings.Count(line, "'''"))%2 == 1)
		block.WriteString(line)
	}
	if block.Len() > 0 {
		blocks = append(blocks, block.String())
	}
	return blocks
}
