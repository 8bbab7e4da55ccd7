package capability

import (
	"cmp"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// Limits on a shell command, whose parser recurses without one.
const (
	maxScript   = 64 << 10
	maxWrappers = 16
)

// A command is something that an asset declares should run.
type command struct {
	// from is the file that declares the command.
	from source
	line int
	// dir is where it runs, or "" for the workspace.
	dir string
	// inline is set in Markdown, where a command may be no more than an example.
	inline bool
	server bool
	depth  int
}

// declared examines a command from configuration, and returns its spelling.
func (c command) declared(program *node, args []string) string {
	words := append(program.words(), args...)
	for i := range words {
		words[i] = normalise(words[i])
	}
	if len(words) == 1 && program.shape == scalar {
		c.run(words[0])
		return words[0]
	}
	c.from.file.requests(strings.Join(words, " "), c.line)
	if len(words) > 0 && strings.Contains(words[0], " ") && !strings.ContainsAny(words[0][:1], "/$") {
		c.shell(words[0] + " " + join(words[1:])) // Some clients hand it to a shell.
	} else {
		c.call(words)
	}
	return join(words)
}

func (c command) run(script string) {
	c.from.file.requests(script, c.line)
	c.shell(script)
}

// shell examines each call in a script.
func (c command) shell(script string) {
	c.depth++
	if len(script) > maxScript || c.depth > maxWrappers {
		c.from.file.live = c.from.file.live && !c.inline
		c.from.file.unparsable(c.line, "a command is too long, or too deeply nested")
		return
	}
	if !c.from.file.spend(len(script)+256, c.line) {
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(script, "\r\n", "\n")), "")
	if err != nil {
		// It may be PowerShell, or hold a placeholder that only an agent fills in.
		script = strings.NewReplacer(`"`, "", "'", "", "{ ", ";", " }", ";").Replace(script)
		for call := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(";|&()`\n", r) }) {
			c.call(strings.Fields(normalise(call)))
		}
		return
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Assign:
			if n.Value != nil {
				c.ownPaths(literal(n.Value.Parts), false)
			}
		case *syntax.BinaryCmd:
			if to := wordsOf(n.Y.Cmd); n.Op == syntax.Pipe && downloads(wordsOf(n.X.Cmd)) && readsProgram(to) {
				c.floats(download)
			}
		case *syntax.CallExpr:
			words := wordsOf(n)
			c.call(words)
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
			words = append(words, normalise(literal(word.Parts)))
		}
	}
	return words
}

// literal spells a word without its quotes, and with each variable in braces.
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

// call examines one program and its arguments.
func (c command) call(words []string) {
	for i, word := range words {
		script := i > 0 && strings.ContainsAny(word, " \n") && (words[i-1] == "eval" || strings.HasPrefix(words[i-1], "-") || !strings.HasPrefix(word, "$"))
		if among(words[0], "echo printf test [ mkdir touch rm tee") {
			c.ownPaths(word, false)
			continue
		}
		c.ownPaths(word, !c.inline && !script)
		ext := fsutil.Fold(path.Ext(word))
		if i == 0 && strings.Contains(word, "/") || among(ext, scriptExtensions) || among(ext, compiledExtensions) {
			c.runsFile(word)
		}
	}
	c.fetches(words)
}

// ownPaths checks each path in word that starts at the asset's folder.
func (c command) ownPaths(word string, needed bool) {
	if c.from.elsewhere {
		return
	}
	for _, base := range [][2]string{{pluginRoot, c.from.root}, {skillDir, path.Dir(c.from.file.path)}} {
		for _, rest := range strings.Split(word, base[0])[1:] {
			rest, _, _ = strings.Cut(rest, ":")
			if !needed {
				rest, _, _ = strings.Cut(strings.TrimLeft(rest, `"`), " ")
			}
			if rest != "" && (wordByte(rest[0]) || rest[0] == '-' || rest[0] == '.') {
				rest = "/../" + path.Base(base[1]) + rest // It lengthens the folder's own name.
			}
			if rest == "" || rest[0] == '/' || rest[0] == '\\' {
				c.own(base[1], "."+rest, needed)
			}
		}
	}
}

func (c command) own(base, rel string, needed bool) {
	target, ok := c.from.locate(base, rel, c.line, needed && !strings.ContainsAny(rel, "$*?"))
	if ok && c.server && c.from.starts && needed && c.from.tree.Resolve(target) != nil {
		c.from.script = cmp.Or(c.from.script, target)
		c.from.ownPackage(c.from.tree.Real(target))
	}
}

// locate returns the path in the tree for rel, which starts at the folder base.
func (s source) locate(base, rel string, line int, needed bool) (string, bool) {
	rel = strings.ReplaceAll(rel, `\`, "/")
	target, outside := base, path.IsAbs(rel) || strings.HasPrefix(rel, "~") || len(rel) > 4096
	for part := range strings.SplitSeq(rel, "/") {
		if outside {
			break
		}
		// The system follows a link before it takes the ".." that comes after it.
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

// runsFile warns of a program that is neither in the asset nor the system's.
func (c command) runsFile(word string) {
	name, rooted := strings.CutPrefix(word, projectDir+"/")
	if c.from.elsewhere || name == "" || strings.ContainsAny(name[:1], "/~$-@") || strings.ContainsAny(name, " :*=") {
		return
	}
	if len(c.dir) > maxKey {
		c.dir = "…"
	}
	if dir, own := strings.CutPrefix(c.dir, pluginRoot); own && !rooted {
		c.own(c.from.root, "."+dir+"/"+name, !c.inline)
		return
	}
	if !rooted {
		name = path.Join(strings.TrimPrefix(strings.TrimPrefix(c.dir, projectDir), "/"), name)
	}
	name = path.Clean(name)
	if c.from.rel != "" && !c.from.tree.Single && fsutil.Within(c.from.rel, name) {
		c.own(".", "."+strings.TrimPrefix(name, c.from.rel), !c.inline)
	} else if c.from.file.live && !c.inline {
		c.from.file.warn(finding.AssetUncovered, c.line, "it runs "+oneLine(name)+", which is outside the asset, so its digest does not cover that file",
			"read that file too, and keep it out of what the worker may write")
	}
}

// ownPackage scans the npm package that holds a server's program. It lies among
// the dependencies, but is what the reviewer asked for.
func (s source) ownPackage(program string) {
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
	s.file.live = false
	if len(files) == 0 || !s.once(&files[0], npmPackage) {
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
