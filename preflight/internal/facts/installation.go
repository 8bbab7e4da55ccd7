package facts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/paths"
)

// A programSearch finds the installations of programs, by looking for them as the worker would.
type programSearch struct {
	workspace string
	// dir and path are the worker's working folder and PATH.
	dir, path string
	// firstByOperator is set if the operator, and not the repository, chose the first program.
	firstByOperator bool
	// agentFile is the agent's CLI, whose adapter lists its installation.
	agentFile string
}

func (w worker) search(project job.Project, env []string) programSearch {
	return programSearch{
		workspace: project.Workspace, dir: filepath.Join(project.Workspace, w.start), path: program.PathIn(env),
		firstByOperator: w.byOperator || w.agentFile != "", agentFile: w.agentFile,
	}
}

// installations returns the paths that the programs and their interpreters need to read. These
// need no consent, so the repository must not be able to choose them. A program brings its
// installation only if the operator's PATH or command line leads to it. A program that the
// repository names by path brings only its own file or, if it is Python, its standard library.
func (s programSearch) installations(programs []string, system System) (shown []paths.Resolved) {
	inWorkspace := func(p string) bool { return fsutil.Within(s.workspace, p) }
	for i, first := range programs {
		// byOperator[depth] says whether the operator's own files named the program at that depth.
		// Depth 0 is the program, depth 1 its interpreter, and so on.
		byOperator := []bool{i == 0 && s.firstByOperator}
		// A program that cannot be run is reported later, from inside the sandbox.
		_ = program.Walk(first, s.dir, s.path, func(name, file string, depth int) {
			r := paths.Resolve("/", file)
			inProject := inWorkspace(r.Real) || slices.ContainsFunc(r.Links, inWorkspace)
			trusted := !inProject && (byOperator[depth] || !strings.Contains(name, "/"))
			byOperator, shown = append(byOperator[:depth+1], trusted), append(shown, r)
			switch {
			case system.Shows(r.Real), name == s.agentFile:
			case trusted:
				shown = append(shown, installation(r.Real, system.Home)...)
			default:
				shown = append(shown, pythonLibrary(r.Real)...)
			}
			// A virtual environment's python is a link, and its packages lie beside that link.
			for _, link := range r.Links {
				if trusted && fsutil.Exists(filepath.Dir(filepath.Dir(link))+"/pyvenv.cfg") {
					shown = append(shown, installation(link, system.Home)...)
				}
			}
		})
	}
	return shown
}

// installation guesses from the usual layouts which folders belong to a program.
// Except for a macOS bundle it returns parts of a prefix and never the whole, because
// the prefix may be ~/.cargo with its credentials, or a project with its own secrets.
func installation(file, home string) (shown []paths.Resolved) {
	if dir := bundle(file); dir != "" && !fsutil.Within(dir, home) {
		return []paths.Resolved{{Real: dir}}
	}
	if modules, _, found := strings.Cut(file, "/node_modules/"); found {
		return []paths.Resolved{{Real: modules + "/node_modules"}}
	}
	dir := filepath.Dir(file)
	prefix, parts := filepath.Dir(dir), []string{"bin", "sbin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"}
	switch base := filepath.Base(dir); {
	case fsutil.Within(prefix, home), paths.Reserved(prefix):
		return nil
	case base == "shims": // pyenv, rbenv and their like
		parts = append(parts, "shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d")
	case base != "bin" && base != "sbin" && base != "libexec":
		return nil
	case fsutil.Exists(prefix + "/pkg/tool"): // Go
		parts = append(parts, "pkg", "src", "go.env", "VERSION")
	case fsutil.Exists(prefix + "/jmods"), fsutil.Exists(prefix + "/lib/modules"): // Java
		parts = append(parts, "conf", "jmods", "release")
	case !userData(prefix + "/share"):
		parts = append(parts, "share")
	}
	for _, part := range parts {
		if r := paths.Resolve(prefix, part); r.Info != nil && fsutil.Within(prefix, r.Real) {
			shown = append(shown, r)
		}
	}
	return shown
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
	if !strings.HasPrefix(filepath.Base(file), "python") {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(file))
	lib := prefix + "/lib"
	listing, _ := os.ReadDir(lib) // Without that folder there is nothing to show.
	for _, d := range listing {
		name := d.Name()
		standard := strings.HasPrefix(name, "python") && fsutil.Exists(lib+"/"+name+"/os.py")
		if standard && toolchain.FrameworkVersion(file) == prefix {
			return []paths.Resolved{{Real: prefix}}
		}
		if standard || strings.HasPrefix(name, "libpython") {
			if r := paths.Resolve(lib, name); fsutil.Within(lib, r.Real) {
				shown = append(shown, r)
			}
		}
	}
	return shown
}
