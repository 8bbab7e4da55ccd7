package toolchain

import (
	"cmp"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A project's own packages are warmed if its sources have a size in this range. Fewer bytes are
// compiled sooner than a cache is copied.
const minOwnBytes, maxOwnBytes = 256 << 10, 256 << 20

// A goModule is one of the project's modules.
type goModule struct {
	// full and bare are versions of go.mod, and local lists modules, as goModForWarmup returns them.
	full, bare string
	local      []string
	sums       string
	vendored   bool
	// files are the paths of the module's files in the tree. sources maps the Go files among them to their imports.
	files   []string
	sources map[string][]string
}

func readGoModule(t Tree, dir string, files []string) goModule {
	m := goModule{
		sums: t.read(path.Join(dir, "go.sum")) + "\n" + t.read("go.work.sum"), vendored: t.read(path.Join(dir, "vendor/modules.txt")) != "",
		files: files, sources: map[string][]string{},
	}
	m.full, m.bare, m.local = goModForWarmup(cmp.Or(t.read(path.Join(dir, "go.mod")), "module warm.invalid"))
	if m.vendored {
		m.files = slices.Concat(files, t.files(path.Join(dir, "vendor")))
		slices.Sort(m.files)
	}
	for _, rel := range m.files {
		if path.Ext(rel) == ".go" && !goIgnores(rel) {
			m.sources[rel] = goImports(t.read(rel))
		}
	}
	return m
}

// imports returns the packages that the module imports from outside the project, a line each.
func (m goModule) imports() string {
	names := map[string]bool{"runtime": true}
	for _, imports := range m.sources {
		for _, name := range imports {
			if name == "C" {
				name = "runtime/cgo"
			}
			// To go, a name such as /folder, ./folder or net/... is not one package.
			if safeWord(name) && name[0] != '/' && name[0] != '.' && !strings.Contains(name, "..") &&
				!strings.Contains("/"+name+"/", "/internal/") && !fsutil.WithinAny(m.local, name) {
				names[name] = true
			}
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), "\n") + "\n"
}

// addOwn adds a copy of the top module to files, beneath prefix, and reports whether it did.
//
// Go's key for a package misses the headers that C or assembly includes from other folders. So the
// copy has no file in those languages, and none that uses cgo. A package without some of its files
// has another key, and the checks compile the real one.
func (m goModule) addOwn(t Tree, files map[string]string, prefix string) bool {
	own, size := map[string]string{}, 0
	queue := slices.Collect(maps.Keys(m.sources))
	for ; len(queue) > 0 && size <= maxOwnBytes; queue = queue[1:] {
		rel := queue[0]
		if _, added := own[rel]; added || slices.Contains([]string{".s", ".S", ".sx", ".swig", ".swigcxx"}, path.Ext(rel)) {
			continue
		}
		content := t.read(rel)
		if path.Ext(rel) == ".go" {
			if slices.Contains(goImports(content), "C") {
				continue
			}
			queue = append(queue, m.embedded(path.Dir(rel), content)...)
		}
		own[rel], size = content, size+len(content)
	}
	if size < minOwnBytes || size > maxOwnBytes {
		return false
	}
	own["go.mod"], own["go.sum"] = m.full, m.sums
	if m.vendored {
		own["vendor/modules.txt"] = t.read("vendor/modules.txt")
	}
	for rel, content := range own {
		files[prefix+rel] = content
	}
	return true
}

// embedded returns the files that a Go file in dir embeds.
func (m goModule) embedded(dir, source string) (rels []string) {
	for _, rest := range strings.Split(source, "\n//go:embed ")[1:] {
		line, _, _ := strings.Cut(rest, "\n")
		for word := range strings.FieldsSeq(line) {
			pattern := path.Join(dir, strings.TrimPrefix(strings.Trim(word, "\"`"), "all:"))
			stem := pattern[:strings.IndexAny(pattern+"*", "*?[")]
			first, _ := slices.BinarySearch(m.files, stem)
			for _, rel := range m.files[first:] {
				if !strings.HasPrefix(rel, stem) {
					break
				}
				names := strings.Split(rel, "/")
				if match, _ := path.Match(pattern, path.Join(names[:min(len(names), strings.Count(pattern, "/")+1)]...)); match {
					rels = append(rels, rel)
				}
			}
		}
	}
	return rels
}

// goImports returns what a Go file imports, as far as it can be read.
func goImports(source string) (names []string) {
	file, _ := parser.ParseFile(token.NewFileSet(), "", source, parser.ImportsOnly|parser.SkipObjectResolution)
	for _, spec := range file.Imports {
		if name, err := strconv.Unquote(spec.Path.Value); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// goModuleFolders returns the folders of the modules among a project's files. Loose Go files count as one module.
func goModuleFolders(files []string) (folders []string) {
	for _, rel := range files {
		if path.Base(rel) == "go.mod" && !goIgnores(rel) {
			folders = append(folders, path.Dir(rel))
		}
	}
	if folders == nil {
		return []string{"."}
	}
	return folders
}

// goIgnores reports whether go leaves a path out of ./... for one of its names.
func goIgnores(rel string) bool {
	return slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool {
		return name == "testdata" || name[0] == '_' || name[0] == '.'
	})
}

// goModuleOf returns the innermost of the modules' folders that holds a file, or "".
func goModuleOf(modules []string, rel string) string {
	for rel != "." {
		if rel = path.Dir(rel); slices.Contains(modules, rel) {
			return rel
		}
	}
	return ""
}

// goModForWarmup returns two versions of a go.mod. full lacks the modules that are replaced by a
// folder, whose files can change. bare has no dependencies. local lists the module and those left out of full.
func goModForWarmup(content string) (full, bare string, local []string) {
	subject := func(line string) string {
		for word := range strings.FieldsSeq(line) {
			if !slices.Contains([]string{"module", "require", "replace"}, word) {
				return strings.Trim(word, `"`)
			}
		}
		return ""
	}
	var kept []string
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "//")
		line = strings.TrimSpace(line)
		_, target, replaces := strings.Cut(line, "=>")
		words := strings.Fields(target)
		if replaces && (len(words) != 2 || !safeWord(words[0]) || words[0][0] == '.' || words[0][0] == '/') {
			local = append(local, subject(line))
		} else if line != "" {
			kept = append(kept, line)
		}
	}
	for _, line := range kept {
		if !slices.Contains(local, subject(line)) {
			full += line + "\n"
		}
		switch strings.Fields(line)[0] {
		case "module":
			local, bare = append(local, subject(line)), bare+line+"\n"
		case "go", "toolchain":
			bare += line + "\n"
		}
	}
	return full, bare, local
}
