package agent

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
	"agentflow/internal/base/program"
)

// An Install is a CLI on this machine.
type Install struct {
	// File is the real path of the program to start.
	File string
	// Read holds the real paths that the program must read, not counting its interpreters.
	Read []string
}

// Find looks for the CLI in the folders of path, and runs nothing. It skips any copy in the
// workspace, since the repository or an earlier worker could have put it there.
func (a *Adapter) Find(path, workspace string) (Install, error) {
	roots := []string{filepath.Clean(workspace)}
	if resolved, err := fsutil.Canonical(workspace); err == nil {
		roots = append(roots, resolved)
	}
	inside := func(p string) bool { return fsutil.WithinAny(roots, p) }
	problem := finding.Finding{
		Code:    finding.ProviderMissing,
		Problem: fmt.Sprintf("%s (%s) is not on PATH", a.title, a.name),
		Next:    "install it outside the project, for example with: npm install -g " + a.npm,
	}
	for _, folder := range filepath.SplitList(path) {
		found, err := program.Find(a.name, "", folder)
		if err != nil {
			continue
		}
		file, links, err := fsutil.Resolve(found)
		if err != nil {
			continue
		}
		install := a.layout(file)
		if !slices.ContainsFunc(slices.Concat(links, install.Read, []string{file}), inside) {
			return install, nil
		}
		problem.Code = finding.ProviderInWorkspace
		problem.Problem = fmt.Sprintf("the only %s on PATH, %s, comes from inside the workspace", a.name, found)
	}
	return Install{}, problem
}

// layout returns the program to start and the paths to grant, for the CLI that was found at file.
func (a *Adapter) layout(file string) Install {
	if before, _, ok := strings.Cut(file, "/node_modules/"+a.npm+"/"); ok {
		modules := before + "/node_modules"
		// The npm package's script only starts this binary. When the binary is started directly,
		// the worker needs no Node, and signals reach the CLI without a relay.
		if binary := a.platformBinary(modules); binary != "" {
			return a.standalone(binary)
		}
		return Install{File: file, Read: []string{filepath.Join(modules, a.npm)}}
	}
	return a.standalone(file)
}

// platformBinary returns the CLI's native binary, or "". It looks where Node would: first in the
// package's own node_modules, as after a global install, and then next to the package.
func (a *Adapter) platformBinary(modules string) string {
	// A Node that runs under emulation installs the other architecture's package.
	arches := []string{"x64", "arm64"}
	if runtime.GOARCH == "arm64" {
		slices.Reverse(arches)
	}
	for _, dir := range []string{filepath.Join(modules, a.npm, "node_modules"), modules} {
		for _, arch := range arches {
			for _, suffix := range a.platforms(platform.OS, arch) {
				if file := runnable(filepath.Join(dir, a.npm+"-"+suffix), a.binary); file != "" {
					return file
				}
			}
		}
	}
	return ""
}

// runnable returns the real path of the first match of pattern in dir whose dynamic loader is
// installed, or "". The check chooses between a glibc build and a musl build.
func runnable(dir, pattern string) string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are constants.
	for _, match := range matches {
		file, err := fsutil.Canonical(filepath.Join(dir, match))
		if err == nil && program.Walk(file, "", "", func(string, string, int) {}) == nil {
			return file
		}
	}
	return ""
}

// standalone returns the Install of a CLI that needs no npm package. For a lone binary it grants
// only the file, because the folder may be one such as ~/bin.
func (a *Adapter) standalone(file string) Install {
	if a.companions == nil {
		return Install{File: file, Read: []string{file}}
	}
	return Install{File: file, Read: a.companions(file)}
}

// VersionCommand returns a command that prints the CLI's version, and the variables to add to its
// environment. A CLI that unpacks itself on first use does so into cache, which later runs only
// read.
func (a *Adapter) VersionCommand(i Install, cache string) (argv, env []string) {
	if a.versionEnv != nil {
		env = a.versionEnv(cache)
	}
	return slices.Concat([]string{i.File}, a.versionArgs, []string{"--version"}), env
}

// CheckVersion returns the version in the output of VersionCommand. It fails if there is no
// version, or if the version is too old.
func (a *Adapter) CheckVersion(output string) (version string, err error) {
	for line := range strings.Lines(output) {
		version, starts := strings.CutPrefix(strings.TrimSpace(line), a.banner[0])
		version, ends := strings.CutSuffix(version, a.banner[1])
		if !starts || !ends || parseVersion(version) == nil {
			continue
		}
		if olderThan(version, a.minVersion) {
			return version, finding.Finding{
				Code:    finding.ProviderTooOld,
				Problem: fmt.Sprintf("%s is version %s; agentflow needs %s or newer", a.title, version, a.minVersion),
				Next:    "update it, for example with: npm install -g " + a.npm + "@latest",
			}
		}
		return version, nil
	}
	return "", finding.Finding{
		Code:    finding.ProviderVersionUnknown,
		Problem: fmt.Sprintf("%s --version did not print a version of %s: %q", a.name, a.title, oneLine(output)),
		Next:    "put the program itself first on PATH, ahead of any wrapper or version manager's shim, or reinstall it",
	}
}

// olderThan reports whether version is known, and comes before release.
func olderThan(version, release string) bool {
	have := parseVersion(version)
	return have != nil && slices.Compare(have, parseVersion(release)) < 0
}

// parseVersion returns the three numbers of a version such as 1.2.3-beta.1, or nil.
func parseVersion(version string) (out []int) {
	release, _, _ := strings.Cut(version, "-")
	for part := range strings.SplitSeq(release, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil
		}
		out = append(out, n)
	}
	if len(out) != 3 {
		return nil
	}
	return out
}
