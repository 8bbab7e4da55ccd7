package capability

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"

	"agentflow/internal/base/fsutil"

	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Limits on one file of configuration, or one front matter.
const (
	maxConfig = 4 << 20
	maxNodes  = 50_000
	maxDepth  = 64
	maxKey    = 4 << 10
)

var (
	bom         = []byte("\xef\xbb\xbf")
	errTooLarge = errors.New("it is too large, or too deeply nested")
)

// decode returns data as UTF-8 without a byte-order mark. It copies data only to convert UTF-16.
func decode(data []byte) []byte {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		// An agent that reads the file as UTF-8 skips over the mark. If that reading could hold an
		// inline command, return both readings.
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err == nil && (bytes.Contains(data, []byte("!`")) || bytes.Contains(data, []byte("`!"))) {
			return append(append(text, '\n'), data...)
		} else if err == nil {
			return text
		}
	}
	return bytes.TrimPrefix(data, bom)
}

// A lineCounter turns byte offsets into line numbers. It is fastest if the offsets come in order.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	if offset < c.offset {
		c.line -= bytes.Count(c.text[offset:c.offset], []byte("\n"))
	} else {
		c.line += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	}
	c.offset = offset
	return c.line + 1
}

// spend takes size bytes from the asset's parsing budget. If the file or the asset is over its
// limit, spend reports the file as unparsable and returns false.
func (s fileScan) spend(size, line int) bool {
	if size <= maxConfig {
		s.out.budget -= size
		if s.out.budget >= 0 {
			return true
		}
	}
	s.unparsable(line, fmt.Sprintf("it is past the limit of %d MiB of configuration in a file, or %d MiB in an asset", maxConfig>>20, maxParsed>>20))
	return false
}

// parse parses a configuration file. It returns nil if the file is blank, or after reporting that
// the file is unparsable.
func (s fileScan) parse(text []byte, r role) *node {
	if len(bytes.TrimSpace(text)) == 0 || !s.spend(len(text), 0) {
		return nil
	}
	var n *node
	var err error
	switch ext := fsutil.Fold(path.Ext(s.path)); {
	case r == openai:
		n, err = parseYAML(text, 0)
	case ext == ".toml":
		n, err = parseTOML(text)
	default:
		// A link can give Codex's configuration any name.
		if n, err = parseJSON(text); err != nil && ext != ".json" && r == settings {
			n, err = parseTOML(text)
		}
	}
	if err == nil && n.shape != table && !n.empty() && r != monitors {
		err = errors.New("it is not a map of names to values")
	}
	if err != nil {
		var line int
		for _, format := range []string{"hujson: line %d", "yaml: line %d", "line %d"} {
			_, _ = fmt.Sscanf(err.Error(), format, &line)
		}
		s.unparsable(line, err.Error())
		return nil
	}
	return n
}

// A converter turns a parser library's values into nodes, and enforces the size limits.
type converter struct {
	lineCounter
	nodes, size int
	err         error
}

// fits counts one more node, and reports whether the document is still within the limits.
func (c *converter) fits(depth, size int) bool {
	c.nodes, c.size = c.nodes+1, c.size+size
	if depth > maxDepth || c.nodes > maxNodes || c.size > maxConfig {
		c.err = errTooLarge
	}
	return c.err == nil
}

// checkKey returns key, and sets c.err if the key is too long. Keys are limited because a key is
// repeated in the capability of every value beneath it.
func (c *converter) checkKey(key string) string {
	if len(key) > maxKey {
		c.err = errTooLarge
	}
	return key
}

func parseJSON(text []byte) (*node, error) {
	// The parser recurses without a limit of its own.
	if len(text) > maxConfig || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxNodes {
		return nil, errTooLarge
	}
	text = append(slices.Clip(text), '\n') // The newline ends a comment on the last line.
	v, err := hujson.Parse(text)
	if err != nil {
		return nil, err
	}
	c := &converter{lineCounter: lineCounter{text: text}}
	n := c.json(v, 0)
	return n, c.err
}

func (c *converter) json(v hujson.Value, depth int) *node {
	n := &node{line: c.at(v.StartOffset)}
	if !c.fits(depth, 0) {
		return n
	}
	switch v := v.Value.(type) {
	case hujson.Literal:
		if v.Kind() != 'n' {
			n.text = v.String()
		}
	case *hujson.Array:
		n.shape = list
		for _, item := range v.Elements {
			n.items = append(n.items, c.json(item, depth+1))
		}
	case *hujson.Object:
		n.shape = table
		for _, member := range v.Members {
			key, item := c.json(member.Name, depth), c.json(member.Value, depth+1)
			item.key, item.line = c.checkKey(key.text), key.line
			n.items = append(n.items, item)
		}
	}
	return n
}

// parseYAML parses text. before is the number of lines that precede text in its file.
func parseYAML(text []byte, before int) (*node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return &node{}, nil
	}
	c := &converter{lineCounter: lineCounter{line: before}}
	n := c.yaml(document.Content[0], 0)
	return n, c.err
}

func (c *converter) yaml(v *yaml.Node, depth int) *node {
	n := &node{line: c.line + v.Line}
	if !c.fits(depth, len(v.Value)) {
		return n
	}
	switch v.Kind {
	case yaml.AliasNode:
		return c.yaml(v.Alias, depth+1)
	case yaml.SequenceNode:
		n.shape = list
		for _, item := range v.Content {
			n.items = append(n.items, c.yaml(item, depth+1))
		}
	case yaml.MappingNode:
		n.shape = table
		for i := 0; i+1 < len(v.Content); i += 2 {
			key, item := c.yaml(v.Content[i], depth+1), c.yaml(v.Content[i+1], depth+1)
			for key.shape == list && len(key.items) == 1 {
				key = key.items[0] // JavaScript makes a string of such a key.
			}
			item.key, item.line = c.checkKey(key.String()), key.line
			if item.key != "<<" {
				n.items = append(n.items, item)
				continue
			}
			for _, merged := range item.each() {
				n.items = append(n.items, merged.items...)
			}
		}
	default:
		if v.ShortTag() != "!!null" {
			n.text = v.Value
		}
		if v.ShortTag() == "!!binary" && v.Decode(&n.text) != nil {
			n.text = v.Value
		}
	}
	return n
}

// A tomlReader builds nodes with the TOML library's low-level parser, since the library's decoder
// keeps no line numbers.
type tomlReader struct {
	converter
	tables map[tomlKey]*node
}

type tomlKey struct {
	in  *node
	key string
}

func parseTOML(text []byte) (*node, error) {
	var p unstable.Parser
	p.Reset(text)
	r := &tomlReader{converter{lineCounter: lineCounter{text: text}}, map[tomlKey]*node{}}
	root := &node{shape: table, line: 1}
	for in, depth := root, 0; r.err == nil && p.NextExpression(); {
		switch e := p.Expression(); e.Kind {
		case unstable.Table, unstable.ArrayTable:
			in, depth = r.open(root, e, 0)
		case unstable.KeyValue:
			r.pair(in, e, depth)
		}
	}
	if err, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		return nil, fmt.Errorf("line %d: %w", r.at(min(len(text), max(0, cap(text)-cap(err.Highlight)))), err)
	}
	return root, errors.Join(p.Error(), r.err)
}

// open returns the node that the dotted key of e names, and its depth. It creates the node if
// needed.
func (r *tomlReader) open(in *node, e *unstable.Node, depth int) (*node, int) {
	for parts := e.Key(); parts.Next() && r.fits(depth, 0); depth++ {
		key := tomlKey{in, r.checkKey(string(parts.Node().Data))}
		next := r.tables[key]
		if next == nil || parts.IsLast() && e.Kind != unstable.Table {
			next = &node{shape: table, key: key.key, line: r.at(int(parts.Node().Raw.Offset))}
			// Each table in an array of tables becomes a repeated key.
			in.items, r.tables[key] = append(in.items, next), next
		}
		in = next
	}
	return in, depth
}

func (r *tomlReader) pair(in *node, e *unstable.Node, depth int) {
	n, depth := r.open(in, e, depth)
	r.value(n, e.Value(), depth)
}

func (r *tomlReader) value(n *node, v *unstable.Node, depth int) {
	if !r.fits(depth, 0) {
		return
	}
	switch v.Kind {
	case unstable.InlineTable:
		n.shape = table
		for items := v.Children(); items.Next(); {
			r.pair(n, items.Node(), depth)
		}
	case unstable.Array:
		n.shape = list
		for items := v.Children(); items.Next(); {
			item := &node{line: n.line}
			r.value(item, items.Node(), depth+1)
			n.items = append(n.items, item)
		}
	default:
		n.shape, n.text = scalar, string(v.Data)
	}
}
