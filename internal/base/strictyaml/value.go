package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"agentflow/internal/base/finding"
)

// maxFindings keeps the report short and quick when the file is of the wrong kind altogether.
const maxFindings = 100

type document struct {
	format   Format
	name     string
	findings finding.List
	omitted  int
}

// A Value is one node of a document. When the value is not what a method expects, the method
// records a finding and returns its best result, so that decoding can go on.
type Value struct {
	doc  *document
	node *yaml.Node
	// Name is the dotted name of the field that holds the value, and Key is
	// the last part of it.
	Name, Key string
	// Line is the line of the field's name, or of the list entry.
	Line int
}

// Err returns every finding recorded in v's document, in the order of lines.
func (v Value) Err() error {
	found := slices.Clone(v.doc.findings)
	slices.SortStableFunc(found, func(a, b finding.Finding) int { return cmp.Compare(a.Line, b.Line) })
	if v.doc.omitted > 0 {
		found = append(found, finding.Finding{
			Code:    v.doc.format.Codes.Invalid,
			Problem: fmt.Sprintf("%d more problems are not shown", v.doc.omitted),
			Next:    "fix the ones above and run the command again",
			Path:    v.doc.name,
		})
	}
	return found.Err()
}

// Invalid records that v is wrong.
func (v Value) Invalid(problem, next string) { v.report(v.doc.format.Codes.Invalid, problem, next) }

// Unsupported records that v asks for something that this version cannot do.
func (v Value) Unsupported(problem, next string) {
	v.report(v.doc.format.Codes.Unsupported, problem, next)
}

func (v Value) report(code, problem, next string) {
	d := v.doc
	if len(d.findings) == maxFindings {
		d.omitted++
		return
	}
	d.findings = append(d.findings, finding.Finding{
		Code: code, Problem: problem, Next: next, Path: d.name, Line: v.Line,
	})
}

// IsList reports whether v is written as a list.
func (v Value) IsList() bool { return v.node.Kind == yaml.SequenceNode }

// IsMapping reports whether v is written as fields.
func (v Value) IsMapping() bool { return v.node.Kind == yaml.MappingNode }

// List returns the entries of v. A null value counts as an empty list, and any other single value
// as a list of one.
func (v Value) List() []Value {
	if isNull(v.node) {
		return nil
	}
	nodes := v.node.Content
	if !v.IsList() {
		nodes = []*yaml.Node{v.node}
	}
	entries := make([]Value, len(nodes))
	for i, n := range nodes {
		entries[i] = Value{doc: v.doc, node: unalias(n), Name: v.Name, Line: n.Line}
	}
	return entries
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// label names v in a message.
func (v Value) label() string {
	switch {
	case v.Name == "":
		return "the " + v.doc.format.Kind + " file"
	case v.Key == "":
		return "an entry of " + v.Name
	}
	return v.Name
}

func (v Value) wrongKind(want, next string) {
	got := "text"
	if v.IsList() {
		got = "a list"
	} else if v.IsMapping() {
		got = "a mapping"
	}
	v.Invalid(fmt.Sprintf("%s must be %s, not %s", v.label(), want, got), next)
}

// Quote returns s quoted for a message, and shortened if it is long.
func Quote(s string) string { return strconv.Quote(clip(s)) }

func clip(s string) string {
	const limit = 80
	count := 0
	for i := range s {
		count++
		if count > limit {
			return s[:i] + "..."
		}
	}
	return s
}
