package fetch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
)

// The .gitignore and .gitattributes that are added to the asset. They override the project's own
// rules, which nearly always ignore node_modules and may convert line endings.
const (
	gitignore     = "# The approval covers every file here, so Git must keep them all.\n!*\n.DS_Store\n__pycache__\n"
	gitattributes = "# The approval covers exact bytes, so Git must convert nothing.\n" +
		"* -text -eol -filter -ident !working-tree-encoding\nnode_modules/** linguist-generated\n"
)

// assemble turns the installed packages into an asset of kind mcp, by adding a .mcp.json that
// starts the server.
func (in install) assemble(server lockedPackage) (*filetree.Tree, error) {
	origin := "npm:" + in.name
	installed, err := filetree.Read(in.project())
	if err != nil {
		found := finding.From(err)
		for i := range found {
			found[i].Path = strings.Replace(found[i].Path, in.project(), origin, 1)
		}
		return nil, found
	}
	program, err := in.program(server, installed)
	if err != nil {
		return nil, err
	}
	config := map[string]any{"mcpServers": map[string]any{in.serverName(): struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}{"node", append([]string{"${CLAUDE_PLUGIN_ROOT}/" + program}, in.Args...)}}}
	files := append(slices.DeleteFunc(installed.Files, unwanted),
		filetree.File{Path: ".mcp.json", Kind: filetree.Plain, Data: indented(config)},
		filetree.File{Path: ".gitignore", Kind: filetree.Plain, Data: []byte(gitignore)},
		filetree.File{Path: ".gitattributes", Kind: filetree.Plain, Data: []byte(gitattributes)},
	)
	b := filetree.Builder{Origin: origin}
	for _, f := range files {
		if err := b.Add(f.Path, f.Kind, int64(len(f.Data)), bytes.NewReader(f.Data)); err != nil {
			return nil, err
		}
	}
	return b.Tree()
}

// unwanted reports whether to leave a file out of the asset. These are npm's own bookkeeping file,
// and a package's .gitignore and .gitattributes, which would override the ones that assemble adds.
func unwanted(f filetree.File) bool {
	base := strings.ToLower(path.Base(f.Path))
	return f.Path == "node_modules/.package-lock.json" || base == ".gitignore" || base == ".gitattributes"
}

// program returns the script that npx would run.
func (in install) program(server lockedPackage, installed *filetree.Tree) (string, error) {
	refuse := func(problem string) (string, error) {
		return "", finding.Finding{
			Code: finding.SourceNoProgram, Problem: in.name + " " + problem,
			Next: "if it is an MCP server, install it in a folder yourself, write a .mcp.json there, and add that folder",
		}
	}
	scripts := slices.Compact(slices.Sorted(maps.Values(server.Bin)))
	if script, ok := server.Bin[path.Base(in.name)]; ok {
		scripts = []string{script}
	}
	if len(scripts) == 0 {
		return refuse("declares no program")
	} else if len(scripts) > 1 {
		return refuse("declares several programs, and none has its name: " + strings.Join(slices.Sorted(maps.Keys(server.Bin)), ", "))
	}
	program := path.Join("node_modules", in.name, path.Clean("/"+scripts[0]))
	f := installed.Resolve(program)
	if f == nil {
		return refuse(fmt.Sprintf("lacks its program %q, which an install script may have been meant to make", scripts[0]))
	}
	first, _, _ := bytes.Cut(f.Data, []byte("\n"))
	if bytes.HasPrefix(first, []byte("#!")) && !bytes.Contains(first, []byte("node")) || bytes.IndexByte(first, 0) >= 0 {
		return refuse(fmt.Sprintf("has the program %q, which is not a script for Node.js", scripts[0]))
	}
	return program, nil
}

// serverName returns the package's name without its scope. It keeps the scope if the rest is
// generic, as in @acme/mcp.
func (in install) serverName() string {
	name := path.Base(in.name)
	if slices.Contains([]string{"mcp", "server", "mcp-server", "cli"}, name) {
		name = in.name
	}
	return strings.ReplaceAll(folderName(name), ".", "-")
}

func indented(value any) []byte {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(value) // It holds only strings, and the buffer cannot fail.
	return out.Bytes()
}
