package toolchain

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
)

// importMapping captures a module and its path, as the import hook of setuptools has them in
// MAPPING = {'pkg': '/src/pkg'}, and that of hatch and pdm in map_module('pkg', '/src/pkg/__init__.py').
var importMapping = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`'([\pL\pN_]+(?:\.[\pL\pN_]+)*)'[:,] (?:'(/[^']*)'|"(/[^"]*)")`)
})

// editable returns what is installed from the workspace into the virtual environment at the absolute
// path venv, with `pip install -e` or the like. folders are on Python's path. modules maps the
// dotted names that an import hook finds to their files or folders. The paths are relative to the workspace.
func (p project) editable(venv string) (folders []string, modules map[string]string) {
	modules = map[string]string{}
	for _, lib := range entries(venv+"/lib", "python*") {
		site := lib + "/site-packages"
		for _, file := range entries(site, "*.pth") {
			for line := range strings.Lines(text(file)) {
				if rel, inside := fsutil.Rel(p.dir, filepath.Clean(strings.TrimSpace(line))); inside && !strings.Contains(rel, ":") {
					folders = append(folders, rel)
				}
			}
		}
		for _, file := range entries(site, "_*editable*.py") {
			for _, found := range importMapping().FindAllStringSubmatch(text(file), -1) {
				if rel, inside := fsutil.Rel(p.dir, filepath.Clean(strings.TrimSuffix(found[2]+found[3], "/__init__.py"))); inside {
					if !p.has(rel) {
						rel += ".py" // setuptools leaves the extension out.
					}
					modules[found[1]] = rel
				}
			}
		}
	}
	return folders, modules
}

// isEditable reports whether any of the workspace is installed into venv in that way.
func (p project) isEditable(venv string) bool {
	folders, modules := p.editable(venv)
	return len(folders)+len(modules) > 0
}

// redirectImports returns a PYTHONPATH under which what is installed from the workspace comes from
// its copy at root. It links each module of an import hook into dir.
func (p project) redirectImports(venv, root, dir string) (env []string, err error) {
	folders, modules := p.editable(venv)
	var path, linked []string
	for _, rel := range folders {
		path = append(path, filepath.Join(root, rel))
	}
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		link := filepath.Join(dir, strings.ReplaceAll(name, ".", "/"))
		if fsutil.WithinAny(linked, link) {
			continue // It would be made through its package's link, in the copy itself.
		}
		if linked = append(linked, link); filepath.Ext(modules[name]) == ".py" {
			link += ".py"
		}
		if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
			return nil, err
		}
		if err := os.Symlink(filepath.Join(root, modules[name]), link); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	if len(linked) > 0 {
		path = append(path, dir)
	}
	if len(path) == 0 {
		return nil, nil
	}
	return []string{"PYTHONPATH=" + strings.Join(path, ":")}, nil
}
