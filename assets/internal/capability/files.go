package capability

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// A role says how a file is interpreted, such as Markdown or MCP configuration.
type role string

const (
	markdown    role = "markdown"
	mcp         role = "mcp"
	lsp         role = "lsp"
	hooks       role = "hooks"
	settings    role = "settings"
	monitors    role = "monitors"
	manifest    role = "manifest"
	marketplace role = "marketplace"
	openai      role = "openai"
	npm         role = "npm"
	npmPackage  role = "npm package"
	rules       role = "rules"
	runnable    role = "runnable"
)

// maxParsed is the maximum number of bytes parsed for one asset. A file that links repeat can count
// more than once.
const maxParsed = 32 << 20

// A reading identifies one way of reading one file, so that the work is not repeated.
type reading struct {
	file   *filetree.File
	role   role
	root   string
	loaded bool
}

// roleOf returns the role of the file at a case-folded path, or "" if it has none.
func roleOf(name string) role {
	base, dir, ext := path.Base(name), path.Base(path.Dir(name)), path.Ext(name)
	switch {
	case ext == ".md", ext == ".mdx", ext == ".markdown":
		return markdown
	case slices.Contains(mcpFiles, base):
		return mcp
	case base == ".lsp.json", base == "lsp.json":
		return lsp
	case base == "package.json":
		return npm
	case base == "hooks.json", catalogNames().isHooks(name):
		return hooks
	case base == "monitors.json":
		return monitors
	case base == "plugin.json" && (dir == "." || pluginRootOf(name) != ""):
		return manifest
	case base == "marketplace.json":
		return marketplace
	case dir == "agents" && (base == "openai.yaml" || base == "openai.yml"):
		return openai
	case catalogNames().isSettings(name):
		return settings
	case ext == ".rules" && among(dir, ". rules"):
		return rules
	}
	return ""
}

// pluginRootOf returns the plugin's folder if name is the path of a plugin manifest, and otherwise
// "".
func pluginRootOf(name string) string {
	for _, m := range catalogNames().manifests {
		if strings.HasSuffix("/"+fsutil.Fold(name), "/"+m) {
			return path.Join(name, strings.Repeat("../", strings.Count(m, "/")+1))
		}
	}
	return ""
}

// agentsLoad reports whether agents load a file. name is case-folded, and relative to the root of
// its plugin or asset.
func agentsLoad(name string, r role) bool {
	switch r {
	case markdown:
		return path.Base(name) == "skill.md" || isPluginComponent(name)
	case openai:
		return true
	}
	return !strings.Contains(name, "/") || slices.Contains(catalogNames().loadedFolders, path.Dir(name))
}

// A deriver walks one asset's tree.
type deriver struct {
	tree      *filetree.Tree
	kind, rel string
	mentions  bool

	out     *collector
	servers []Server
	done    map[reading]bool
	// serverScript, loaded and firstFile are candidates for the entry point.
	serverScript, firstLoaded, firstFile string
	// hasServer is set if the asset declares an MCP server that starts with it.
	hasServer bool
}

// A source is one file together with the asset that holds it. Its methods read declarations, which
// can name commands and other files of the asset.
type source struct {
	*deriver
	file fileScan
	// root is the folder that ${CLAUDE_PLUGIN_ROOT} stands for.
	root string
	// external is set if the file describes a plugin outside this asset.
	external bool
	// startsServers is set if loading the asset starts the servers that the file declares.
	startsServers bool
}

// A view is a file with one of the paths that lead to it. Links can give a file several paths.
type view struct {
	name string
	file *filetree.File
}

// derive visits every file of the asset, and returns the deriver that holds the results.
func derive(t *filetree.Tree, kind, rel string, mentions bool) *deriver {
	d := &deriver{
		tree: t, kind: kind, rel: rel, mentions: mentions, done: map[reading]bool{},
		out: &collector{rel: rel, single: t.Single, budget: maxParsed, found: map[[2]string]Capability{}},
	}
	if kind == "" {
		d.kind = Classify(t)
	}
	views := d.views(nil, "", t.Files, 0)
	roots := map[string]bool{".": true}
	for _, v := range views {
		if strings.EqualFold(path.Ext(v.name), ".json") {
			owner := pluginRootOf(v.name)
			roots[owner] = true
			if owner == "." {
				d.kind = "plugin"
			}
		}
	}
	for _, v := range views {
		s := source{deriver: d, file: fileScan{out: d.out, path: v.name}, root: path.Dir(v.name)}
		for !roots[s.root] {
			s.root = path.Dir(s.root)
		}
		d.firstFile = cmp.Or(d.firstFile, v.name)
		s.visit(v.file)
	}
	return d
}

// views appends a view of each file to all, and follows links to files and folders. If files were
// reached through a link to a folder, via is the link's path and cut is the length of its target's
// path. via then replaces that prefix in each file's path.
func (d *deriver) views(all []view, via string, files []filetree.File, cut int) []view {
	for i := range files {
		f := &files[i]
		s := fileScan{out: d.out, path: via + f.Path[cut:], loaded: true}
		if len(all) > 4*filetree.MaxEntries || strings.Count(s.path, "/") > 64 || d.out.budget < 0 {
			s.unparsable(0, "links to folders repeat too many files")
			d.out.budget = -1
			break
		}
		if f.Kind != filetree.Link {
			all = append(all, view{s.path, f})
			continue
		}
		target := d.tree.Real(f.Path)
		if linked := d.tree.Find(target); linked != nil {
			all = append(all, view{s.path, linked})
			continue
		}
		d.out.budget -= 1 << 10
		if target != "" && workspace.InDependencies(f.Path) == "" {
			s.add("link", f.Path+" -> "+string(f.Data), 0)
			if !fsutil.Within(target, f.Path) {
				all = d.views(all, s.path, d.tree.Under(target), len(target))
			}
		}
	}
	return all
}

// visit reports the capabilities of one file.
func (s source) visit(f *filetree.File) {
	name := fsutil.Fold(s.file.path)
	if folder := workspace.InDependencies(s.file.path); folder != "" {
		s.dependency(folder, name, f)
		return
	}
	r := roleOf(name)
	if s.root != "." {
		name = fsutil.Fold(s.file.path[len(s.root)+1:])
	}
	s.file.loaded = s.tree.Single || agentsLoad(name, r)
	s.startsServers = s.file.loaded
	s.program(f, name)
	s.read(f, r)
	if implied := s.roleFromKind(name); implied != "" && (r == "" || s.tree.Single) {
		s.file.loaded = true
		s.read(f, implied)
	}
}

// roleFromKind returns the role that a file has because of the asset's kind, or "". For example, a
// single-file asset of kind mcp is MCP configuration whatever its name.
func (s source) roleFromKind(name string) role {
	switch {
	case s.kind == "hooks" && path.Ext(name) == ".json" && !strings.Contains(name, "/") && !among(name, "tsconfig.json package-lock.json"):
		return hooks
	case !s.tree.Single:
		return ""
	case s.kind == "settings" && path.Ext(name) == ".rules":
		return rules
	case s.kind == "agent" && path.Ext(name) == ".toml":
		return settings
	case s.kind == "plugin" && name != "plugin.json":
		return marketplace
	case among(s.kind, "mcp lsp hooks settings"):
		return role(s.kind)
	case among(s.kind, "skill command agent"):
		return markdown
	}
	return ""
}

// firstReading records that f is being read in the role r, and reports whether this is the first
// time.
func (s source) firstReading(f *filetree.File, r role) bool {
	key := reading{f, r, s.root, s.file.loaded}
	if r == runnable || r == markdown || r == npmPackage {
		key.root = ""
	}
	again := s.done[key]
	s.done[key] = true
	return !again
}

// read reports the capabilities of f in the role r, unless that was done already.
func (s source) read(f *filetree.File, r role) {
	if r == "" || !s.firstReading(f, r) {
		return
	}
	if s.file.loaded && r != npm {
		s.firstLoaded = cmp.Or(s.firstLoaded, s.file.path)
	}
	switch text := decode(f.Data); r {
	case markdown:
		s.markdown(text)
	case rules:
		s.file.rules(text)
	default:
		if r == npm {
			s.file.loaded = false // Loading an asset does not run the scripts in its package.json.
		}
		if n := s.file.parse(text, r); n != nil {
			s.config(n, r)
		}
	}
}

const (
	scriptExtensions = ".sh .bash .zsh .fish .ksh .csh .command .py .pyw .js .mjs .cjs .jsx .ts .mts .cts .tsx .rb .pl .php .lua .r .jl .tcl .awk " +
		".ps1 .psm1 .bat .cmd .vbs .applescript .scpt .go .rs .c .cc .cpp .java .kt .kts .swift .cs .csx .fsx .groovy .gradle .scala .dart .exs .ipynb .mk .pth"
	compiledExtensions = ".exe .dll .so .dylib .node .wasm .class .pyc .pyd .jar"
	archiveExtensions  = ".zip .tar .gz .tgz .bz2 .xz .zst .7z .whl .egg .pyz .gem .mcpb .dxt .vsix .skill"
	scriptNames        = "makefile gnumakefile justfile rakefile dockerfile .envrc"
)

// NamedAsText reports whether a file's name is that of instructions,
// configuration or a script, whatever bytes it holds.
func NamedAsText(name string) bool {
	name = fsutil.Fold(name)
	ext := path.Ext(name)
	return roleOf(name) != "" || among(ext, scriptExtensions) || among(ext, attachedExtensions) || among(path.Base(name), scriptNames)
}

// program reports f if it is a binary, a script, an executable or an archive. name is its
// case-folded path.
func (s source) program(f *filetree.File, name string) {
	ext := path.Ext(name)
	shebang := bytes.HasPrefix(bytes.TrimPrefix(f.Data, bom), []byte("#!"))
	switch {
	case isNativeBinary(f.Data), among(ext, compiledExtensions):
		s.file.add("binary", s.file.path, 0)
		return
	case shebang, among(ext, scriptExtensions), among(path.Base(name), scriptNames), s.kind == "extension" && s.tree.Single,
		among(ext, ".html .htm") && bytes.Contains(bytes.ToLower(f.Data), []byte("<script")):
		s.file.add("script", s.file.path, 1)
	case f.Kind == filetree.Exec, strings.HasPrefix(name, "bin/"):
		s.file.add("executable", s.file.path, 0)
	case among(ext, archiveExtensions):
		s.file.add("archive", s.file.path, 0)
		return
	default:
		return
	}
	if strings.HasPrefix(name, "bin/") && s.kind == "plugin" {
		s.file.add("path", path.Join(s.root, "bin"), 0)
		s.firstLoaded = cmp.Or(s.firstLoaded, s.file.path)
	}
	s.file.loaded = false
	if roleOf(name) != markdown && s.firstReading(f, runnable) {
		text := decode(f.Data)
		top, _, _ := bytes.Cut(text[:min(len(text), 80)], []byte("\n"))
		s.file.scanScript(text, among(ext, ".sh .bash .zsh .ksh .command") || shebang && bytes.Contains(top, []byte("sh")))
	}
}

// isNativeBinary reports whether data is an ELF, Mach-O, WebAssembly or Windows program.
func isNativeBinary(data []byte) bool {
	switch string(data[:min(len(data), 4)]) {
	case "\x7fELF", "\x00asm", "\xca\xfe\xba\xbe", "\xca\xfe\xba\xbf", "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xfe\xed\xfa\xce", "\xfe\xed\xfa\xcf":
		return true
	}
	return bytes.HasPrefix(data, []byte("MZ")) && bytes.Contains(data[:min(len(data), 1024)], []byte("PE\x00\x00"))
}

// dependency handles a file in a dependency folder such as node_modules. It reports the folder
// once, with whether it holds binaries or install scripts. Skills, commands and agents in the
// folder are still read.
func (s source) dependency(folder, name string, f *filetree.File) {
	if _, ok := s.out.found[[2]string{"dependencies", folder}]; !ok {
		s.file.add("dependencies", folder, 0)
	}
	switch base := path.Base(name); {
	case isNativeBinary(f.Data):
		s.file.add("binary", "in "+folder, 0)
	case base == "skill.md", isPluginComponent(name):
		s.read(f, markdown)
	case base == "package.json" && bytes.Contains(f.Data, []byte(`install"`)):
		n, _ := parseJSON(f.Data)
		for _, scripts := range n.all("scripts") {
			for _, script := range scripts.all("preinstall", "install", "postinstall") {
				s.file.add("install-script", "in "+folder, script.line)
			}
		}
	}
}
