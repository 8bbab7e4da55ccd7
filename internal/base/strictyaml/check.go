package strictyaml

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth       = 32
	maxAliasValues = 10_000
	maxAliasBytes  = 256 << 10

	tooDeep    = "values are nested deeper than the limit of 32 levels"
	flatten    = "remove the extra levels, and any alias that refers to itself"
	tooAliased = "aliases expand to more than the limit of 10,000 values or 256 KiB"
)

// A checker walks a document once, to refuse tags and to enforce the limits on depth and aliases.
// Decoding can then follow aliases and recurse without limits of its own.
type checker struct {
	root Value
	// lines is the source, kept only if it could hold a tag.
	lines                   [][]rune
	aliasValues, aliasBytes int
}

func checkDocument(root Value, text string) error {
	s := checker{root: root}
	if strings.Contains(text, "! ") || strings.Contains(text, "!\t") || strings.Contains(text, "!\n") || strings.Contains(text, "!<") {
		for line := range strings.Lines(text) {
			s.lines = append(s.lines, []rune(line))
		}
	}
	s.walk(root.node, 1, nil)
	return root.Err()
}

// walk checks n and its children, and returns false once a limit is exceeded. via is the outermost
// alias that led to n.
func (s *checker) walk(n *yaml.Node, depth int, via *yaml.Node) bool {
	at := Value{doc: s.root.doc, Line: n.Line}
	if via != nil {
		at.Line = via.Line
		s.aliasValues++
		s.aliasBytes += len(n.Value)
	}
	switch {
	case depth > maxDepth:
		at.report(at.doc.format.Codes.TooLarge, tooDeep, flatten)
		return false
	case s.aliasValues > maxAliasValues || s.aliasBytes > maxAliasBytes:
		at.report(at.doc.format.Codes.TooLarge, tooAliased, "write the values out, or use fewer aliases")
		return false
	case n.Kind == yaml.AliasNode:
		if via == nil {
			via = n
		}
		return s.walk(n.Alias, depth, via)
	case via == nil && s.tagged(n):
		at.Invalid("YAML reads a leading ! as a tag, not as text", quoteTag)
	}
	for _, child := range n.Content {
		if !s.walk(child, depth+1, via) {
			return false
		}
	}
	return true
}

func (s *checker) tagged(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return n.Tag != "!!str" || n.Kind != yaml.ScalarNode
	}
	// The library drops a lone ! without a trace, which would turn the check
	// "! grep TODO" into its opposite. Only the source shows it.
	if n.Kind != yaml.ScalarNode || n.Line > len(s.lines) || n.Column > len(s.lines[n.Line-1]) {
		return false
	}
	source := s.lines[n.Line-1][n.Column-1:]
	if n.Anchor != "" {
		source = source[min(1+len(n.Anchor), len(source)):]
	}
	for _, r := range source {
		if r != ' ' && r != '\t' {
			return r == '!'
		}
	}
	return false
}
