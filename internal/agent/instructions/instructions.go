// Package instructions gathers a project's instruction files, such as AGENTS.md, and the files that
// they import. A CLI would read them by itself, but only together with the project's unverified
// hooks and settings. So the launcher reads them, and gives the CLI the text.
//
// The text is sent to the model. It comes only from files that a worker may read, in the workspace
// or in the monorepo around it.
package instructions

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const (
	// maxTotalBytes limits what imports may add to one text, which goes into every model request.
	maxTotalBytes = 1 << 20
	// maxDepth is the number of imports in a row that Claude Code follows.
	maxDepth = 4
)

// A Set is a project's instructions for one agent.
type Set struct {
	// Text applies to all work.
	Text string
	// Scoped apply only to work on some files.
	Scoped []Scoped
	// Skipped has a line of untrusted text for each file that was left out, with the reason.
	Skipped []string
}

// A Scoped is an instruction file for a part of the project, such as src/CLAUDE.md.
type Scoped struct {
	// Path and Globs are relative to the workspace. Globs match the files that Text is about.
	Path  string
	Globs []string
	Text  string
}

// A Project is where the instructions are.
type Project struct {
	// Root is the workspace's real path. The other paths are relative to it.
	Root string
	// Hidden are the paths that a worker may not read.
	Hidden []string
	// Controls are the project's control files, which include every instruction file.
	Controls []string
	// Top is the top of the repository, if that is above Root. Shown reports whether a worker may
	// read the file at an absolute path that is in Top but not in Root.
	Top   string
	Shown func(file string) bool
}

// A reader builds a Set.
type reader struct {
	Project
	agent *catalog.Agent
	set   Set
	// seen holds the real paths of the files that are in Set.Text, or in the text being built.
	seen map[string]bool
}

// Read returns the instructions for the agent with this name. It fails if one of the agent's
// files at the top of the project cannot be used. Any other such file is named in Skipped.
func Read(agent string, p Project) (Set, error) {
	r := &reader{Project: p, agent: catalog.Find(agent), seen: map[string]bool{}}
	var texts []string
	var problems finding.List
	for _, folder := range r.foldersAbove() {
		for _, name := range r.filesIn(folder) {
			r.skip(name, r.add(&texts, name))
		}
	}
	for _, name := range r.filesIn(".") {
		if err := r.add(&texts, name); err != nil {
			problems = append(problems, finding.Finding{
				Code: finding.InstructionsUnusable, Path: name, Problem: err.Error(),
				Next: "make it a text file of the project's own, or add it to hide",
			})
		}
	}
	var scoped []Scoped
	for _, name := range r.ruleFiles() {
		text, _, _ := r.load(name) // add reports the error.
		if globs := scopeOf(text); globs != nil {
			scoped = append(scoped, Scoped{Path: name, Globs: globs})
		} else {
			r.skip(name, r.add(&texts, name))
		}
	}
	r.set.Text = strings.Join(texts, "\n\n")
	for _, s := range append(scoped, r.nestedFiles()...) {
		r.addScoped(s)
	}
	return r.set, problems.Err()
}

// foldersAbove returns the folders from Top down to the one that holds Root.
func (r *reader) foldersAbove() (folders []string) {
	for folder := ".."; r.Top != "" && fsutil.Within(r.Top, filepath.Join(r.Root, folder)); folder += "/.." {
		folders = append(folders, folder)
		if filepath.Join(r.Root, folder) == r.Top {
			break
		}
	}
	slices.Reverse(folders)
	return folders
}

// filesIn returns those of AGENTS.md and the agent's own files that a folder has. If it has none,
// it returns the files of the first other agent that has some.
func (r *reader) filesIn(folder string) []string {
	present := func(names ...string) (out []string) {
		for _, name := range names {
			if file := path.Join(folder, name); name != "" && r.has(file) {
				out = append(out, file)
			}
		}
		return out
	}
	files := present(r.agent.InstructionsOverride)
	if files == nil {
		files = present(catalog.SharedInstructions)
	}
	files = append(files, present(r.agent.Instructions...)...)
	for _, other := range catalog.Runnable() {
		if len(files) == 0 {
			files = present(catalog.Find(other).Instructions...)
		}
	}
	return files
}

// ruleFiles returns the Markdown files in the agent's folder of rules.
func (r *reader) ruleFiles() (names []string) {
	folder := r.agent.Rules
	if folder == "" || !r.has(folder) {
		return nil
	}
	rel, err := r.resolve(folder)
	if err != nil {
		r.skip(folder, err)
		return nil
	}
	_ = filepath.WalkDir(filepath.Join(r.Root, rel), func(file string, d fs.DirEntry, err error) error {
		name, _ := filepath.Rel(r.Root, file) // Both are absolute.
		if r.skip(name, err); err == nil && !d.IsDir() && path.Ext(name) == ".md" && r.has(name) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// nestedFiles returns the instruction files of the project's subfolders, without their text.
func (r *reader) nestedFiles() (out []Scoped) {
	names := append([]string{catalog.SharedInstructions}, r.agent.Instructions...)
	for _, control := range r.Controls {
		folder := path.Dir(control)
		if folder == "." || strings.Contains("/"+folder, "/.") { // Such as an agent's own worktrees.
			continue
		}
		for _, name := range names {
			first, _, _ := strings.Cut(name, "/")
			if file := path.Join(folder, name); first == path.Base(control) && r.has(file) {
				out = append(out, Scoped{Path: file, Globs: []string{literalGlob(folder) + "/**"}})
			}
		}
	}
	return out
}

// addScoped reads s.Path and its imports. Each scoped text is whole by itself, but does not
// repeat a file that is in Set.Text.
func (r *reader) addScoped(s Scoped) {
	always := r.seen
	defer func() { r.seen = always }()
	r.seen = maps.Clone(always)
	var texts []string
	if r.skip(s.Path, r.add(&texts, s.Path)); texts != nil {
		s.Text = strings.Join(texts, "\n\n")
		r.set.Scoped = append(r.set.Scoped, s)
	}
}

// add appends the text of an instruction file to texts, followed by the files that it imports.
func (r *reader) add(texts *[]string, name string) error {
	text, rel, err := r.load(name)
	if err != nil || r.seen[rel] {
		return err
	}
	r.seen[rel] = true
	if r.agent.NoImports && path.Base(name) != "CLAUDE.md" {
		*texts = appendNew(*texts, text)
		return nil
	}
	text, imports := cutImports(text)
	*texts = appendNew(*texts, text)
	r.addImports(texts, rel, imports, 1)
	return nil
}

// addImports appends the files that the file from imports, and the files that those import.
func (r *reader) addImports(texts *[]string, from string, imports []string, depth int) {
	for _, target := range imports {
		name := fsutil.Absolute(filepath.Join(r.Root, path.Dir(from)), target)
		text, rel, err := r.load(name)
		// A word such as @alice or @types/node names no file.
		if fsutil.Absent(err) || errors.Is(err, fsutil.ErrNotRegular) || r.seen[rel] {
			continue
		}
		if err == nil && totalBytes(*texts)+len(text) > maxTotalBytes {
			err = fmt.Errorf("the instructions would exceed %d bytes", maxTotalBytes)
		}
		if err != nil {
			r.skip(fmt.Sprintf("@%s in %s", target, from), err)
			continue
		}
		r.seen[rel] = true
		text, more := cutImports(text)
		*texts = append(*texts, fmt.Sprintf("Contents of %s, which %s imports:\n\n%s", rel, from, text))
		if depth < maxDepth {
			r.addImports(texts, rel, more, depth+1)
		}
	}
}

// skip records that what is left out, unless why is nil.
func (r *reader) skip(what string, why error) {
	if why != nil {
		r.set.Skipped = appendNew(r.set.Skipped, what+" is not given to the model: "+why.Error())
	}
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func totalBytes(texts []string) (total int) {
	for _, text := range texts {
		total += len(text)
	}
	return total
}
