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

// A role is how a file is read.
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

// maxParsed bounds the bytes parsed for one asset, however links repeat them.
const maxParsed = 32 << 20

// A reading is one file read in one way.
type reading struct {
	file *filetree.File
	role role
	root string
	live bool
}

// roleOf goes by a folded path.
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
	case base == "hooks.json", known().isHooks(name):
		return hooks
	case base == "monitors.json":
		return monitors
	case base == "plugin.json" && (dir == "." || ownerOf(name) != ""):
		return manifest
	case base == "marketplace.json":
		return marketplace
	case dir == "agents" && (base == "openai.yaml" || base == "openai.yml"):
		return openai
	case known().isSettings(name):
		return settings
	case ext == ".rules" && among(dir, ". rules"):
		return rules
	}
	return ""
}

// ownerOf returns the folder whose plugin manifest is at name, or "".
func ownerOf(name string) string {
	for _, m := range known().manifests {
		if strings.HasSuffix("/"+fsutil.Fold(name), "/"+m) {
			return path.Join(name, strings.Repeat("../", strings.Count(m, "/")+1))
		}
	}
	return ""
}

// loads reports whether agents load the file at a folded path beneath a root.
func loads(name string, r role) bool {
	switch r {
	case markdown:
		return path.Base(name) == "skill.md" || component(name)
	case openai:
		return true
	}
	return !strings.Contains(name, "/") || slices.Contains(known().loadedFolders, path.Dir(name))
}

// A deriver walks one asset's tree.
type deriver struct {
	tree      *filetree.Tree
	kind, rel string
	mentions  bool

	out     *collector
	servers []Server
	done    map[reading]bool
	// script, loaded and someFile are candidates for the entry point.
	script, loaded, someFile string
	// declares is set if the asset declares an MCP server.
	declares bool
}

// A source is one file in its place in the asset. Its methods read declarations,
// which can name other files of the tree and commands to run.
type source struct {
	*deriver
	file fileScan
	// root is the folder that ${CLAUDE_PLUGIN_ROOT} stands for.
	root string
	// elsewhere is set if the file describes a plugin that is not this tree.
	elsewhere bool
	// starts is set if the servers that the file declares start with the asset.
	starts bool
}

// A view is a file under a name by which it can be reached.
type view struct {
	name string
	file *filetree.File
}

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
			owner := ownerOf(v.name)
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
		d.someFile = cmp.Or(d.someFile, v.name)
		s.visit(v.file)
	}
	return d
}

// views lists files, and what links to folders make of them. via is the link
// through which they are met, and cut the length of its target's path.
func (d *deriver) views(all []view, via string, files []filetree.File, cut int) []view {
	for i := range files {
		f := &files[i]
		s := fileScan{out: d.out, path: via + f.Path[cut:], live: true}
		if len(all) > 4*filetree.MaxEntries || strings.Count(s.path, "/") > 64 || d.out.budget < 0 {
			s.unparsable(0, "links to folders repeat too many files")
			d.out.budget = -1
			break
		}
		if f.Kind != filetree.Link {
			all = append(all, view{s.path, f})
		} else if target := d.tree.Real(f.Path); d.tree.Find(target) != nil {
			all = append(all, view{s.path, d.tree.Find(target)})
		} else if d.out.budget -= 1 << 10; target != "" && workspace.InDependencies(f.Path) == "" {
			s.add("link", f.Path+" -> "+string(f.Data), 0)
			if !fsutil.Within(target, f.Path) {
				all = d.views(all, s.path, d.tree.Under(target), len(target))
			}
		}
	}
	return all
}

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
	s.file.live = s.tree.Single || loads(name, r)
	s.starts = s.file.live
	s.program(f, name)
	s.read(f, r)
	if told := s.toldRole(name); told != "" && (r == "" || s.tree.Single) {
		s.file.live = true
		s.read(f, told)
	}
}

// toldRole is the role that the asset's kind gives a file, whatever its name.
func (s source) toldRole(name string) role {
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

func (s source) once(f *filetree.File, r role) bool {
	key := reading{f, r, s.root, s.file.live}
	if r == runnable || r == markdown || r == npmPackage {
		key.root = ""
	}
	again := s.done[key]
	s.done[key] = true
	return !again
}

func (s source) read(f *filetree.File, r role) {
	if r == "" || !s.once(f, r) {
		return
	}
	if s.file.live && r != npm {
		s.loaded = cmp.Or(s.loaded, s.file.path)
	}
	switch text := decode(f.Data); r {
	case markdown:
		s.markdown(text)
	case rules:
		s.file.rules(text)
	default:
		if r == npm {
			s.file.live = false // No agent runs these by loading the asset.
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

// program reports a file that can be run. name is its folded path.
func (s source) program(f *filetree.File, name string) {
	ext := path.Ext(name)
	shebang := bytes.HasPrefix(bytes.TrimPrefix(f.Data, bom), []byte("#!"))
	switch {
	case native(f.Data), among(ext, compiledExtensions):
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
		s.loaded = cmp.Or(s.loaded, s.file.path)
	}
	s.file.live = false
	if roleOf(name) != markdown && s.once(f, runnable) {
		text := decode(f.Data)
		top, _, _ := bytes.Cut(text[:min(len(text), 80)], []byte("\n"))
		s.file.scanScript(text, among(ext, ".sh .bash .zsh .ksh .command") || shebang && bytes.Contains(top, []byte("sh")))
	}
}

// native knows ELF, Mach-O, WebAssembly and Windows programs.
func native(data []byte) bool {
	switch string(data[:min(len(data), 4)]) {
	case "\x7fELF", "\x00asm", "\xca\xfe\xba\xbe", "\xca\xfe\xba\xbf", "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xfe\xed\xfa\xce", "\xfe\xed\xfa\xcf":
		return true
	}
	return bytes.HasPrefix(data, []byte("MZ")) && bytes.Contains(data[:min(len(data), 1024)], []byte("PE\x00\x00"))
}

// dependency reports a folder of other people's packages as a whole.
func (s source) dependency(folder, name string, f *filetree.File) {
	if _, ok := s.out.found[[2]string{"dependencies", folder}]; !ok {
		s.file.add("dependencies", folder, 0)
	}
	switch base := path.Base(name); {
	case native(f.Data):
		s.file.add("binary", "in "+folder, 0)
	case base == "skill.md", component(name):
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
