package capability

import (
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A node is a JSON, YAML or TOML value. A table keeps its repeated keys, since parsers disagree on
// which of them counts.
type node struct {
	shape shape
	key   string
	line  int
	text  string
	items []*node
}

type shape int

const (
	scalar shape = iota
	list
	table
)

// normaliseKey removes case and separators from a key, since agents differ in those. For example,
// allowed-tools and allowedTools both become allowedtools.
func normaliseKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, fsutil.Fold(key))
}

// name returns the node's normalised key.
func (n *node) name() string { return normaliseKey(n.key) }

// all returns the table's members whose normalised key is one of names.
func (n *node) all(names ...string) (found []*node) {
	if n == nil || n.shape != table {
		return nil
	}
	for _, item := range n.items {
		if slices.Contains(names, item.name()) {
			found = append(found, item)
		}
	}
	return found
}

// last returns the text of the last member whose normalised key is one of names, or "".
func (n *node) last(names ...string) string {
	if all := n.all(names...); len(all) > 0 {
		return all[len(all)-1].String()
	}
	return ""
}

// each returns a list's items, or else the value itself unless it is empty.
func (n *node) each() []*node {
	switch {
	case n.shape == list:
		return n.items
	case n.empty():
		return nil
	}
	return []*node{n}
}

func (n *node) empty() bool { return n.text == "" && len(n.items) == 0 }

func (n *node) words() (words []string) {
	for _, item := range n.each() {
		words = append(words, item.String())
	}
	return words
}

// String formats the value. It sorts a table's members, so the result does not depend on their
// order.
func (n *node) String() string {
	if n.shape == scalar {
		return n.text
	}
	parts := make([]string, len(n.items))
	for i, item := range n.items {
		parts[i] = item.String()
		if item.shape == scalar {
			parts[i] = quote(parts[i])
		}
		if n.shape == table {
			parts[i] = quote(item.key) + ": " + parts[i]
		}
	}
	if n.shape == list {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, ", ") + "}"
}

// quote puts a word in quotes if it is empty, or holds white space or a double quote.
func quote(word string) string {
	if word == "" || strings.ContainsAny(word, " \t\n\"") {
		return strconv.QuoteToASCII(word)
	}
	return word
}

func join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}
