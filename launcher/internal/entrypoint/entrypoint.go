// Package entrypoint finds the files that decide what a command does: the scripts that it names, its
// Makefile or package.json scripts, and the configuration of its test runner. These are the command's
// entry points. The package says what those files must hold so that work cannot change what judges it.
//
// The table in tools.go holds all that is known about tools. Only what a script plainly runs is
// followed, so a path that is computed at run time is not found. The package does no I/O.
package entrypoint

import (
	"bytes"
	"path"
	"slices"

	"agentflow/internal/workspace/diff"
)

// Work is a workspace in two versions.
type Work struct {
	// Root is the workspace's absolute path, by which a command may name its files.
	Root string
	// Changed lists the paths that the work changed, sorted.
	Changed []string
	// Read returns any path in the trusted version (Old) and in the work (New).
	Read func(rel string) diff.File
}

// AtBase returns the entry points of the checks that the work changed, each as the checks must also
// run with it. That is the base's version, plus those edits of the work that cannot weaken a check.
// The zero Side means that the base lacks the file. A Side with Omitted set is not known.
func AtBase(checks []string, w Work) map[string]diff.Side {
	f := newFinder(w)
	for _, check := range checks {
		f.script(check, site{dir: "."})
	}
	f.addConfiguration()
	return f.replacements(func(rel string, _ entry) bool { return f.changed(rel) })
}

// A Stage is what a stage runs.
type Stage struct {
	// Scripts are its command and its predicates, as shell text. They start in Dir.
	Scripts []string
	Dir     string
	// Writes is set if the worker edits files. The builds that its scripts start are then its own to change.
	Writes bool
}

// OfStage returns the entry points of a stage that differ from the trusted version, each as the
// stage must run with it. The result is as for AtBase.
func OfStage(s Stage, w Work) map[string]diff.Side {
	f := newFinder(w)
	f.skipNestedBuilds = s.Writes
	for _, script := range s.Scripts {
		f.script(script, site{dir: s.Dir})
	}
	// A build that a script starts must fit the work's files, so it is replaced only if the work changed it.
	return f.replacements(func(rel string, e entry) bool { return !e.nestedBuild || f.changed(rel) })
}

// An entry is an entry point that has been found.
type entry struct {
	merge merger
	// nestedBuild is set for a file such as a Makefile, if only a script leads to it.
	nestedBuild bool
}

// A merger returns what a changed entry point must hold. It returns the work's version if the
// judging part is as in the trusted one. Both versions are known, and neither is a link.
type merger func(f *finder, file diff.File) diff.Side

// A finder follows commands through the trusted version of the workspace.
type finder struct {
	work  Work
	files map[string]diff.File
	// entries are the entry points so far, and tools the indexes of the tools that may run.
	entries map[string]entry
	tools   map[int]bool
	// visited holds a key for each script and target that has been followed.
	visited map[string]bool
	// folders counts the working folders in which each script has been followed.
	folders map[string]int
	// generated holds the files that a command has overwritten so far.
	generated map[string]bool
	// products holds the scripts that some command tests. They are no entry points, whatever else runs them.
	products map[string]bool
	// packageScripts holds patterns for the package.json scripts that may run.
	packageScripts map[string]bool
	// makeWords are the goals given to make, and all the words of the Makefiles that it reads.
	makeWords        map[string]bool
	skipNestedBuilds bool
	// sources and patterns are computed on first use, once all commands have been followed.
	sources  *sourceNames
	patterns []string
}

func newFinder(w Work) *finder {
	return &finder{
		work: w, files: map[string]diff.File{}, entries: map[string]entry{}, tools: map[int]bool{},
		visited: map[string]bool{}, generated: map[string]bool{}, products: map[string]bool{}, makeWords: map[string]bool{},
		folders: map[string]int{}, packageScripts: map[string]bool{},
	}
}

func (f *finder) read(rel string) diff.File {
	file, known := f.files[rel]
	if !known {
		file = f.work.Read(rel)
		file.Path = rel
		f.files[rel] = file
	}
	return file
}

func (f *finder) changed(rel string) bool {
	_, found := slices.BinarySearch(f.work.Changed, rel)
	return found
}

// firstVisit reports whether key is new.
func (f *finder) firstVisit(key string) bool {
	seen := f.visited[key]
	f.visited[key] = true
	return !seen
}

// maxLinks is how many links are followed to reach one file.
const maxLinks = 8

// add makes rel an entry point, and returns its trusted text. If rel is a link, so is its target.
func (f *finder) add(rel string, e entry) string {
	for range maxLinks {
		if earlier, found := f.entries[rel]; !found || earlier.nestedBuild {
			f.entries[rel] = e
		}
		old := f.read(rel).Old
		if old.Mode != diff.ModeLink {
			return textOf(old.Content)
		}
		if rel = join(path.Dir(rel), string(old.Content)); rel == "" {
			break
		}
	}
	return ""
}

func (f *finder) replacements(wanted func(rel string, e entry) bool) map[string]diff.Side {
	all := map[string]diff.Side{}
	for rel, e := range f.entries {
		if f.products[rel] || !wanted(rel, e) {
			continue
		}
		file := f.read(rel)
		side := file.Old
		if e.merge != nil && plain(file.Old) && plain(file.New) && !same(file.Old, file.New) {
			side = e.merge(f, file)
		}
		if !same(side, file.New) {
			all[rel] = side
		}
	}
	return all
}

func exists(s diff.Side) bool { return s.Mode != "" || s.Omitted != "" }

func plain(s diff.Side) bool { return s.Omitted == "" && s.Mode != diff.ModeLink }

func same(a, b diff.Side) bool {
	return a.Omitted == "" && b.Omitted == "" && a.Mode == b.Mode && bytes.Equal(a.Content, b.Content)
}

// textOf returns content without a byte order mark, and with Unix line endings.
func textOf(content []byte) string {
	return string(bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n")))
}

// withText returns the trusted version of a file with other content.
func withText(file diff.File, text string) diff.Side {
	if text == textOf(file.Old.Content) {
		return file.Old
	}
	if !exists(file.Old) {
		return diff.Side{Mode: diff.ModeFile, Content: []byte(text)}
	}
	return diff.Side{Mode: file.Old.Mode, Content: []byte(text)}
}
