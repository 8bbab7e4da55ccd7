package facts

import (
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/paths"
)

// nodePackages returns the installed package that holds file, and the packages that it depends
// on. It returns nothing for a file outside node_modules. The folder's other packages are other
// tools, which may be private.
func nodePackages(file string) (shown []paths.Resolved) {
	const modules = "/node_modules/"
	top, _, found := strings.Cut(file, modules)
	if !found {
		return nil
	}
	at := strings.LastIndex(file, modules) + len(modules)
	name, rest, _ := strings.Cut(file[at:], "/")
	if strings.HasPrefix(name, "@") {
		scoped, _, _ := strings.Cut(rest, "/")
		name += "/" + scoped
	}
	// `npm install -g` nests each tool's dependencies inside the tool.
	nested := filepath.Base(top) == "lib" && at == len(top)+len(modules)
	own := paths.Resolve("/", file[:at]+name)
	shown = []paths.Resolved{own}
	seen := map[string]bool{own.Typed: true}
	for queue := []string{own.Real}; len(queue) > 0; queue = queue[1:] {
		for _, dependency := range toolchain.NodeDependencies(queue[0]) {
			r := findNodePackage(top, queue[0], dependency)
			if r.Info == nil || seen[r.Typed] || nested && fsutil.Within(own.Real, r.Typed) {
				continue
			}
			seen[r.Typed], shown, queue = true, append(shown, r), append(queue, r.Real)
		}
	}
	return slices.Clip(shown)
}

// findNodePackage looks for a package as Node does from the folder dir, but not above top.
func findNodePackage(top, dir, name string) paths.Resolved {
	for ; fsutil.Within(top, dir) && dir != "/"; dir = filepath.Dir(dir) {
		if r := paths.Resolve(dir, "node_modules/"+name); r.Info != nil && fsutil.Within(top+"/node_modules", r.Real) {
			return r
		}
	}
	return paths.Resolved{}
}
