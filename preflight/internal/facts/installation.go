package facts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/paths"
)

// An installation is what one program needs besides its own file.
type installation struct {
	shown []paths.Resolved
	// private are paths beneath the shown ones that stay hidden.
	private []string
}

// An installationFinder finds the installations of programs. home is HOME's real path.
type installationFinder struct {
	home string
	// byFolder holds the installations that include their whole bin folder. Every program in such a
	// folder has the same installation, so its prefix is examined only once.
	byFolder map[string]installation
}

// of guesses from the usual layouts which paths belong to a program.
// Except for a macOS bundle it returns parts of a prefix and never the whole, because
// the prefix may be ~/.cargo with its credentials, or a project with its own secrets.
func (f installationFinder) of(file string) (in installation) {
	if dir := bundle(file); dir != "" && !fsutil.Within(dir, f.home) {
		return installation{[]paths.Resolved{{Real: dir}}, privateIn(dir)}
	}
	if strings.Contains(file, "/node_modules/") {
		in.shown = nodePackages(file)
		for _, r := range in.shown {
			in.private = append(in.private, toolchain.SettingsWithTokens(r.Real)...)
		}
		return in
	}
	if target := paths.Resolve("/", toolchain.ScriptTarget(file)); target.Info != nil && isPackaged(target.Real) {
		// pnpm writes a script where npm makes a link.
		in.shown = slices.Concat([]paths.Resolved{{Real: file}, target}, nodePackages(target.Real))
		return in
	}
	dir := filepath.Dir(file)
	in, examined := f.byFolder[dir]
	if !examined {
		in = prefixInstallation(file, f.home)
		if slices.ContainsFunc(in.shown, func(r paths.Resolved) bool { return r.Typed == dir }) {
			f.byFolder[dir] = in
		}
	}
	return installation{slices.Clip(in.shown), slices.Clip(in.private)}
}

// prefixInstallation returns the parts of the folder above the program's own that belong to the program.
func prefixInstallation(file, home string) (in installation) {
	prefix := filepath.Dir(filepath.Dir(file))
	if parts := toolchain.DistributionParts(prefix); parts != nil && !fsutil.Within(prefix, home) {
		return installation{shown: existing(parts)}
	}
	parts := prefixParts(file, home)
	if parts == nil {
		parts = program.Libraries(file, prefix)
	}
	for _, part := range parts {
		if r := paths.Resolve(prefix, part); r.Info != nil && fsutil.Within(prefix, r.Real) {
			in.shown = append(in.shown, r)
		}
	}
	if fsutil.Exists(prefix + "/pipx_metadata.json") { // pipx keeps one pip for all its environments.
		in.shown = append(in.shown, existing([]string{prefix + "/../../shared/lib"})...)
	}
	if len(in.shown) > 0 {
		in.private = privateIn(prefix)
	}
	in.shown = slices.DeleteFunc(in.shown, func(r paths.Resolved) bool { return slices.Contains(in.private, r.Typed) })
	return in
}

// isPackaged reports whether file belongs to a Node package, or to the copy of itself that pnpm's installer makes.
func isPackaged(file string) bool {
	return strings.Contains(file, "/node_modules/") || strings.Contains(file, "/.tools/pnpm-exe/")
}

// prefixParts returns the paths that belong to the program, relative to the folder above its own.
// A folder that unrelated programs share, such as ~/.local/bin, is never among them. It returns nil
// if the layout is unknown.
func prefixParts(file, home string) []string {
	dir := filepath.Dir(file)
	prefix, base := filepath.Dir(dir), filepath.Base(dir)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return fsutil.Exists(prefix + "/" + part) })
	}
	libraries := []string{"lib", "lib64", "libexec", "include", "share"}
	all := append([]string{"bin", "sbin"}, libraries...)
	switch {
	case fsutil.Within(prefix, home), paths.Reserved(prefix):
		return nil
	case base == "shims": // pyenv, rbenv and their like
		return append(all, "shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d")
	case base != "bin" && base != "sbin" && base != "libexec":
		return nil
	case has("pyvenv.cfg"): // A virtual environment, such as pipx and uv make for each tool.
		return append(all, "pyvenv.cfg")
	case has("pkg/tool"): // Go
		return append(all, "pkg", "src", "go.env", "VERSION")
	case has("jmods", "lib/modules"): // Java
		return append(all, "conf", "jmods", "release")
	case has("conda-meta"):
		return append(all, toolchain.CondaCertificates...)
	case has("lib/node_modules") && filepath.Base(file) == "node": // The rest of bin and lib is what `npm install -g` added.
		return append(program.Libraries(file, prefix), "include/node",
			"bin/npm", "bin/npx", "bin/corepack", "lib/node_modules/npm", "lib/node_modules/corepack")
	case userData(prefix + "/share"), has("lib/node_modules"):
		// share/NAME is left out, since a tool keeps the user's logins there.
		parts := append(program.Libraries(file, prefix), "lib/"+filepath.Base(file), "libexec/"+filepath.Base(file))
		for _, r := range pythonLibrary(file) {
			parts = append(parts, r.Real)
		}
		return parts
	case !has(libraries...):
		return nil
	case filepath.Dir(prefix) == home, has(".git"): // Such as ~/dotfiles or a project, whose bin holds the user's own scripts.
		return libraries
	}
	return all
}

// bundle returns the macOS bundle folder that the program needs all of, or "":
// a framework's version, or the Contents of a JDK, which has Info.plist and
// MacOS/libjli.dylib beside Home.
func bundle(file string) string {
	if jdk, _, found := strings.Cut(file, "/Contents/Home/"); found && fsutil.Exists(jdk+"/Contents/Home/release") {
		return jdk + "/Contents"
	}
	return toolchain.FrameworkVersion(file)
}

// userData reports whether dir is where every program keeps the user's data.
func userData(dir string) bool {
	return slices.ContainsFunc([]string{"~/.local/share", os.Getenv("XDG_DATA_HOME")}, func(data string) bool {
		return paths.Resolve("/", data).Real == paths.Resolve("/", dir).Real
	})
}

// pythonLibrary returns the standard library and libpython of the interpreter file, to which a
// project's virtual environment links. They hold nothing private. A framework's Python cannot
// start without the rest of its version folder, so it gets the whole folder.
//
// The python preset shows more, such as headers and conda's libraries. This function applies
// to any path that the repository names, with no preset, and so must stay this narrow.
func pythonLibrary(file string) (shown []paths.Resolved) {
	if !toolchain.IsPython(filepath.Base(file)) {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(file))
	lib, found := prefix+"/lib", false
	listing, _ := os.ReadDir(lib) // Without that folder there is nothing to show.
	for _, d := range listing {
		name := d.Name()
		standard := strings.HasPrefix(name, "python") && fsutil.Exists(lib+"/"+name+"/os.py")
		if standard && toolchain.FrameworkVersion(file) == prefix {
			return []paths.Resolved{{Real: prefix}}
		}
		if standard || strings.HasPrefix(name, "libpython") {
			if r := paths.Resolve(lib, name); fsutil.Within(lib, r.Real) {
				shown, found = append(shown, r), found || standard
			}
		}
	}
	if !found {
		return nil
	}
	return shown
}
