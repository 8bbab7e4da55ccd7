package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

const maxLinks = 8

// venvs returns the workspace's virtual environments.
func (o Options) venvs() []string {
	return o.dependencies(func(rel string) bool { return o.project().has(rel + "/pyvenv.cfg") })
}

// sharedVenv returns the virtual environment of the monorepo around the workspace, as a relative
// path, or "". A read path must show it.
func (o Options) sharedVenv() string {
	for up, dir := range o.project().upToRepository() {
		if up > 0 && fsutil.Exists(dir+"/.venv/pyvenv.cfg") && fsutil.WithinAny(o.Reads, dir+"/.venv") {
			return strings.Repeat("../", up) + ".venv"
		}
	}
	return ""
}

// interpreter returns the paths that a virtual environment needs from its base Python. The
// repository controls where the environment points, so the target must prove to be a Python installation.
func (o Options) interpreter(venv string) (read []string) {
	p := o.project()
	file := p.abs(venv + "/bin/python")
	for range maxLinks {
		target, err := os.Readlink(file)
		if err != nil || !fsutil.Within(o.Workspace, file) && !fsutil.Within(p.abs(venv), file) {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(file), target)
		}
		file = filepath.Clean(target)
	}
	// An environment made with --copies has no link. Its home setting names the base Python's folder.
	home := settings(text(p.abs(venv + "/pyvenv.cfg")))["home"]
	for _, candidate := range o.host().shown(file, home+"/python3", home+"/python") {
		if library := pythonRuntime(candidate); len(library) > 0 {
			return o.host().shown(append(library, candidate)...)
		}
	}
	return nil
}

// CondaCertificates are the public files that conda's OpenSSL reads, relative to the prefix.
var CondaCertificates = []string{"ssl/cacert.pem", "ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf"}

// pythonRuntime returns the libraries and headers of the Python installation whose interpreter
// is file. It returns nothing if file is not a Python interpreter. For conda it returns all of
// lib, and the time zones, terminal descriptions and certificates.
func pythonRuntime(file string) (parts []string) {
	file, err := fsutil.Canonical(file)
	if err != nil || !strings.HasPrefix(filepath.Base(file), "python") || filepath.Base(filepath.Dir(file)) != "bin" {
		return nil
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return nil
	}
	prefix, standard := filepath.Dir(filepath.Dir(file)), false
	for _, dir := range []string{"lib", "lib64", "include"} {
		for _, p := range entries(filepath.Join(prefix, dir), "python*") {
			if library := fsutil.Exists(p+"/os.py") && fsutil.Exists(p+"/encodings/__init__.py"); library || fsutil.Exists(p+"/Python.h") {
				parts, standard = append(parts, p), standard || library
			}
		}
		parts = append(parts, entries(filepath.Join(prefix, dir), "libpython*")...)
	}
	switch {
	case !standard:
		return nil
	case FrameworkVersion(file) == prefix:
		return []string{prefix}
	case fsutil.Exists(prefix + "/conda-meta"): // It brings its own C libraries, which read their data from the prefix.
		for _, part := range append([]string{"lib", "share/zoneinfo", "share/terminfo"}, CondaCertificates...) {
			parts = append(parts, prefix+"/"+part)
		}
	}
	return slices.DeleteFunc(parts, func(p string) bool {
		target, err := fsutil.Canonical(p)
		return err != nil || target == prefix || !fsutil.Within(prefix, target)
	})
}

// FrameworkVersion returns the folder NAME.framework/Versions/VERSION that holds
// the real path file, or "". A program there needs the whole folder: Python's
// bin/python3 only loads the library Python and starts Resources/Python.app
// (python/cpython, Mac/Tools/pythonw.c).
func FrameworkVersion(file string) string {
	const marker = ".framework/Versions/"
	framework, rest, _ := strings.Cut(file, marker)
	if version, _, holds := strings.Cut(rest, "/"); holds {
		return framework + marker + version
	}
	return ""
}

// entries is filepath.Glob for a folder whose own path is not a pattern.
func entries(dir, pattern string) (paths []string) {
	listing, _ := os.ReadDir(dir + "/.") // The dot keeps a named pipe from being opened.
	for _, d := range listing {
		if match, _ := filepath.Match(pattern, d.Name()); match {
			paths = append(paths, filepath.Join(dir, d.Name()))
		}
	}
	return paths
}
