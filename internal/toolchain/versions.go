package toolchain

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/policies"
)

// Versions are the versions of programs that the operator's version managers select.
//
// A manager's shims choose a version from variables and files that a sandbox lacks. So the choice is
// made once, outside, and the chosen versions' folders take the shims' place on PATH. A worker may
// have written the project's version files, so they are only read, and can only choose among what is installed.
type Versions struct {
	// Path is the sandbox's PATH.
	Path string
	// Requests are what needs the operator's consent.
	Requests []policies.Request
	// managed are the folders on Path that belong to a version manager.
	managed []string
	// withShims is Path with each folder of shims after the folders that replace it.
	withShims []string
	// doubts maps a folder of shims to the reason why its remaining shims cannot be replaced.
	doubts map[string]error
}

// A versionManager owns a folder of shims.
type versionManager interface {
	// choose returns the versions that the shims would run in the folder dir.
	choose(ctx context.Context, dir string) choice
}

// An unsupportedManager is the name of a version manager whose shims cannot be replaced.
type unsupportedManager string

func (name unsupportedManager) choose(context.Context, string) choice {
	return choice{unset: true, doubt: versionUnknown(string(name)+"'s shims do not work in the sandbox", "put the folder of the real program first on PATH")}
}

// A choice is what one version manager selects in one folder.
type choice struct {
	// bins take the place of the shims on PATH.
	bins []string
	// unset is set if no version is configured at all. The shims then stay.
	unset bool
	// doubt is set if some selected version is not among the bins.
	doubt    error
	requests []policies.Request
}

func versionUnknown(problem, next string) error {
	return finding.Finding{Code: finding.ToolVersionUnknown, Problem: problem, Next: next}
}

// SelectVersions finds the versions that the programs on o.Path have in the folder dir. It refuses
// checks that enter a folder with other versions.
func SelectVersions(ctx context.Context, o Options, dir string) (Versions, error) {
	v := Versions{doubts: map[string]error{}}
	var path []string
	for _, folder := range filepath.SplitList(o.Path) {
		manager := o.managerOf(folder)
		if manager == nil {
			if isManaged(folder) && len(o.host().shown(folder)) > 0 {
				v.managed = append(v.managed, folder)
			}
			path, v.withShims = append(path, folder), append(v.withShims, folder)
			continue
		}
		c := manager.choose(ctx, dir)
		for _, other := range o.foldersOfChecks() {
			if other != dir && !slices.Equal(manager.choose(ctx, other).bins, c.bins) {
				return Versions{Path: o.Path}, versionUnknown(
					fmt.Sprintf("the shims in %s select other versions in %s, where a check runs, than in %s", folder, other, dir),
					"select the same versions in both folders, or give that folder a manifest of its own")
			}
		}
		path, v.managed = append(path, c.bins...), append(v.managed, c.bins...)
		if c.unset {
			path = append(path, folder)
		}
		v.withShims, v.Requests = append(append(v.withShims, c.bins...), folder), append(v.Requests, c.requests...)
		v.doubts[folder] = c.doubt
	}
	v.Path = strings.Join(path, ":")
	return v, nil
}

// isManaged reports whether a folder on PATH holds one version of a tool, as nvm, fnm, SDKMAN and
// `mise activate` put it there.
func isManaged(folder string) bool {
	return slices.ContainsFunc([]string{"/versions/", "/installs/", "/candidates/", "/node-versions/", "/fnm_multishells/"}, func(part string) bool {
		return strings.Contains(folder, part)
	})
}

// managerOf returns the version manager that owns a folder of shims, or nil for any other folder.
func (o Options) managerOf(folder string) versionManager {
	root := filepath.Dir(filepath.Clean(folder))
	name := strings.TrimPrefix(filepath.Base(root), ".")
	if filepath.Base(folder) != "shims" && name != "volta" || len(o.host().shown(folder)) == 0 {
		return nil
	}
	switch family, known := envFamilyAt(root); {
	case known:
		return pyenv{envFamily: family, host: o.host(), root: root, reads: o.Reads}
	case fsutil.Exists(root + "/installs"):
		if file := o.host().miseBehind(folder); file != "" {
			return mise{host: o.host(), program: file, root: root}
		}
		return asdf{host: o.host(), root: root}
	case name == "volta", name == "proto":
		return unsupportedManager(name)
	}
	return nil
}

// foldersOfChecks returns the folders that the checks seem to run in.
func (o Options) foldersOfChecks() (dirs []string) {
	for _, words := range o.startedByChecks() {
		dirs = append(dirs, o.Workspace)
		for i, word := range words[1:] {
			if slices.Contains([]string{"cd", "pushd", "-C"}, words[i]) && o.project().folder(filepath.Clean(word)) {
				dirs = append(dirs, o.project().abs(word))
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// Programs yields the known toolchains' programs that path finds in a version manager's folder. The
// sandbox must show them, or a script would silently run the system's version.
//
// shown reports whether the sandbox already shows all of a folder, given by its real path. The
// programs in such a folder are left out, except for links that lead out of it.
func (v Versions) Programs(path string, shown func(folder string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, folder := range v.managed {
			realFolder, _, _ := fsutil.Resolve(folder) // If that fails, the folder lists nothing.
			known := slices.DeleteFunc(listing(folder), func(d fs.DirEntry) bool { return !KnownProgram(d.Name()) })
			slices.SortFunc(known, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
			for _, d := range known {
				file, holder := folder+"/"+d.Name(), realFolder
				if !d.Type().IsRegular() {
					target, _, _ := fsutil.Resolve(file) // Find refuses a broken link.
					holder = filepath.Dir(target)
				}
				if shown(holder) {
					continue
				}
				if found, err := program.Find(d.Name(), "/", path); err == nil && found == file && !yield(d.Name()) {
					return
				}
			}
		}
	}
}

// Check refuses a program whose version inside would differ from the operator's. It judges programs, and
// what the checks start. first are the folders that come before Path. shows reports whether the
// sandbox shows a file.
func (v Versions) Check(o Options, first, programs []string, shows func(file string) bool) error {
	if len(v.managed)+len(v.doubts) == 0 {
		return nil
	}
	for _, words := range o.startedByChecks() {
		programs = append(slices.Clip(programs), words[0])
	}
	folders := slices.Concat(first, v.withShims)
	for _, name := range programs {
		holders := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
			_, err := program.Find(name, "/", folder)
			return err != nil || strings.Contains(name, "/")
		})
		if len(holders) == 0 {
			continue
		}
		if doubt := v.doubts[holders[0]]; doubt != nil {
			return doubt
		}
		if file := holders[0] + "/" + name; slices.Contains(v.managed, holders[0]) && !shows(file) {
			if i := slices.IndexFunc(holders, func(folder string) bool { return shows(folder + "/" + name) }); i >= 0 {
				return versionUnknown(fmt.Sprintf("a check would run %s/%s in place of your %s", holders[i], name, file),
					fmt.Sprintf("add %.100q to requires in the manifest, then run: agentflow trust", name))
			}
		}
	}
	return nil
}

// upFrom returns dir and each folder above it.
func upFrom(dir string) (dirs []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return append(dirs, dir)
}

// versionLines returns the words of each line of a version file, without comments and empty lines.
func versionLines(file string) (lines [][]string) {
	for line := range strings.Lines(text(file)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}
