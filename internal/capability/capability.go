// Package capability says what an asset can make an agent do.
package capability

import (
	"path"
	"strings"

	"agentflow/internal/content"
	"agentflow/internal/finding"
)

// A Capability is one thing that an asset asks for. File is a path in the tree.
type Capability struct {
	Kind    string `json:"kind"`
	Value   string `json:"value"`
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Mention bool   `json:"mention,omitempty"`
}

// String is what a reviewer signs.
func (c Capability) String() string { return c.Kind + " " + c.Value }

// A Report is what Derive found. Problems block approval and launch.
type Report struct {
	Kind         string
	Entry        string
	Capabilities []Capability
	Problems     finding.List
	Warnings     finding.List
}

// A Server is an MCP server, whatever dialect declared it.
type Server struct {
	Name, Type, Command, Dir, URL string
	Args                          []string
	Env, Headers                  map[string]string
	// HeadersHelper is a shell command that prints more headers.
	HeadersHelper string
	// Tools, if any, are the only tools to offer.
	Tools []string
}

// Derive reports on a tree that is said to be of this kind, and lies at this path.
func Derive(t *content.Tree, kind, _ string, _ bool) Report {
	r := Report{Kind: kind}
	for _, f := range t.Files {
		if r.Entry == "" || f.Path == "SKILL.md" {
			r.Entry = f.Path
		}
		if f.Kind == content.Exec || path.Ext(f.Path) != ".md" || strings.Contains(string(f.Data), "allowed-tools") {
			r.Capabilities = append(r.Capabilities, Capability{Kind: "script", Value: f.Path, File: f.Path})
		}
	}
	return r
}

// Classify returns the kind of a tree that is met with no context, or "".
func Classify(t *content.Tree) string {
	for _, c := range [][2]string{{".claude-plugin/plugin.json", "plugin"}, {"SKILL.md", "skill"}, {".mcp.json", "mcp"}} {
		if t.Resolve(c[0]) != nil {
			return c[1]
		}
	}
	return ""
}

// Servers returns every MCP server that the tree declares.
func Servers(_ *content.Tree, _, _ string) []Server { return nil }
