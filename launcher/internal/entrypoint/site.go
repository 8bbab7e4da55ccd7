package entrypoint

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/shell"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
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
