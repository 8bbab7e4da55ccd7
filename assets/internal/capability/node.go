package capability

import (
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A node is a value of JSON, YAML or TOML. A table keeps repeated keys, since
// readers differ on which of them counts.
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

// plain spells a key without the case and separators in which dialects differ.
func plain(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, fsutil.Fold(key))
}

func (n *node) name() string { return plain(n.key) }

// all returns the members that have one of these plain names.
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

// last returns the text of the last such member, or "".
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

// String spells the value whatever the order of its keys.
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

// quote keeps the bounds of a word visible.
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
