package preflight

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
)

// installations returns what the job's programs need to be readable. This needs
// no consent, so the repository must not be able to steer it: a program brings
// its installation only if the operator's PATH or own command line leads to it.
// One that the repository names by path brings only its own file.
func (f *facts) installations(j *job.Job) (shown []resolved) {
	if j.Image != nil {
		return nil
	}
	for i, first := range j.Programs {
		// For each depth, whether the name there comes from the operator's own files.
		operators := []bool{i == 0 && (len(f.request.Command) > 0 || j.Agent != nil)}
		// What cannot be run here is reported from inside the sandbox.
		_ = program.Walk(first, filepath.Join(j.Workspace, j.Start), program.PathIn(j.WorkerEnv), func(name, file string, depth int) {
			r := resolve("/", file)
			own := fsutil.Within(j.Workspace, r.real) || slices.ContainsFunc(r.links, func(link string) bool { return fsutil.Within(j.Workspace, link) })
			vouched := !own && (operators[depth] || !strings.Contains(name, "/"))
			operators, shown = append(operators[:depth+1], vouched), append(shown, r)
			switch {
			case f.inSystem(r.real):
			case j.Agent != nil && name == j.Agent.Install.File: // Its adapter knows its layout.
			case vouched:
				shown = append(shown, f.installation(r.real)...)
			default:
				for _, library := range toolchain.PythonLibrary(r.real) {
					shown = append(shown, resolve("/", library))
				}
			}
			// A virtual environment's python is a link, and its packages lie beside that link.
			for _, link := range r.links {
				if vouched && fsutil.Exists(filepath.Dir(filepath.Dir(link))+"/pyvenv.cfg") {
					shown = append(shown, f.installation(link)...)
				}
			}
		})
	}
	return shown
}

// installation guesses from the usual layouts which folders belong to a program.
// Outside a macOS bundle it names parts of a prefix, never the whole, which may
// be ~/.cargo with its credentials or a project with its own secrets.
func (f *facts) installation(file string) (shown []resolved) {
	if dir := bundle(file); dir != "" && !fsutil.Within(dir, f.home) {
		return []resolved{{real: dir}}
	}
	if modules, _, found := strings.Cut(file, "/node_modules/"); found {
		return []resolved{{real: modules + "/node_modules"}}
	}
	dir := filepath.Dir(file)
	prefix, parts := filepath.Dir(dir), []string{"bin", "sbin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"}
	switch base := filepath.Base(dir); {
	case fsutil.Within(prefix, f.home), reserved(prefix):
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
		if r := resolve(prefix, part); r.info != nil && fsutil.Within(prefix, r.real) {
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
		return resolve("/", data).real == resolve("/", dir).real
	})
}
