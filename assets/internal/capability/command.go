package capability

import (
	"cmp"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// Limits on a shell command's size and nesting. The shell parser recurses with no limit of its own.
const (
	maxScript   = 64 << 10
	maxWrappers = 16
)

// A command is something that an asset declares should run.
type command struct {
	// from is the file that declares the command.
	from source
	line int
	// dir is the command's working folder, or "" for the workspace.
	dir string
	// inline is set for a command in Markdown, which may be only an example.
	inline bool
	// server is set if the command starts an MCP server.
	server bool
	// depth counts the shells and wrappers around the command.
	depth int
}

// checkDeclared checks a command from a configuration file, and returns the command's text for the
// capability.
func (c command) checkDeclared(program *node, args []string) string {
	words := append(program.words(), args...)
	for i := range words {
		words[i] = normaliseVariables(words[i])
	}
	if len(words) == 1 && program.shape == scalar {
		c.checkScript(words[0])
		return words[0]
	}
	c.from.file.scanValue(strings.Join(words, " "), c.line)
	if len(words) > 0 && strings.Contains(words[0], " ") && !strings.ContainsAny(words[0][:1], "/$") {
		c.checkShell(words[0] + " " + join(words[1:])) // Some clients pass such a command to a shell.
	} else {
		c.checkCall(words)
	}
	return join(words)
}

// checkScript reports a shell script's URLs and variables, and checks its calls.
func (c command) checkScript(script string) {
	c.from.file.scanValue(script, c.line)
	c.checkShell(script)
}

// checkShell parses a shell script and checks each call in it.
func (c command) checkShell(script string) {
	c.depth++
	if len(script) > maxScript || c.depth > maxWrappers {
		c.from.file.loaded = c.from.file.loaded && !c.inline
		c.from.file.unparsable(c.line, "a command is too long, or too deeply nested")
		return
	}
	if !c.from.file.spend(len(script)+256, c.line) {
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(script, "\r\n", "\n")), "")
	if err != nil {
		// The script may be PowerShell, or hold a placeholder that an agent fills in. Split it into
		// calls roughly.
		script = strings.NewReplacer(`"`, "", "'", "", "{ ", ";", " }", ";").Replace(script)
		for call := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(";|&()`\n", r) }) {
			c.checkCall(strings.Fields(normaliseVariables(call)))
		}
		return
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Assign:
			if n.Value != nil {
				c.checkAssetPaths(literal(n.Value.Parts), false)
			}
		case *syntax.BinaryCmd:
			if to := wordsOf(n.Y.Cmd); n.Op == syntax.Pipe && downloads(wordsOf(n.X.Cmd)) && runsStdin(to) {
				c.refuseUnpinned(download)
			}
		case *syntax.CallExpr:
			words := wordsOf(n)
			c.checkCall(words)
			if len(words) == 2 && words[0] == "cd" {
				c.dir = words[1]
			}
		}
		return true
	})
}

func wordsOf(n syntax.Command) (words []string) {
	if call, ok := n.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, normaliseVariables(literal(word.Parts)))
		}
	}
	return words
}

// literal returns a shell word without its quotes. A variable becomes ${NAME}, and a command
// substitution becomes $(PROGRAM).
func literal(parts []syntax.WordPart) string {
	var b strings.Builder
	for _, part := range parts {
		var inner []*syntax.Stmt
		switch p := part.(type) {
		case *syntax.Lit:
			b.WriteString(strings.ReplaceAll(p.Value, `\`, ""))
		case *syntax.SglQuoted:
			b.WriteString(p.Value)
		case *syntax.DblQuoted:
			b.WriteString(literal(p.Parts))
		case *syntax.ParamExp:
			if p.Param != nil {
				b.WriteString("${" + p.Param.Value + "}")
			}
		case *syntax.CmdSubst:
			inner = p.Stmts
		case *syntax.ProcSubst:
			inner = p.Stmts
		default:
			b.WriteString("$()")
		}
		if len(inner) > 0 {
			b.WriteString("$(" + firstWord(inner[0]) + ")")
		}
	}
	return b.String()
}

func firstWord(s *syntax.Stmt) string {
	if call, ok := s.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return path.Base(call.Args[0].Lit())
	}
	return ""
}

// checkCall checks one program and its arguments: the files that they name, and whether they run
// code that is not pinned to a version.
func (c command) checkCall(words []string) {
	for i, word := range words {
		script := i > 0 && strings.ContainsAny(word, " \n") && (words[i-1] == "eval" || strings.HasPrefix(words[i-1], "-") || !strings.HasPrefix(word, "$"))
		if among(words[0], "echo printf test [ mkdir touch rm tee") {
			c.checkAssetPaths(word, false)
			continue
		}
		c.checkAssetPaths(word, !c.inline && !script)
		ext := fsutil.Fold(path.Ext(word))
		if i == 0 && strings.Contains(word, "/") || among(ext, scriptExtensions) || among(ext, compiledExtensions) {
			c.checkProgramFile(word)
		}
	}
	c.checkDownloads(words)
}

// checkAssetPaths checks each path in word that starts with a variable for the asset's folder, such
// as ${CLAUDE_PLUGIN_ROOT}. If needed is set, the path must exist in the asset.
func (c command) checkAssetPaths(word string, needed bool) {
	if c.from.external {
		return
	}
	for _, base := range [][2]string{{pluginRoot, c.from.root}, {skillDir, path.Dir(c.from.file.path)}} {
		for _, rest := range strings.Split(word, base[0])[1:] {
			rest, _, _ = strings.Cut(rest, ":")
			if !needed {
				rest, _, _ = strings.Cut(strings.TrimLeft(rest, `"`), " ")
			}
			if rest != "" && (wordByte(rest[0]) || rest[0] == '-' || rest[0] == '.') {
				rest = "/../" + path.Base(base[1]) + rest // Without a slash, the text names a sibling of the folder.
			}
			if rest == "" || rest[0] == '/' || rest[0] == '\\' {
				c.checkAssetPath(base[1], "."+rest, needed)
			}
		}
	}
}

// checkAssetPath checks one path in the asset. If the path is an MCP server's program, it becomes a
// candidate for the entry point, and its npm package is scanned.
func (c command) checkAssetPath(base, rel string, needed bool) {
	target, ok := c.from.locate(base, rel, c.line, needed && !strings.ContainsAny(rel, "$*?"))
	if ok && c.server && c.from.startsServers && needed && c.from.tree.Resolve(target) != nil {
		c.from.serverScript = cmp.Or(c.from.serverScript, target)
		c.from.scanServerPackage(c.from.tree.Real(target))
	}
}

// locate resolves rel from the folder base, and returns the path in the tree and whether it exists.
// It reports a path that leaves the asset. If needed is set, it also reports a missing path.
func (s source) locate(base, rel string, line int, needed bool) (string, bool) {
	rel = strings.ReplaceAll(rel, `\`, "/")
	target, outside := base, path.IsAbs(rel) || strings.HasPrefix(rel, "~") || len(rel) > 4096
	for part := range strings.SplitSeq(rel, "/") {
		if outside {
			break
		}
		// The operating system resolves a link before it applies a following "..", so do the same.
		if part == ".." {
			target = s.tree.Real(target)
			outside = target == "." || target == ""
		}
		target = path.Join(target, part)
	}
	switch {
	case outside:
		s.file.refuse(finding.AssetTraversal, line, "the path "+oneLine(rel)+" leaves the asset", "move what it needs into the asset, and correct the path")
	case s.tree.Resolve(target) != nil || len(s.tree.Under(s.tree.Real(target))) > 0:
		return target, true
	case needed:
		s.file.refuse(finding.AssetEntryMissing, line, "the asset names "+oneLine(target)+", which it does not hold", "add that file (build the asset, if it needs building), or correct the path")
	}
	return "", false
}

// checkProgramFile checks a program or script that the command names by a relative path. It warns
// if the file is outside the asset, since the digest then does not cover the file.
func (c command) checkProgramFile(word string) {
	name, rooted := strings.CutPrefix(word, projectDir+"/")
	if c.from.external || name == "" || strings.ContainsAny(name[:1], "/~$-@") || strings.ContainsAny(name, " :*=") {
		return
	}
	if len(c.dir) > maxKey {
		c.dir = "…"
	}
	if dir, own := strings.CutPrefix(c.dir, pluginRoot); own && !rooted {
		c.checkAssetPath(c.from.root, "."+dir+"/"+name, !c.inline)
		return
	}
	if !rooted {
		name = path.Join(strings.TrimPrefix(strings.TrimPrefix(c.dir, projectDir), "/"), name)
	}
	name = path.Clean(name)
	if c.from.rel != "" && !c.from.tree.Single && fsutil.Within(c.from.rel, name) {
		c.checkAssetPath(".", "."+strings.TrimPrefix(name, c.from.rel), !c.inline)
	} else if c.from.file.loaded && !c.inline {
		c.from.file.warn(finding.AssetUncovered, c.line, "it runs "+oneLine(name)+", which is outside the asset, so its digest does not cover that file",
			"read that file too, and keep it out of what the worker may write")
	}
}

// scanServerPackage scans the scripts of the npm package that holds a server's program. Other
// packages in node_modules are not scanned, but this one is what the reviewer is approving.
func (s source) scanServerPackage(program string) {
	const modules = "node_modules/"
	at := strings.LastIndex("/"+program, "/"+modules)
	if at < 0 {
		return
	}
	name, rest, _ := strings.Cut(program[at+len(modules):], "/")
	if strings.HasPrefix(name, "@") {
		scoped, _, _ := strings.Cut(rest, "/")
		name += "/" + scoped
	}
	dir := program[:at] + modules + name
	files := s.tree.Under(dir)
	s.file.loaded = false
	if len(files) == 0 || !s.firstReading(&files[0], npmPackage) {
		return
	}
	for _, f := range files {
		script := f.Path == program || among(fsutil.Fold(path.Ext(f.Path)), ".js .mjs .cjs")
		s.file.path = f.Path
		if script && !strings.Contains(f.Path[len(dir):], "/"+modules) {
			s.file.scanScript(decode(f.Data), false)
		}
	}
}
